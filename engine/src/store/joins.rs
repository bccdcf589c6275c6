//! Orders a query's joins by what the store holds.
//!
//! Oxigraph's own planner has no statistics, and it takes a variable from `BIND` for unbound, so
//! `BIND(... AS ?g) GRAPH ?g { ... }` would read every graph. Here joins become chains of
//! look-ups, cheapest first, with each filter as early as it can stand.
//! Its planner then picks the hash keys.

use super::Store;
use super::algebra::{
    self, Node, Rewrite, certain, children, children_mut, conjuncts, expressions, expressions_mut,
    in_scope, is_unit, operands_mut,
};
use super::quads::Id;
use oxigraph::model::{Literal, Term, Variable};
use spargebra::algebra::{Expression, Function, GraphPattern};
use spargebra::term::{NamedNodePattern, TermPattern, TriplePattern};

/// Matches are counted up to this many.
const MANY: usize = 1000;

pub(super) fn plan(mut pattern: GraphPattern, store: &Store) -> GraphPattern {
    Simplify.rewrite(&mut pattern);
    let mut planner = Planner { store, joins: 0 };
    planner.plan(&mut pattern, &[]);
    pattern
}

/// Leaves one triple in each basic pattern, `GRAPH` only around those, and no blank nodes.
struct Simplify;

impl Rewrite for Simplify {
    fn pattern(&mut self, pattern: &mut GraphPattern) {
        match pattern {
            GraphPattern::Bgp { patterns } => {
                let singles = std::mem::take(patterns).into_iter().map(|mut triple| {
                    name_blank_nodes([&mut triple.subject, &mut triple.object]);
                    GraphPattern::Bgp { patterns: vec![triple] }
                });
                *pattern = singles.fold(GraphPattern::default(), algebra::join);
            }
            GraphPattern::Path { subject, object, .. } => name_blank_nodes([subject, object]),
            GraphPattern::Values { bindings, .. } if is_marker(bindings) => {
                *pattern = GraphPattern::default();
            }
            GraphPattern::Join { left, right } => {
                *pattern = algebra::join(std::mem::take(left), std::mem::take(right));
            }
            // It removes nothing, but would once its sides shared the variable of a `GRAPH`.
            GraphPattern::Minus { left, right } if !share_a_variable(left, right) => {
                *pattern = std::mem::take(left);
            }
            GraphPattern::Graph { name, inner } => {
                let (name, mut inner) = (name.clone(), std::mem::take(&mut **inner));
                put_in_graph(&mut inner, &name);
                // These are evaluated for one graph at a time.
                let takes_all_rows = |v| {
                    Node::Pattern(&inner).any(&mut |node| match node {
                        Node::Pattern(
                            GraphPattern::LeftJoin { left, .. } | GraphPattern::Minus { left, .. },
                        ) => !certain(left).contains(v),
                        other => matches!(other, Node::Pattern(GraphPattern::Project { .. })),
                    })
                };
                *pattern = match &name {
                    NamedNodePattern::Variable(v)
                        if takes_all_rows(v) || !certain(&inner).contains(v) =>
                    {
                        lateral(in_graph(GraphPattern::default(), &name), inner)
                    }
                    _ => inner,
                };
            }
            _ => {}
        }
    }
}

/// `VALUES ?v { UNDEF }` joins like `{}`.
fn is_marker<T>(bindings: &[Vec<Option<T>>]) -> bool {
    matches!(bindings, [row] if row.iter().all(Option::is_none))
}

fn name_blank_nodes(terms: [&mut TermPattern; 2]) {
    for term in terms {
        if let TermPattern::BlankNode(node) = term {
            *term = Variable::new_unchecked(node.to_string()).into();
        }
    }
}

fn in_graph(inner: GraphPattern, name: &NamedNodePattern) -> GraphPattern {
    GraphPattern::Graph { name: name.clone(), inner: Box::new(inner) }
}

fn put_in_graph(pattern: &mut GraphPattern, name: &NamedNodePattern) {
    match (&mut *pattern, name) {
        (GraphPattern::Graph { .. }, _) => return,
        (GraphPattern::Bgp { .. } | GraphPattern::Path { .. }, _) => {
            *pattern = in_graph(std::mem::take(pattern), name);
            return;
        }
        (GraphPattern::Project { variables, .. }, NamedNodePattern::Variable(graph))
            if !variables.contains(graph) =>
        {
            variables.push(graph.clone());
        }
        _ => {}
    }
    for child in children_mut(pattern) {
        put_in_graph(child, name);
    }
    for expression in expressions_mut(pattern) {
        each_exists(expression, &mut |exists| put_in_graph(exists, name));
    }
}

fn each_exists(expression: &mut Expression, visit: &mut impl FnMut(&mut GraphPattern)) {
    if let Expression::Exists(pattern) = expression {
        visit(pattern);
    }
    for operand in operands_mut(expression) {
        each_exists(operand, visit);
    }
}

fn lateral(left: GraphPattern, right: GraphPattern) -> GraphPattern {
    if is_unit(&left) {
        return right;
    }
    GraphPattern::Lateral { left: Box::new(left), right: Box::new(right) }
}

fn share_a_variable(left: &GraphPattern, right: &GraphPattern) -> bool {
    let left = in_scope(left);
    in_scope(right).iter().any(|v| left.contains(v))
}

/// Keeps Oxigraph from running `pattern` once for each row of the other side of a join. That is
/// slow for a chain, and wrong for an `OPTIONAL` that holds a `MINUS` or a subquery.
fn apart(pattern: GraphPattern) -> GraphPattern {
    let variables = in_scope(&pattern);
    algebra::project(pattern, variables)
}

/// Whether evaluating `pattern` with values for `bound` gives the same as joining with them.
fn takes_bindings(pattern: &GraphPattern, bound: &[Variable]) -> bool {
    let sees_the_same = |node: Node<'_>, given: &GraphPattern| {
        let own = certain(given);
        (node.mentions().into_iter()).all(|v| own.contains(v) || !bound.contains(v))
    };
    let own_rule = match pattern {
        GraphPattern::Bgp { .. }
        | GraphPattern::Path { .. }
        | GraphPattern::Graph { .. }
        | GraphPattern::Join { .. }
        | GraphPattern::Union { .. }
        | GraphPattern::Filter { .. } => true,
        GraphPattern::Values { bindings, .. } => bindings.len() <= 16,
        GraphPattern::Extend { variable, .. } => !bound.contains(variable),
        GraphPattern::LeftJoin { left, right, .. } => sees_the_same(Node::Pattern(right), left),
        _ => false,
    };
    let children = children(pattern);
    own_rule
        && (expressions(pattern).into_iter())
            .all(|e| sees_the_same(Node::Expression(e), children[0]))
        && children.into_iter().all(|c| takes_bindings(c, bound))
}

fn flatten(pattern: GraphPattern, parts: &mut Vec<GraphPattern>) {
    match pattern {
        GraphPattern::Join { left, right } => {
            flatten(*left, parts);
            flatten(*right, parts);
        }
        other => parts.push(other),
    }
}

/// One operand of a join.
struct Part {
    pattern: GraphPattern,
    variables: Vec<Variable>,
    takes_bindings: bool,
    /// Its solutions for each solution so far, until one of its variables gets bound.
    estimate: Option<usize>,
}

struct Planner<'a> {
    store: &'a Store,
    joins: usize,
}

impl Planner<'_> {
    /// `bound` may have values when `pattern` is evaluated.
    fn plan(&mut self, pattern: &mut GraphPattern, bound: &[Variable]) {
        if let GraphPattern::Join { .. } = pattern {
            *pattern = self.order(std::mem::take(pattern), bound, &mut Vec::new());
            return;
        }
        if let GraphPattern::Filter { expr, inner } = pattern
            && let GraphPattern::Join { .. } = **inner
        {
            let mut filters = conjuncts(expr).into_iter().cloned().collect();
            let seen = [bound, &in_scope(inner)].concat();
            let chain = self.order(std::mem::take(inner), bound, &mut filters);
            *pattern = filters.into_iter().fold(chain, |chain, mut filter| {
                each_exists(&mut filter, &mut |exists| self.plan(exists, &seen));
                algebra::filter(chain, filter)
            });
            return;
        }
        let with = |pattern: &GraphPattern| [bound, &in_scope(pattern)].concat();
        if !expressions(pattern).is_empty() {
            let seen = (children(pattern).into_iter().flat_map(with)).collect::<Vec<_>>();
            for expression in expressions_mut(pattern) {
                each_exists(expression, &mut |exists| self.plan(exists, &seen));
            }
        }
        match pattern {
            GraphPattern::LeftJoin { left, right, .. } if takes_bindings(right, &with(left)) => {
                self.plan(right, &with(left));
                self.plan(left, bound);
                let left = std::mem::take(&mut **left);
                *pattern = lateral(left, std::mem::take(pattern));
            }
            GraphPattern::LeftJoin { left, right, .. } if bound.is_empty() => {
                self.plan(left, bound);
                self.plan(right, bound);
                **right = apart(std::mem::take(right));
            }
            GraphPattern::Lateral { left, right } => {
                self.plan(right, &with(left));
                self.plan(left, bound);
            }
            GraphPattern::Project { inner, variables } => {
                let passed = bound.iter().filter(|v| variables.contains(v));
                self.plan(inner, &passed.cloned().collect::<Vec<_>>());
            }
            _ => (children_mut(pattern).into_iter()).for_each(|child| self.plan(child, bound)),
        }
    }

    /// Each of `filters` that can be is taken out, and applied as soon as its variables are bound.
    fn order(
        &mut self,
        join: GraphPattern,
        outer: &[Variable],
        filters: &mut Vec<Expression>,
    ) -> GraphPattern {
        let mut patterns = Vec::new();
        flatten(join, &mut patterns);
        let scopes: Vec<_> = patterns.iter().map(in_scope).collect();
        let mut parts: Vec<Part> = (patterns.into_iter().enumerate())
            .map(|(i, pattern)| Part {
                takes_bindings: matches!(
                    pattern,
                    GraphPattern::Bgp { .. } | GraphPattern::Graph { .. }
                ) || takes_bindings(
                    &pattern,
                    &[&scopes[..i], &scopes[i + 1..]].concat().concat(),
                ),
                variables: scopes[i].clone(),
                estimate: None,
                pattern,
            })
            .collect();

        let mut bound = outer.to_vec();
        let mut chain = GraphPattern::default();
        while let Some(next) = self.cheapest(&mut parts, &bound, is_unit(&chain)) {
            let mut part = parts.remove(next);
            chain = if part.takes_bindings {
                self.plan(&mut part.pattern, &bound);
                lateral(chain, part.pattern)
            } else {
                self.plan(&mut part.pattern, outer);
                self.hash_join(chain, part.pattern)
            };
            part.variables.retain(|v| !bound.contains(v));
            for other in &mut parts {
                if other.variables.iter().any(|v| part.variables.contains(v)) {
                    other.estimate = None;
                }
            }
            bound.extend(part.variables);
            let is_ready = |filter: &mut Expression| {
                let (node, settled) = (Node::Expression(filter), certain(&chain));
                let is_to_come =
                    |v: &&Variable| parts.iter().any(|part| part.variables.contains(v));
                !node.is_volatile()
                    && !node.any(&mut |node| matches!(node, Node::Pattern(_)))
                    && node.mentions().into_iter().filter(is_to_come).all(|v| settled.contains(v))
            };
            let ready: Vec<_> = filters.extract_if(.., is_ready).collect();
            chain = ready.into_iter().fold(chain, algebra::filter);
        }
        chain
    }

    fn cheapest(&self, parts: &mut [Part], bound: &[Variable], first: bool) -> Option<usize> {
        if parts.len() == 1 {
            return Some(0);
        }
        let cost = |part: &mut Part| {
            if part.takes_bindings {
                let estimate = || self.estimate(&part.pattern, bound).saturating_add(1);
                *part.estimate.get_or_insert_with(estimate)
            } else if first || part.variables.iter().any(|v| bound.contains(v)) {
                // It costs the same wherever it stands, and can narrow what follows.
                0
            } else {
                MANY / 2
            }
        };
        (parts.iter_mut().map(cost).enumerate()).min_by_key(|&(_, cost)| cost).map(|(i, _)| i)
    }

    fn hash_join(&mut self, chain: GraphPattern, next: GraphPattern) -> GraphPattern {
        if is_unit(&chain) {
            return next;
        }
        // The binding makes every joined row pass the view, which keeps the budget.
        self.joins += 1;
        GraphPattern::Extend {
            inner: Box::new(algebra::join(apart(chain), apart(next))),
            variable: Variable::new_unchecked(format!("_:join{}", self.joins)),
            expression: Expression::FunctionCall(Function::Str, vec![Literal::from(0).into()]),
        }
    }

    /// About how many solutions `pattern` has for given values of `bound`.
    fn estimate(&self, pattern: &GraphPattern, bound: &[Variable]) -> usize {
        let each =
            |pattern| (children(pattern).into_iter()).map(|child| self.estimate(child, bound));
        match pattern {
            GraphPattern::Bgp { patterns } => {
                (patterns.first()).map_or(1, |triple| self.matches(triple, None, bound))
            }
            GraphPattern::Graph { name, inner } => match (&**inner, name) {
                (GraphPattern::Bgp { patterns }, _) if !patterns.is_empty() => {
                    self.matches(&patterns[0], Some(name), bound)
                }
                (GraphPattern::Bgp { .. }, NamedNodePattern::Variable(v)) if !bound.contains(v) => {
                    MANY
                }
                _ => self.estimate(inner, bound),
            },
            GraphPattern::Path { subject, object, .. } => {
                let is_open =
                    |t: &TermPattern| matches!(t, TermPattern::Variable(v) if !bound.contains(v));
                if is_open(subject) && is_open(object) { 10 * MANY } else { 10 }
            }
            GraphPattern::Values { variables, bindings }
                if !variables.iter().all(|v| bound.contains(v)) =>
            {
                bindings.len()
            }
            GraphPattern::Union { .. } => each(pattern).sum(),
            GraphPattern::Join { .. } => each(pattern).min().unwrap_or(1),
            _ => each(pattern).next().unwrap_or(1),
        }
    }

    /// Counts a triple pattern's matches, taking the values of `bound` from its first match.
    fn matches(
        &self,
        triple: &TriplePattern,
        graph: Option<&NamedNodePattern>,
        bound: &[Variable],
    ) -> usize {
        let positions = [
            Some(triple.subject.clone()),
            Some(triple.predicate.clone().into()),
            Some(triple.object.clone()),
            graph.cloned().map(TermPattern::from),
        ];
        let mut ids: [Option<Id>; 4] = [None; 4];
        let mut given = Vec::new();
        for (i, position) in positions.into_iter().enumerate() {
            let term: Term = match position {
                Some(TermPattern::NamedNode(node)) => node.into(),
                Some(TermPattern::Literal(literal)) => literal.into(),
                Some(TermPattern::Variable(v)) if bound.contains(&v) => {
                    given.push(i);
                    continue;
                }
                _ => continue,
            };
            ids[i] = self.store.id(&term);
            if ids[i].is_none() {
                return 0;
            }
        }
        let Some(sample) = self.store.scan(ids).next() else {
            return 0;
        };
        for &i in &given {
            ids[i] = Some(sample[i]);
        }
        let count = self.store.scan(ids).take(MANY).count();
        // Among those with many matches, a look-up comes before a cross product, and a pattern
        // with more constants before one with fewer.
        let open = ids.iter().filter(|id| id.is_none()).count();
        match (count, given.is_empty()) {
            (MANY, true) => 10 * MANY + open,
            (MANY, false) => MANY + open,
            _ => count,
        }
    }
}
