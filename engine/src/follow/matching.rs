//! Which triples are in a match, and which gain or may lose one when a triple comes or goes.
//!
//! No list of solutions is ever made. Once some variables have values, the rest of a join falls
//! into groups that share no open variable, and each is searched by itself. So a subject with many
//! values for several properties costs their sum, and not their product.

use super::known::{Ids, Known};
use super::pattern::{Join, Slot};
use crate::query::Filter;
use crate::sparql::algebra::Node;
use crate::store::disk::DiskId;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use oxigraph::model::Variable;
use std::cell::{Cell, RefCell};

/// A set of a join's parts (its patterns, then its filters), or of its variables.
type Bits = u128;
type Binding = Vec<Option<DiskId>>;

/// When patterns are compared, their triples are counted this far.
const MANY: usize = 64;
/// So few triples are visited without asking whether they need to be.
const FEW: usize = 2;
/// A search that has visited more triples is remembered.
const LONG: usize = 8;
/// Of anything that is remembered.
const MAX_KEPT: usize = 500_000;

fn members(mut bits: Bits) -> impl Iterator<Item = usize> + Clone {
    std::iter::from_fn(move || {
        let first = (bits != 0).then(|| bits.trailing_zeros() as usize)?;
        bits &= bits - 1;
        Some(first)
    })
}

#[derive(Clone, Copy)]
enum Place {
    Term(DiskId),
    Variable(usize),
}

/// How a long search ended.
#[derive(Clone, Copy)]
enum Ending {
    /// With this triple for this pattern, which is the first to try next time.
    Found(usize, Ids),
    /// There is no solution, unless it has a triple that was `added` from this place on.
    Nothing { from: usize, cost: usize },
}

/// A [`Join`] that is ready to be searched.
pub(super) struct Matcher {
    patterns: Vec<[Place; 3]>,
    filters: Vec<Filter>,
    variables: Vec<Variable>,
    /// The variables of each part.
    uses: Vec<Bits>,
    /// The patterns whose triples no smaller join accounts for.
    own: Bits,
    /// What each filter said of some values.
    verdicts: RefCell<HashMap<(usize, Binding), bool>>,
    endings: RefCell<HashMap<(Bits, Binding), Ending>>,
    added: RefCell<Vec<Ids>>,
    visits: Cell<usize>,
}

#[derive(Clone, Copy)]
struct Search<'a> {
    matcher: &'a Matcher,
    known: &'a Known,
    /// A triple to take for absent.
    without: Option<Ids>,
}

impl Matcher {
    pub fn new(join: &Join) -> Self {
        let variables = join.variables();
        let number = |variable: &Variable| {
            variables.iter().position(|own| own == variable).expect("a pattern binds it")
        };
        let place = |slot: &Slot| match slot {
            Slot::Term(term) => Place::Term(DiskId::of(term.as_ref())),
            Slot::Variable(variable) => Place::Variable(number(variable)),
        };
        let uses = (join.patterns.iter().map(|pattern| pattern.variables().collect()))
            .chain(join.filters.iter().map(|filter| Node::Expression(filter).mentions()))
            .map(|used| used.into_iter().fold(0, |bits, variable| bits | 1 << number(variable)));
        Self {
            patterns: join.patterns.iter().map(|pattern| pattern.0.each_ref().map(place)).collect(),
            filters: join
                .filters
                .iter()
                .map(|own| Filter::new(own).expect("the join has tried it"))
                .collect(),
            uses: uses.collect(),
            own: (1 << join.patterns.len()) - (1 << join.required),
            variables,
            verdicts: RefCell::default(),
            endings: RefCell::default(),
            added: RefCell::default(),
            visits: Cell::new(0),
        }
    }

    /// It has to hear of every triple that becomes known, or else [forget](Self::forget).
    pub fn note_added(&self, triple: Ids) {
        if self.added.borrow().len() + self.endings.borrow().len() > MAX_KEPT {
            self.forget();
        } else if !self.endings.borrow().is_empty() {
            self.added.borrow_mut().push(triple);
        }
    }

    pub fn forget(&self) {
        _ = (self.endings.take(), self.added.take());
    }

    fn all(&self) -> Bits {
        (1 << self.uses.len()) - 1
    }

    /// `binding` with the values that `triple` gives to `pattern`, if it fits.
    fn bind(&self, pattern: usize, triple: Ids, binding: &[Option<DiskId>]) -> Option<Binding> {
        let places = || self.patterns[pattern].into_iter().zip(triple);
        places().all(|(place, id)| !matches!(place, Place::Term(own) if own != id)).then_some(())?;
        let mut binding = binding.to_vec();
        binding.resize(self.variables.len(), None);
        let agrees = |(place, id)| !matches!(place, Place::Variable(i) if *binding[i].get_or_insert(id) != id);
        places().all(agrees).then_some(binding)
    }

    /// The groups among `parts` that share no open variable, the smallest first.
    fn groups(&self, parts: Bits, binding: &Binding) -> impl Iterator<Item = Bits> + use<> {
        let open = binding.iter().positions(Option::is_none).fold(0, |bits: Bits, i| bits | 1 << i);
        let mut groups = Vec::<(Bits, Bits)>::new();
        for part in members(parts) {
            let uses = self.uses[part] & open;
            let linked = groups.extract_if(.., |group| group.1 & uses != 0);
            let group = linked.fold((1 << part, uses), |a, b| (a.0 | b.0, a.1 | b.1));
            groups.push(group);
        }
        groups.sort_by_key(|&(parts, open)| (open != 0, parts.count_ones()));
        groups.into_iter().map(|(parts, _)| parts)
    }

    /// Only the values that `parts` use.
    fn narrowed(&self, binding: &Binding, parts: Bits) -> Binding {
        let used = members(parts).fold(0, |bits, part| bits | self.uses[part]);
        binding.iter().enumerate().map(|(i, id)| id.filter(|_| used >> i & 1 == 1)).collect()
    }

    /// Each way in which `triple`, as one of `patterns`, is in a match: the other parts, and values.
    fn roles<'a>(
        &'a self,
        known: &'a Known,
        triple: Ids,
        patterns: Bits,
    ) -> impl Iterator<Item = (Bits, Binding)> + 'a {
        let search = Search { matcher: self, known, without: None };
        members(patterns)
            .filter_map(move |i| Some((self.all() & !(1 << i), self.bind(i, triple, &[])?)))
            .filter(move |(rest, binding)| search.exists(*rest, binding))
    }

    pub fn matches(&self, known: &Known, triple: Ids) -> bool {
        self.roles(known, triple, self.own).next().is_some()
    }

    /// Adds to `found` triples that are in a match together with `triple`, itself included: at
    /// least all those that would be in none without it.
    pub fn dependents(&self, known: &Known, triple: Ids, found: &mut HashSet<Ids>) {
        let (search, mut seen) =
            (Search { matcher: self, known, without: None }, HashSet::default());
        for (rest, binding) in self.roles(known, triple, (1 << self.patterns.len()) - 1) {
            found.insert(triple);
            search.spread(triple, rest, &binding, &mut seen, found);
        }
    }
}

impl<'a> Search<'a> {
    fn scan(self, pattern: usize, binding: &Binding) -> impl Iterator<Item = Ids> + use<'a> {
        let given = self.matcher.patterns[pattern].map(|place| match place {
            Place::Term(id) => Some(id),
            Place::Variable(i) => binding[i],
        });
        let visits = &self.matcher.visits;
        self.known
            .scan(given)
            .inspect(|_| visits.set(visits.get() + 1))
            .filter(move |&triple| Some(triple) != self.without)
    }

    /// The pattern of `group` to go on with. `None` if it is one filter, whose values are all there.
    fn pick(self, group: Bits, binding: &Binding) -> Option<usize> {
        let patterns = members(group).take_while(|&part| part < self.matcher.patterns.len());
        if patterns.clone().nth(1).is_none() {
            return patterns.last();
        }
        let is_loose = |&i: &usize| members(self.matcher.uses[i]).all(|own| binding[own].is_none());
        let counts =
            patterns.sorted_by_key(is_loose).map(|i| (self.scan(i, binding).take(MANY).count(), i));
        counts
            .take_while_inclusive(|&(count, _)| count > FEW)
            .min_by_key(|&(count, _)| count)
            .map(|(_, i)| i)
    }

    fn passes(self, part: usize, binding: &Binding) -> bool {
        let matcher = self.matcher;
        let mut verdicts = matcher.verdicts.borrow_mut();
        if verdicts.len() > MAX_KEPT {
            verdicts.clear();
        }
        *verdicts.entry((part, matcher.narrowed(binding, 1 << part))).or_insert_with_key(
            |(_, binding)| {
                let values = matcher
                    .variables
                    .iter()
                    .zip(binding)
                    .filter_map(|(variable, id)| Some((variable, self.known.term((*id)?))));
                matcher.filters[part - matcher.patterns.len()].passes(&values.collect_vec())
            },
        )
    }

    /// The triples of `pattern` with which the `rest` has a solution, and the values that they give.
    fn steps(
        self,
        pattern: usize,
        rest: Bits,
        binding: &Binding,
    ) -> impl Iterator<Item = (Ids, Binding)> {
        self.scan(pattern, binding)
            .filter_map(move |triple| Some((triple, self.matcher.bind(pattern, triple, binding)?)))
            .filter(move |(_, binding)| self.exists(rest, binding))
    }

    /// Whether `parts` have a solution with these values.
    fn exists(self, parts: Bits, binding: &Binding) -> bool {
        self.matcher.groups(parts, binding).all(|group| match group.trailing_zeros() as usize {
            filter if filter >= self.matcher.patterns.len() => self.passes(filter, binding),
            _ => self.solves(group, binding),
        })
    }

    /// Whether `group` has a solution with `triple` for `pattern`. The triple may be gone by now.
    fn works(self, group: Bits, pattern: usize, triple: Ids, binding: &Binding) -> bool {
        let given =
            self.matcher.bind(pattern, triple, binding).filter(|_| Some(triple) != self.without);
        let present =
            given.and_then(|_| self.known.scan(triple.map(|id| Some(id.anywhere()))).next());
        let binding = present.and_then(|triple| self.matcher.bind(pattern, triple, binding));
        binding.is_some_and(|binding| self.exists(group & !(1 << pattern), &binding))
    }

    /// Many triples may share one long search, such as that of a team's million matches for a won one.
    fn solves(self, group: Bits, binding: &Binding) -> bool {
        let (matcher, visits) = (self.matcher, self.matcher.visits.get());
        let key = || (group, matcher.narrowed(binding, group));
        let last = Some(matcher.endings.borrow())
            .filter(|all| !all.is_empty())
            .and_then(|all| all.get(&key()).copied());
        let added = matcher.added.borrow().len();
        let (found, cost) = match last {
            Some(Ending::Found(i, triple)) if self.works(group, i, triple, binding) => return true,
            Some(Ending::Nothing { from, cost }) if added - from < cost => {
                let patterns = members(group).take_while(|&part| part < matcher.patterns.len());
                let mut tries = patterns.cartesian_product(matcher.added.borrow()[from..].to_vec());
                (tries.find(|&(i, triple)| self.works(group, i, triple, binding)), cost)
            }
            _ => {
                let first = |i| Some((i, self.steps(i, group & !(1 << i), binding).next()?.0));
                (self.pick(group, binding).and_then(first), matcher.visits.get() - visits)
            }
        };
        if cost > LONG || last.is_some() {
            let nothing = Ending::Nothing { from: matcher.added.borrow().len(), cost };
            matcher.added.borrow_mut().extend(self.without.filter(|_| found.is_none()));
            matcher
                .endings
                .borrow_mut()
                .insert(key(), found.map_or(nothing, |(i, triple)| Ending::Found(i, triple)));
        }
        found.is_some()
    }

    /// Adds to `found` the triples with which `parts` complete a match that has `changed` in it.
    fn spread(
        self,
        changed: Ids,
        parts: Bits,
        binding: &Binding,
        seen: &mut HashSet<(Bits, Binding)>,
        found: &mut HashSet<Ids>,
    ) {
        let matcher = self.matcher;
        for group in matcher.groups(parts, binding).filter(|group| group & matcher.own != 0) {
            let binding = matcher.narrowed(binding, group);
            let Some(i) =
                self.pick(group, &binding).filter(|_| seen.insert((group, binding.clone())))
            else {
                continue;
            };
            // If all else can be had without `changed`, it makes no difference to this group, be it
            // a million triples. Where it stands in the group too, that role has its own turn.
            if self.scan(i, &binding).nth(FEW).is_some()
                && (Self { without: Some(changed), ..self })
                    .exists(matcher.all() & !group, &binding)
            {
                continue;
            }
            let rest = group & !(1 << i);
            for (triple, binding) in self.steps(i, rest, &binding) {
                found.insert(triple);
                self.spread(changed, rest, &binding, seen, found);
            }
        }
    }
}
