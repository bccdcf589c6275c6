//! Compiles SPARQL algebra to a batch [`Plan`]. Each function gives `None` for algebra that a plan
//! cannot express, which is then left to Oxigraph's evaluator.

use super::decompose::{as_accessor, as_boolean, decompose, is_choice, is_unsupported};
use super::plan::{
    Aggregation, Function, Lookup, LookupKind, MAX_INPUTS, MAX_KEY_LENGTH, Measure, Node, Place,
    Plan, Probe, Root, Slot, Step, UNBOUND,
};
use super::terms::Terms;
use crate::rdf::encoding::{BLANK_NODE, IRI};
use crate::sparql::algebra::{self, conjuncts};
use crate::store::Dataset;
use indexmap::IndexMap;
use itertools::Itertools;
use oxigraph::model::{Term, Variable};
use spargebra::algebra::{
    AggregateExpression, AggregateFunction, Expression, Function as Builtin, GraphPattern,
};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};
use std::cmp::Ordering;

/// Rows are copied whole, so a plan with more slots than this would be slow.
const MAX_WIDTH: usize = 64;

#[derive(Clone, Copy)]
struct Binding {
    slot: Slot,
    is_always_bound: bool,
}

/// A compiled pattern: its rows, and where its variables are in them.
struct Compiled {
    node: Node,
    /// A blank node of a triple pattern counts as a variable whose name starts with `_:`.
    scope: IndexMap<Variable, Binding>,
    /// Slots in which no two rows are the same, if such are known.
    unique_in: Option<Vec<Slot>>,
}

impl Compiled {
    fn then(self, step: Step) -> Self {
        Self { node: self.node.then(step), ..self }
    }

    fn is_always_bound(&self, variable: &Variable) -> bool {
        self.scope.get(variable).is_some_and(|binding| binding.is_always_bound)
    }

    /// Whether each row binds a variable that is in scope of `pattern`.
    fn shares_a_value_with(&self, pattern: &GraphPattern) -> bool {
        algebra::in_scope(pattern).iter().any(|variable| self.is_always_bound(variable))
    }
}

/// A triple pattern, and the graph that it is in unless that is the default graph.
type QuadPattern<'a> = (&'a TriplePattern, Option<&'a NamedNodePattern>);

/// The operands of a join.
#[derive(Default)]
struct Join<'a> {
    quads: Vec<QuadPattern<'a>>,
    others: Vec<(&'a GraphPattern, Option<&'a NamedNodePattern>)>,
}

impl<'a> Join<'a> {
    fn of(pattern: &'a GraphPattern, graph: Option<&'a NamedNodePattern>) -> Self {
        let mut join = Self::default();
        join.add(pattern, graph);
        join
    }

    fn add(&mut self, pattern: &'a GraphPattern, graph: Option<&'a NamedNodePattern>) {
        match pattern {
            GraphPattern::Bgp { patterns } if graph.is_none() || !patterns.is_empty() => {
                self.quads.extend(patterns.iter().map(|triple| (triple, graph)));
            }
            GraphPattern::Join { left, right } => {
                self.add(left, graph);
                self.add(right, graph);
            }
            GraphPattern::Graph { name, inner } if graph.is_none() => self.add(inner, Some(name)),
            other => self.others.push((other, graph)),
        }
    }
}

/// The variable, or else the term, in each place of a quad pattern. The default graph is `None`.
fn places_of((triple, graph): QuadPattern<'_>) -> [Option<Result<Variable, Term>>; 4] {
    let predicate = triple.predicate.clone().into();
    let places = [
        Some(triple.subject.clone()),
        Some(predicate),
        Some(triple.object.clone()),
        graph.cloned().map(Into::into),
    ];
    places.map(|place| {
        Some(match place? {
            TermPattern::Variable(variable) => Ok(variable),
            TermPattern::BlankNode(node) => Ok(Variable::new_unchecked(node.to_string())),
            TermPattern::NamedNode(iri) => Err(iri.into()),
            TermPattern::Literal(literal) => Err(literal.into()),
        })
    })
}

/// The estimated number of matches of each triple pattern in `pattern`, whatever its graph.
pub(super) fn match_counts<D: Dataset>(pattern: &GraphPattern, store: &D) -> Vec<usize> {
    let mut counts = Vec::new();
    algebra::Node::Pattern(pattern).for_each(|node| {
        if let algebra::Node::Pattern(GraphPattern::Bgp { patterns }) = node {
            counts.extend(patterns.iter().map(|triple| match_count((triple, None), store)));
        }
    });
    counts
}

fn match_count<D: Dataset>(quad: QuadPattern<'_>, store: &D) -> usize {
    let mut pattern = [None; 4];
    for (id, place) in pattern.iter_mut().zip(places_of(quad)) {
        if let Some(Err(term)) = place {
            let Some(found) = store.id(&term) else { return 0 };
            *id = Some(found);
        }
    }
    store.estimate(pattern).unwrap_or(usize::MAX)
}

/// Compiles a `GROUP BY`, a `DISTINCT` or a `LIMIT`, and names the columns of its result.
pub(super) fn compile(pattern: &GraphPattern, terms: &Terms) -> Option<(Plan, Vec<Variable>)> {
    let mut compiler = Compiler { terms, width: 1, functions: Vec::new() };
    let groups = |(aggregation, columns): (_, Columns)| {
        (Root::Groups(aggregation), columns.into_keys().collect())
    };
    let (root, columns): (_, Vec<_>) = match pattern {
        GraphPattern::Distinct { inner } => groups(distinct(compiler.pattern(inner, None)?)?),
        GraphPattern::Slice { inner, start: 0, length: Some(length) } => {
            let Compiled { node, scope, .. } = compiler.pattern(inner, None)?;
            let slots = scope.values().map(|binding| binding.slot).collect();
            (Root::FirstRows(node, slots, *length), scope.into_keys().collect())
        }
        _ => groups(compiler.group(pattern)?),
    };
    let Compiler { width, functions, .. } = compiler;
    let plan = Plan { root, width, functions };
    (width <= MAX_WIDTH && !columns.is_empty()).then_some((plan, columns))
}

/// The columns of an aggregation's result, each with whether it is always bound.
type Columns = IndexMap<Variable, bool>;

fn distinct(input: Compiled) -> Option<(Aggregation, Columns)> {
    let keys = input.scope.values().map(|binding| binding.slot).collect_vec();
    let columns =
        input.scope.into_iter().map(|(variable, binding)| (variable, binding.is_always_bound));
    // With no keys, an aggregation has a row even if its input has none.
    (1..=MAX_KEY_LENGTH)
        .contains(&keys.len())
        .then(|| (Aggregation { input: input.node, keys, measures: Vec::new() }, columns.collect()))
}

struct Compiler<'a> {
    terms: &'a Terms,
    /// The number of slots so far.
    width: usize,
    functions: Vec<Function>,
}

impl Compiler<'_> {
    /// The slot of any variable that is not in scope. Nothing writes to it.
    const NEVER_BOUND: Binding = Binding { slot: 0, is_always_bound: false };

    fn new_slot(&mut self) -> Slot {
        self.width += 1;
        self.width - 1
    }

    fn pattern(
        &mut self,
        pattern: &GraphPattern,
        graph: Option<&NamedNodePattern>,
    ) -> Option<Compiled> {
        Some(match pattern {
            _ if self.width > MAX_WIDTH => return None,
            GraphPattern::Filter { expr, inner } => {
                // Inside `GRAPH ?g`, the standard does not let a filter see `?g`.
                let mentioned = algebra::Node::Expression(expr).mentioned_variables();
                if matches!(graph, Some(NamedNodePattern::Variable(name)) if mentioned.contains(&name))
                {
                    return None;
                }
                self.join(Join::of(inner, graph), conjuncts(expr), graph)?
            }
            GraphPattern::Bgp { patterns } if patterns.is_empty() && graph.is_some() => {
                return None;
            }
            GraphPattern::Bgp { .. } | GraphPattern::Join { .. } => {
                self.join(Join::of(pattern, graph), Vec::new(), graph)?
            }
            _ if graph.is_some() => return None,
            GraphPattern::Graph { name, inner } => self.pattern(inner, Some(name))?,
            GraphPattern::Extend { inner, variable, expression } => {
                let input = self
                    .pattern(inner, None)
                    .filter(|input| !input.scope.contains_key(variable))?;
                let (mut output, from) = self.expression(input, expression)?;
                let slot = self.new_slot();
                output.scope.insert(variable.clone(), Binding { slot, is_always_bound: false });
                output.then(Step::Copy { from, to: slot })
            }
            GraphPattern::LeftJoin { left, right, expression: None } => {
                let left = self.pattern(left, None)?;
                match only_quad(right, None) {
                    Some(quad) => self.lookup(left, quad, LookupKind::Optional),
                    None if is_subquery(right) => self.probe(left, right, LookupKind::Optional)?,
                    None => return None,
                }
            }
            GraphPattern::Minus { left, right } => {
                let left =
                    self.pattern(left, None).filter(|left| left.shares_a_value_with(right))?;
                match only_quad(right, None) {
                    Some(quad) => self.lookup(left, quad, LookupKind::Exists(false)),
                    None => self.probe(left, right, LookupKind::Exists(false))?,
                }
            }
            GraphPattern::Union { left, right } => {
                let (left, right) = (self.pattern(left, None)?, self.pattern(right, None)?);
                self.union(left, right)
            }
            GraphPattern::Project { inner, variables } => {
                let input = self.pattern(inner, None)?;
                let scope = variables
                    .iter()
                    .filter_map(|variable| Some((variable.clone(), *input.scope.get(variable)?)))
                    .collect();
                Compiled { scope, ..input }
            }
            GraphPattern::Distinct { inner } => {
                let input = self.pattern(inner, None)?;
                let is_visible =
                    |slot: &Slot| input.scope.values().any(|binding| binding.slot == *slot);
                if input.unique_in.as_ref().is_some_and(|slots| slots.iter().all(is_visible)) {
                    return Some(input);
                }
                self.aggregated(distinct(input)?)
            }
            GraphPattern::Group { .. } => {
                let group = self.group(pattern)?;
                self.aggregated(group)
            }
            GraphPattern::Values { variables, bindings } => {
                let id = |value: &Option<_>| {
                    value.clone().map_or(UNBOUND, |term: spargebra::term::GroundTerm| {
                        self.terms.intern(term.into())
                    })
                };
                let rows = bindings.iter().map(|row| row.iter().map(id).collect()).collect();
                let columns = variables.iter().enumerate().map(|(column, variable)| {
                    (variable.clone(), bindings.iter().all(|row| row[column].is_some()))
                });
                let (scope, slots) = self.new_scope(columns.collect());
                Compiled { node: Node::Values(slots, rows), scope, unique_in: None }
            }
            _ => return None,
        })
    }

    fn new_scope(&mut self, columns: Columns) -> (IndexMap<Variable, Binding>, Vec<Slot>) {
        let bind = |(variable, is_always_bound)| {
            (variable, Binding { slot: self.new_slot(), is_always_bound })
        };
        let scope: IndexMap<_, _> = columns.into_iter().map(bind).collect();
        let slots = scope.values().map(|binding| binding.slot).collect();
        (scope, slots)
    }

    fn aggregated(&mut self, (aggregation, columns): (Aggregation, Columns)) -> Compiled {
        let (scope, slots) = self.new_scope(columns);
        let unique_in = Some(slots[..aggregation.keys.len()].to_vec());
        Compiled { node: Node::Aggregated(aggregation.into(), slots), scope, unique_in }
    }

    fn union(&mut self, left: Compiled, mut right: Compiled) -> Compiled {
        let mut scope = left.scope;
        for (variable, binding) in &mut scope {
            let other = right.scope.shift_remove(variable);
            binding.is_always_bound &= other.is_some_and(|other| other.is_always_bound);
            if let Some(other) = other {
                right = right.then(Step::Copy { from: other.slot, to: binding.slot });
            }
        }
        let only_right = right.scope.into_iter();
        scope.extend(
            only_right.map(|(variable, binding)| {
                (variable, Binding { is_always_bound: false, ..binding })
            }),
        );
        Compiled { node: Node::Union(left.node.into(), right.node.into()), scope, unique_in: None }
    }

    /// Starts with an operand that is not a triple pattern, if there is one, and looks the others up
    /// one after another. Each filter comes as soon as its variables are bound.
    fn join(
        &mut self,
        join: Join<'_>,
        mut filters: Vec<&Expression>,
        graph: Option<&NamedNodePattern>,
    ) -> Option<Compiled> {
        let mut others = join.others;
        others.sort_by_key(|(other, _)| !is_subquery(other));
        let mut rows = match others.pop() {
            None => {
                Compiled { node: Node::Unit, scope: IndexMap::new(), unique_in: Some(Vec::new()) }
            }
            Some((first, graph)) => self.pattern(first, graph)?,
        };
        if others.iter().any(|(other, graph)| graph.is_some() || !is_subquery(other)) {
            return None;
        }
        let mut quads = join
            .quads
            .into_iter()
            .map(|quad| (quad, match_count(quad, &self.terms.store)))
            .collect_vec();
        loop {
            while let Some(next) =
                others.iter().position(|(other, _)| rows.shares_a_value_with(other))
            {
                rows = self.probe(rows, others.remove(next).0, LookupKind::Join)?;
            }
            let is_bound = |variable: &Variable| rows.is_always_bound(variable);
            let next = quads.iter().position_min_by_key(|&(quad, matches)| {
                let [subject, predicate, object, _] = places_of(quad)
                    .map(|place| matches!(place, Some(Ok(variable)) if is_bound(&variable)));
                (matches > 0, !subject, !object, !predicate, matches)
            });
            let is_ready = |filter: &mut &Expression| {
                next.is_none()
                    || algebra::Node::Expression(filter)
                        .mentioned_variables()
                        .into_iter()
                        .all(is_bound)
            };
            for filter in filters.extract_if(.., is_ready).collect_vec() {
                rows = self.filter(rows, filter, graph)?;
            }
            let Some(next) = next else { return others.is_empty().then_some(rows) };
            rows = self.lookup(rows, quads.remove(next).0, LookupKind::Join);
        }
    }

    fn lookup(&mut self, mut rows: Compiled, quad: QuadPattern<'_>, kind: LookupKind) -> Compiled {
        let mut scope = rows.scope.clone();
        let places = places_of(quad).map(|place| match place {
            None => Place::AnyGraph,
            Some(Err(term)) => Place::Term(self.terms.intern(term)),
            Some(Ok(variable)) => match rows.scope.get(&variable) {
                Some(binding) if binding.is_always_bound => Place::Bound(binding.slot),
                _ => {
                    let binding = scope.entry(variable).or_insert_with(|| Binding {
                        slot: self.new_slot(),
                        is_always_bound: false,
                    });
                    binding.is_always_bound = kind == LookupKind::Join;
                    Place::Free(binding.slot)
                }
            },
        });
        if !matches!(kind, LookupKind::Exists(_)) {
            // A match may fill a slot in which two rows differed only by its being unbound.
            let is_new = |place: &Place| !matches!(place, Place::Free(slot) if rows.scope.values().any(|binding| binding.slot == *slot));
            rows.unique_in = rows.unique_in.filter(|_| places.iter().all(is_new));
            let free = places
                .iter()
                .filter_map(|place| if let Place::Free(slot) = place { Some(*slot) } else { None });
            rows.unique_in = rows.unique_in.map(|slots| slots.into_iter().chain(free).collect());
            rows.scope = scope;
        }
        rows.then(Step::Lookup(Lookup { places, kind }))
    }

    /// Looks each of `rows` up in the result of `pattern`, which is evaluated once. Both have to
    /// bind all the variables that they share, and there has to be one.
    fn probe(
        &mut self,
        mut rows: Compiled,
        pattern: &GraphPattern,
        kind: LookupKind,
    ) -> Option<Compiled> {
        let table = self.pattern(pattern, None)?;
        let (shared, mut own): (Vec<_>, Vec<_>) =
            table.scope.iter().partition(|(variable, _)| rows.scope.contains_key(*variable));
        if matches!(kind, LookupKind::Exists(_)) {
            own.clear();
        } else {
            rows.unique_in = None;
        }
        let keys = shared.iter().chain(&own).map(|(_, binding)| binding.slot).collect_vec();
        let is_key = |(variable, binding): &(&Variable, &Binding)| {
            binding.is_always_bound && rows.is_always_bound(variable)
        };
        if shared.is_empty() || !shared.iter().all(is_key) || keys.len() > MAX_KEY_LENGTH {
            return None;
        }
        let on = shared.iter().map(|(variable, _)| rows.scope[*variable].slot).collect();
        let columns = own.iter().map(|&(variable, binding)| {
            (variable.clone(), binding.is_always_bound && kind == LookupKind::Join)
        });
        let (scope, to) = self.new_scope(columns.collect());
        rows.scope.extend(scope);
        let table = Aggregation { input: table.node, keys, measures: vec![Measure::Copies] };
        Some(rows.then(Step::Probe(Probe { table, on, to, kind }.into())))
    }

    fn filter(
        &mut self,
        rows: Compiled,
        filter: &Expression,
        graph: Option<&NamedNodePattern>,
    ) -> Option<Compiled> {
        let (is_wanted, test) = match filter {
            Expression::Not(test) => (false, &**test),
            test => (true, test),
        };
        if let Expression::Exists(pattern) = test {
            return Some(self.lookup(
                rows,
                only_quad(pattern, graph)?,
                LookupKind::Exists(is_wanted),
            ));
        }
        let is_boolean = matches!(
            filter,
            Expression::FunctionCall(Builtin::IsIri | Builtin::IsBlank | Builtin::IsLiteral, _)
        );
        let test = if is_boolean { filter.clone() } else { as_boolean(filter) };
        let (rows, slot) = self.expression(rows, &test)?;
        Some(rows.then(Step::Filter(slot)))
    }

    fn group(&mut self, pattern: &GraphPattern) -> Option<(Aggregation, Columns)> {
        let GraphPattern::Group { inner, variables, aggregates } = pattern else { return None };
        let mut rows = self.pattern(inner, None)?;
        let bindings = variables.iter().unique().map(|variable| {
            (variable.clone(), *rows.scope.get(variable).unwrap_or(&Self::NEVER_BOUND))
        });
        let (keys, mut columns): (Vec<_>, Columns) = bindings
            .map(|(variable, binding)| (binding.slot, (variable, binding.is_always_bound)))
            .unzip();
        let mut measures = Vec::new();
        for (variable, aggregate) in aggregates {
            let (argument, measure): (_, fn(Slot) -> Measure) = match aggregate {
                AggregateExpression::CountSolutions { distinct: false } => {
                    (None, |_| Measure::Rows)
                }
                AggregateExpression::FunctionCall {
                    name: AggregateFunction::Count,
                    expr,
                    distinct,
                } => {
                    (Some(expr), if *distinct { Measure::DistinctValues } else { Measure::Values })
                }
                AggregateExpression::FunctionCall {
                    name,
                    expr: Expression::FunctionCall(Builtin::Str, arguments),
                    ..
                } if matches!(arguments[..], [Expression::Variable(_)]) => match name {
                    AggregateFunction::Min => {
                        (arguments.first(), |slot| Measure::ExtremeText(slot, Ordering::Less))
                    }
                    AggregateFunction::Max => {
                        (arguments.first(), |slot| Measure::ExtremeText(slot, Ordering::Greater))
                    }
                    _ => return None,
                },
                _ => return None,
            };
            let mut slot = Self::NEVER_BOUND.slot;
            if let Some(argument) = argument {
                (rows, slot) = self.expression(rows, argument)?;
            }
            measures.push(measure(slot));
            columns.insert(variable.clone(), false);
        }
        let is_supported = keys.len() < MAX_KEY_LENGTH && !columns.is_empty();
        is_supported.then_some((Aggregation { input: rows.node, keys, measures }, columns))
    }

    /// Adds the steps that compute `expression`, and gives the slot of its value.
    fn expression(
        &mut self,
        mut rows: Compiled,
        expression: &Expression,
    ) -> Option<(Compiled, Slot)> {
        let slot_of = |rows: &Compiled, variable| {
            rows.scope.get::<Variable>(variable).unwrap_or(&Self::NEVER_BOUND).slot
        };
        if let Expression::Variable(variable) = expression {
            let slot = slot_of(&rows, variable);
            return Some((rows, slot));
        } else if algebra::Node::Expression(expression).any(&mut is_unsupported) {
            return None;
        }
        let to = self.new_slot();
        if let Some((accessor, variable)) = as_accessor(expression) {
            let of = slot_of(&rows, variable);
            let step = match accessor {
                Builtin::Lang => self.apply(Function::Lang, vec![of], to),
                Builtin::Datatype => self.apply(Function::Datatype, vec![of], to),
                Builtin::IsIri => Step::IsKind { kind: Some(IRI), of, to },
                Builtin::IsBlank => Step::IsKind { kind: Some(BLANK_NODE), of, to },
                _ => Step::IsKind { kind: None, of, to },
            };
            return Some((rows.then(step), to));
        }
        let (function, parts) = decompose(expression);
        let mut inputs = Vec::new();
        for part in &parts {
            // A branch is needed only in the rows in which the condition, the first part, takes it.
            let test = match (expression, inputs.first()) {
                (Expression::If(_, yes, no), Some(&condition))
                    if is_choice(expression) && yes != no =>
                {
                    Some((condition, *part == **yes))
                }
                _ => None,
            };
            let slot;
            (rows, slot) = match test {
                Some(test) => self.expression_if(rows, part, test)?,
                None => self.expression(rows, part)?,
            };
            inputs.push(slot);
        }
        (inputs.len() <= MAX_INPUTS)
            .then(|| (rows.then(self.apply(Function::Expression(function), inputs, to)), to))
    }

    /// Like [`Self::expression`] in the rows that pass `test`. In the others, all the variables of
    /// `expression` count as unbound, so that little is computed for them.
    fn expression_if(
        &mut self,
        mut rows: Compiled,
        expression: &Expression,
        test: (Slot, bool),
    ) -> Option<(Compiled, Slot)> {
        let scope = rows.scope.clone();
        for variable in
            algebra::Node::Expression(expression).mentioned_variables().into_iter().unique()
        {
            if let Some(binding) = rows.scope.get_mut(variable) {
                let to = self.new_slot();
                let from = std::mem::replace(&mut binding.slot, to);
                rows = rows.then(Step::CopyIf { test, from, to });
            }
        }
        let (rows, slot) = self.expression(rows, expression)?;
        Some((Compiled { scope, ..rows }, slot))
    }

    /// Equal functions get one index, and so share their remembered values.
    fn apply(&mut self, function: Function, inputs: Vec<Slot>, to: Slot) -> Step {
        let function =
            self.functions.iter().position(|known| *known == function).unwrap_or_else(|| {
                self.functions.push(function);
                self.functions.len() - 1
            });
        Step::Apply { function, inputs, to }
    }
}

/// Whether `pattern` is evaluated once, whatever it is joined with.
fn is_subquery(pattern: &GraphPattern) -> bool {
    matches!(pattern, GraphPattern::Project { .. } | GraphPattern::Distinct { .. })
}

/// The quad pattern that `pattern` consists of, if it is just one.
fn only_quad<'a>(
    pattern: &'a GraphPattern,
    graph: Option<&'a NamedNodePattern>,
) -> Option<QuadPattern<'a>> {
    let join = Join::of(pattern, graph);
    join.quads.into_iter().exactly_one().ok().filter(|_| join.others.is_empty())
}
