//! Decides for `quadrat follow` which triples are in a *match*, that is, in a solution of a join of
//! triple patterns and filters, and which triples gain or may lose a match when another triple is
//! added or removed.
//!
//! The solutions are never listed. The *parts* of a join are its triple patterns and its filters.
//! Once some variables are bound, the remaining parts fall into *groups* that share no unbound
//! variable, and each group is searched by itself. So a subject with many values for several
//! properties costs their sum, and not their product.

use super::join::Join;
use super::known::{KnownTriples, TripleIds};
use super::pattern::PatternTerm;
use crate::query::Filter;
use crate::sparql::algebra::Node;
use crate::store::disk::DiskId;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxigraph::model::Variable;
use std::cell::{Cell, RefCell};

/// A bit set of a join's parts. The triple patterns are numbered first, and then the filters.
type PartSet = u128;
/// A bit set of a join's variables.
type VariableSet = u128;
/// The value of each variable of a join, or `None` where it is unbound.
type Binding = Vec<Option<DiskId>>;

/// When the most selective pattern is chosen, each pattern's triples are counted up to this number.
const COUNT_LIMIT: usize = 64;
/// Visiting this many triples is cheaper than trying to avoid it.
const FEW_TRIPLES: usize = 2;
/// The result of a search is cached if the search has visited more triples than this.
const CACHE_THRESHOLD: usize = 8;
/// A cache is cleared when it has more entries than this.
const MAX_CACHE_ENTRIES: usize = 500_000;

/// The numbers in a bit set, in ascending order.
fn members(mut bits: u128) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let first = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(first)
    })
}

/// A term of a triple pattern: a constant by its id, or a variable by its number.
#[derive(Clone, Copy)]
enum EncodedTerm {
    Constant(DiskId),
    Variable(usize),
}

/// The cached result of a long search for a solution of one group.
#[derive(Clone, Copy)]
enum SearchResult {
    /// A solution had this triple for this pattern, which is tried first next time.
    Solved { pattern: usize, triple: TripleIds },
    /// There was no solution, so any solution now has a triple of `added_log[log_position..]`.
    /// `cost` is the number of triples that the full search visited.
    Unsolved { log_position: usize, cost: usize },
}

/// A [`Join`] that is ready to be searched, with the caches of its searches.
pub(super) struct JoinMatcher {
    patterns: Vec<[EncodedTerm; 3]>,
    filters: Vec<Filter>,
    variables: Vec<Variable>,
    /// The variables of each part.
    part_variables: Vec<VariableSet>,
    /// The patterns whose triples this join adds to the replica. In the join of an interest's
    /// required and optional patterns these are the optional ones, as the required ones are a
    /// separate join.
    output_patterns: PartSet,
    /// Whether a filter, given by its number as a part, passed for a binding.
    filter_cache: RefCell<HashMap<(usize, Binding), bool>>,
    /// The results of long searches, by group and binding.
    search_cache: RefCell<HashMap<(PartSet, Binding), SearchResult>>,
    /// The triples that a cached search may not have seen: those that were added after it, and
    /// those that it had to treat as absent.
    added_log: RefCell<Vec<TripleIds>>,
    /// How many triples all searches have visited.
    visits: Cell<usize>,
}

/// A search for solutions of a join among the known triples.
#[derive(Clone, Copy)]
struct Search<'a> {
    matcher: &'a JoinMatcher,
    known: &'a KnownTriples,
    /// A triple to treat as absent.
    without: Option<TripleIds>,
}

impl JoinMatcher {
    pub fn new(join: &Join) -> Self {
        let variables = join.variables();
        let number = |variable: &Variable| {
            variables.iter().position(|other| other == variable).expect("a pattern binds it")
        };
        let encode = |term: &PatternTerm| match term {
            PatternTerm::Constant(term) => EncodedTerm::Constant(DiskId::of(term.as_ref())),
            PatternTerm::Variable(variable) => EncodedTerm::Variable(number(variable)),
        };
        let part_variables = (join.patterns.iter().map(|pattern| pattern.variables().collect()))
            .chain(join.filters.iter().map(|filter| Node::Expression(filter).mentioned_variables()))
            .map(|used| used.into_iter().fold(0, |set, variable| set | 1 << number(variable)));
        let compile = |filter| Filter::new(filter).expect("the join has tried it");
        Self {
            patterns: join
                .patterns
                .iter()
                .map(|pattern| pattern.0.each_ref().map(encode))
                .collect(),
            filters: join.filters.iter().map(compile).collect(),
            part_variables: part_variables.collect(),
            output_patterns: (1 << join.patterns.len()) - (1 << join.required_count),
            variables,
            filter_cache: RefCell::default(),
            search_cache: RefCell::default(),
            added_log: RefCell::default(),
            visits: Cell::new(0),
        }
    }

    /// Keeps the cached searches valid. For every triple that becomes known, call either this or
    /// [`Self::clear_cache`].
    pub fn record_added(&self, triple: TripleIds) {
        if self.added_log.borrow().len() + self.search_cache.borrow().len() > MAX_CACHE_ENTRIES {
            self.clear_cache();
        } else if !self.search_cache.borrow().is_empty() {
            self.added_log.borrow_mut().push(triple);
        }
    }

    /// Forgets the results of all searches.
    pub fn clear_cache(&self) {
        self.search_cache.take();
        self.added_log.take();
    }

    fn all_parts(&self) -> PartSet {
        (1 << self.part_variables.len()) - 1
    }

    /// The numbers of the triple patterns among `parts`.
    fn patterns_in(&self, parts: PartSet) -> impl Iterator<Item = usize> + Clone {
        members(parts).take_while(|&part| part < self.patterns.len())
    }

    /// Extends `binding` by matching `triple` against `pattern`. `None` if the triple conflicts
    /// with a constant or with a bound variable.
    fn bind(
        &self,
        pattern: usize,
        triple: TripleIds,
        binding: &[Option<DiskId>],
    ) -> Option<Binding> {
        let pairs = || self.patterns[pattern].into_iter().zip(triple);
        if pairs()
            .any(|(term, id)| matches!(term, EncodedTerm::Constant(constant) if constant != id))
        {
            return None;
        }
        let mut binding = binding.to_vec();
        binding.resize(self.variables.len(), None);
        for (term, id) in pairs() {
            if let EncodedTerm::Variable(variable) = term
                && *binding[variable].get_or_insert(id) != id
            {
                return None;
            }
        }
        Some(binding)
    }

    /// Splits `parts` into groups that share no unbound variable. Parts that have no unbound
    /// variable come first, and then the groups with the fewest parts.
    fn groups(&self, parts: PartSet, binding: &Binding) -> impl Iterator<Item = PartSet> + use<> {
        struct Group {
            parts: PartSet,
            unbound: VariableSet,
        }
        let unbound: VariableSet =
            binding.iter().positions(Option::is_none).fold(0, |set, variable| set | 1 << variable);
        let mut groups = Vec::<Group>::new();
        for part in members(parts) {
            let part_unbound = self.part_variables[part] & unbound;
            let mut merged = Group { parts: 1 << part, unbound: part_unbound };
            for connected in groups.extract_if(.., |group| group.unbound & part_unbound != 0) {
                merged.parts |= connected.parts;
                merged.unbound |= connected.unbound;
            }
            groups.push(merged);
        }
        groups.sort_by_key(|group| (group.unbound != 0, group.parts.count_ones()));
        groups.into_iter().map(|group| group.parts)
    }

    /// `binding` with only the variables that `parts` use.
    fn project(&self, binding: &Binding, parts: PartSet) -> Binding {
        let used = members(parts).fold(0, |set, part| set | self.part_variables[part]);
        binding.iter().enumerate().map(|(i, id)| id.filter(|_| used >> i & 1 == 1)).collect()
    }

    /// For each of `patterns` as which `triple` is in a solution: the join's other parts, and the
    /// binding that the triple gives.
    fn uses_of_triple<'a>(
        &'a self,
        known: &'a KnownTriples,
        triple: TripleIds,
        patterns: PartSet,
    ) -> impl Iterator<Item = (PartSet, Binding)> + 'a {
        let search = Search { matcher: self, known, without: None };
        members(patterns)
            .filter_map(move |pattern| {
                Some((self.all_parts() & !(1 << pattern), self.bind(pattern, triple, &[])?))
            })
            .filter(move |(rest, binding)| search.has_solution(*rest, binding))
    }

    /// Whether `triple` is in a solution, as one of the output patterns.
    pub fn is_in_match(&self, known: &KnownTriples, triple: TripleIds) -> bool {
        self.uses_of_triple(known, triple, self.output_patterns).next().is_some()
    }

    /// Adds to `dependents` triples that are in a solution together with `triple`, itself included:
    /// at least all those that would be in no solution without it.
    pub fn collect_dependents(
        &self,
        known: &KnownTriples,
        triple: TripleIds,
        dependents: &mut HashSet<TripleIds>,
    ) {
        let search = Search { matcher: self, known, without: None };
        let all_patterns = (1 << self.patterns.len()) - 1;
        let mut visited = HashSet::default();
        for (rest, binding) in self.uses_of_triple(known, triple, all_patterns) {
            dependents.insert(triple);
            search.collect_dependents(triple, rest, &binding, &mut visited, dependents);
        }
    }
}

impl<'a> Search<'a> {
    /// The known triples that agree with the constants and the bound variables of `pattern`.
    fn scan(self, pattern: usize, binding: &Binding) -> impl Iterator<Item = TripleIds> + use<'a> {
        let bound = self.matcher.patterns[pattern].map(|term| match term {
            EncodedTerm::Constant(id) => Some(id),
            EncodedTerm::Variable(variable) => binding[variable],
        });
        let visits = &self.matcher.visits;
        self.known
            .scan(bound)
            .inspect(|_| visits.set(visits.get() + 1))
            .filter(move |&triple| Some(triple) != self.without)
    }

    /// The pattern of `group` to match next: the first that has few triples, or else the one with
    /// the fewest. `None` if the group is a single filter, whose variables are all bound.
    fn most_selective_pattern(self, group: PartSet, binding: &Binding) -> Option<usize> {
        let patterns = self.matcher.patterns_in(group);
        if patterns.clone().nth(1).is_none() {
            return patterns.last();
        }
        let has_no_bound_variable = |&pattern: &usize| {
            members(self.matcher.part_variables[pattern])
                .all(|variable| binding[variable].is_none())
        };
        patterns
            .sorted_by_key(has_no_bound_variable)
            .map(|pattern| (self.scan(pattern, binding).take(COUNT_LIMIT).count(), pattern))
            .take_while_inclusive(|&(count, _)| count > FEW_TRIPLES)
            .min_by_key(|&(count, _)| count)
            .map(|(_, pattern)| pattern)
    }

    /// Whether the filter that is the join's part number `part` passes for `binding`.
    fn filter_passes(self, part: usize, binding: &Binding) -> bool {
        let matcher = self.matcher;
        let mut cache = matcher.filter_cache.borrow_mut();
        if cache.len() > MAX_CACHE_ENTRIES {
            cache.clear();
        }
        let key = (part, matcher.project(binding, 1 << part));
        *cache.entry(key).or_insert_with_key(|(_, binding)| {
            let values = matcher
                .variables
                .iter()
                .zip(binding)
                .filter_map(|(variable, id)| Some((variable, self.known.term((*id)?))));
            matcher.filters[part - matcher.patterns.len()].passes(&values.collect_vec())
        })
    }

    /// The triples of `pattern` with which the parts in `rest` have a solution, each with the
    /// binding that it extends `binding` to.
    fn extensions(
        self,
        pattern: usize,
        rest: PartSet,
        binding: &Binding,
    ) -> impl Iterator<Item = (TripleIds, Binding)> {
        self.scan(pattern, binding)
            .filter_map(move |triple| Some((triple, self.matcher.bind(pattern, triple, binding)?)))
            .filter(move |(_, binding)| self.has_solution(rest, binding))
    }

    /// Whether `parts` have a solution that extends `binding`.
    fn has_solution(self, parts: PartSet, binding: &Binding) -> bool {
        self.matcher.groups(parts, binding).all(|group| {
            let first_part = group.trailing_zeros() as usize;
            let is_single_filter = first_part >= self.matcher.patterns.len();
            if is_single_filter {
                self.filter_passes(first_part, binding)
            } else {
                self.group_has_solution(group, binding)
            }
        })
    }

    /// Whether `group` has a solution with `triple` for `pattern`. The triple comes from a cache,
    /// so it may no longer be known.
    fn has_solution_with(
        self,
        group: PartSet,
        pattern: usize,
        triple: TripleIds,
        binding: &Binding,
    ) -> bool {
        if self.matcher.bind(pattern, triple, binding).is_none() || Some(triple) == self.without {
            return false;
        }
        // The cached ids may be those of an earlier snapshot, so the triple is looked up again.
        let current = self.known.scan(triple.map(|id| Some(id.without_location()))).next();
        current
            .and_then(|triple| self.matcher.bind(pattern, triple, binding))
            .is_some_and(|binding| self.has_solution(group & !(1 << pattern), &binding))
    }

    /// Whether one group has a solution. Long searches are cached, because many triples may need
    /// the same one: each player of a team may need a win among the team's million games.
    fn group_has_solution(self, group: PartSet, binding: &Binding) -> bool {
        let matcher = self.matcher;
        let visits_before = matcher.visits.get();
        let cache_key = || (group, matcher.project(binding, group));
        let cached = {
            let cache = matcher.search_cache.borrow();
            if cache.is_empty() { None } else { cache.get(&cache_key()).copied() }
        };
        let log_length = matcher.added_log.borrow().len();
        // The witness is a pattern, and its triple in a solution.
        let (witness, cost) = match cached {
            Some(SearchResult::Solved { pattern, triple })
                if self.has_solution_with(group, pattern, triple, binding) =>
            {
                return true;
            }
            // Trying only the triples that were added since is cheaper than searching again.
            Some(SearchResult::Unsolved { log_position, cost })
                if log_length - log_position < cost =>
            {
                let added_since = matcher.added_log.borrow()[log_position..].to_vec();
                let witness = matcher.patterns_in(group).cartesian_product(added_since).find(
                    |&(pattern, triple)| self.has_solution_with(group, pattern, triple, binding),
                );
                (witness, cost)
            }
            _ => {
                let witness = self.most_selective_pattern(group, binding).and_then(|pattern| {
                    let rest = group & !(1 << pattern);
                    let (triple, _) = self.extensions(pattern, rest, binding).next()?;
                    Some((pattern, triple))
                });
                (witness, matcher.visits.get() - visits_before)
            }
        };
        if cost > CACHE_THRESHOLD || cached.is_some() {
            let result = match witness {
                Some((pattern, triple)) => SearchResult::Solved { pattern, triple },
                None => {
                    let mut log = matcher.added_log.borrow_mut();
                    let log_position = log.len();
                    // A later search may use the triple that this one treated as absent.
                    log.extend(self.without);
                    SearchResult::Unsolved { log_position, cost }
                }
            };
            matcher.search_cache.borrow_mut().insert(cache_key(), result);
        }
        witness.is_some()
    }

    /// Adds to `dependents` the triples with which `parts` complete a solution that has the triple
    /// `changed` in it. `visited` has the groups and bindings that have been handled already.
    fn collect_dependents(
        self,
        changed: TripleIds,
        parts: PartSet,
        binding: &Binding,
        visited: &mut HashSet<(PartSet, Binding)>,
        dependents: &mut HashSet<TripleIds>,
    ) {
        let matcher = self.matcher;
        let groups = matcher.groups(parts, binding);
        for group in groups.filter(|group| group & matcher.output_patterns != 0) {
            let binding = matcher.project(binding, group);
            let Some(pattern) = self.most_selective_pattern(group, &binding) else { continue };
            if !visited.insert((group, binding.clone())) {
                continue;
            }
            // If the rest of the join has a solution without `changed`, then this group, which may
            // have a million triples, does not depend on it. Where `changed` also matches a pattern
            // within the group, that use of the triple is handled by a separate call.
            let without_changed = Self { without: Some(changed), ..self };
            if self.scan(pattern, &binding).nth(FEW_TRIPLES).is_some()
                && without_changed.has_solution(matcher.all_parts() & !group, &binding)
            {
                continue;
            }
            let rest = group & !(1 << pattern);
            for (triple, binding) in self.extensions(pattern, rest, &binding) {
                dependents.insert(triple);
                self.collect_dependents(changed, rest, &binding, visited, dependents);
            }
        }
    }
}
