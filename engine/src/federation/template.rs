//! Fills the `DELETE` and `INSERT` templates of one update operation with solutions, and applies
//! the resulting quads to a store.

use crate::rdf::terms::is_well_formed;
use crate::rdf::{DEFAULT_GRAPH, Id, Quads};
use crate::source::{Failure, FailureKind};
use crate::sparql::TemplateQuad;
use crate::store::Store;
use oxigraph::model::{BlankNode, Term, Variable};
use spargebra::term::TermPattern;

/// One position of a template's quad.
#[derive(Clone, Copy)]
enum Slot {
    Constant(Id),
    /// The solution's value in this column. Past the last column, a blank node that is made for
    /// each solution.
    Column(usize),
}

/// A `DELETE` or an `INSERT` template, and the quads that it has produced so far.
#[derive(Default)]
struct QuadTemplate {
    slots: Vec<[Slot; 4]>,
    /// The columns of the variables that the template uses.
    columns: Vec<usize>,
    /// The number of distinct blank node labels in the template.
    blank_nodes: usize,
    quads: Quads,
    /// For each term id of `quads`, whether the term is valid RDF. `None` until it is checked.
    is_well_formed_by_id: Vec<Option<bool>>,
    /// The number of quads that were left when duplicates were last dropped.
    len_after_dedup: usize,
}

/// Both templates of one operation.
pub(super) struct UpdateTemplates {
    /// The columns that [`instantiate`](Self::instantiate) expects.
    pub variables: Vec<Variable>,
    delete: QuadTemplate,
    insert: QuadTemplate,
    next_blank_node: u128,
    /// The number of solutions that were skipped for an ill-formed term, and the first such term.
    skipped: Option<(usize, Term)>,
}

impl UpdateTemplates {
    /// Compiles the templates. New blank nodes are numbered from `scope` on.
    pub fn new(delete: &[TemplateQuad], insert: &[TemplateQuad], scope: u128) -> Self {
        let mut variables = Vec::new();
        for term in delete.iter().chain(insert).flatten() {
            if let Some(TermPattern::Variable(variable)) = term {
                index_or_push(&mut variables, variable);
            }
        }
        Self {
            delete: QuadTemplate::new(delete, &mut variables),
            insert: QuadTemplate::new(insert, &mut variables),
            variables,
            next_blank_node: scope,
            skipped: None,
        }
    }

    pub fn makes_blank_nodes(&self) -> bool {
        self.insert.blank_nodes > 0
    }

    /// Adds the quads for one solution to both templates.
    pub fn instantiate(&mut self, row: &[Option<Term>]) {
        for template in [&mut self.delete, &mut self.insert] {
            if let Err(term) =
                template.instantiate(row, self.variables.len(), &mut self.next_blank_node)
            {
                let (count, _) = self.skipped.get_or_insert_with(|| (0, term.clone()));
                *count += 1;
            }
        }
    }

    /// Deletes, then inserts. Returns a failure if solutions were skipped.
    pub fn apply(self, store: &mut Store) -> Option<Failure> {
        store.remove(&self.delete.quads, true);
        store.insert(self.insert.quads);
        let (count, example) = self.skipped?;
        let example: String = example.to_string().escape_debug().take(200).collect();
        let message =
            format!("{count} row(s) left out for a term that is not valid RDF, such as {example}");
        Some(Failure::new(FailureKind::BadTerm, message))
    }
}

/// The index of `element` in `list`, to which it is added if it is missing.
fn index_or_push<T: PartialEq + Clone>(list: &mut Vec<T>, element: &T) -> usize {
    list.iter().position(|existing| existing == element).unwrap_or_else(|| {
        list.push(element.clone());
        list.len() - 1
    })
}

impl QuadTemplate {
    /// Compiles `template`. `variables` must already hold all the variables of the operation.
    fn new(template: &[TemplateQuad], variables: &mut Vec<Variable>) -> Self {
        let mut compiled = Self::default();
        let mut labels = indexmap::IndexSet::new();
        for quad in template {
            let slots = quad.each_ref().map(|term| match term {
                None => Slot::Constant(DEFAULT_GRAPH),
                Some(TermPattern::NamedNode(iri)) => {
                    Slot::Constant(compiled.quads.intern(iri.clone()))
                }
                Some(TermPattern::Literal(literal)) => {
                    Slot::Constant(compiled.quads.intern(literal.clone()))
                }
                Some(TermPattern::BlankNode(label)) => {
                    let (number, _) = labels.insert_full(label);
                    Slot::Column(variables.len() + number)
                }
                Some(TermPattern::Variable(variable)) => {
                    let column = index_or_push(variables, variable);
                    index_or_push(&mut compiled.columns, &column);
                    Slot::Column(column)
                }
            });
            compiled.slots.push(slots);
        }
        compiled.blank_nodes = labels.len();
        compiled
    }

    /// Adds the quads for the solution `row`, which has `width` columns. A quad with an unbound
    /// variable, or with a term that cannot stand in its position, is skipped. If a value is
    /// ill-formed, nothing is added, and that value is the error.
    fn instantiate<'r>(
        &mut self,
        row: &'r [Option<Term>],
        width: usize,
        next_blank_node: &mut u128,
    ) -> Result<(), &'r Term> {
        if self.slots.is_empty() {
            return Ok(());
        }
        let mut values = vec![None; width];
        for &column in &self.columns {
            let Some(Some(term)) = row.get(column) else { continue };
            let id = self.quads.intern_ref(term);
            self.is_well_formed_by_id
                .resize(self.is_well_formed_by_id.len().max(id as usize + 1), None);
            if !*self.is_well_formed_by_id[id as usize].get_or_insert_with(|| is_well_formed(term))
            {
                return Err(term);
            }
            values[column] = Some(id);
        }
        for _ in 0..self.blank_nodes {
            *next_blank_node = next_blank_node.wrapping_add(1);
            values.push(Some(self.quads.intern(BlankNode::new_from_unique_id(*next_blank_node))));
        }
        for slots in &self.slots {
            let ids = slots.map(|slot| match slot {
                Slot::Constant(id) => Some(id),
                Slot::Column(column) => values[column],
            });
            let term = |id| self.quads.term(id);
            if let [Some(subject), Some(predicate), Some(object), Some(graph)] = ids
                && !term(subject).is_literal()
                && term(predicate).is_named_node()
                && !term(graph).is_literal()
            {
                self.quads.push_ids([subject, predicate, object, graph]);
            }
        }
        if self.quads.len() > 2 * self.len_after_dedup + (1 << 16) {
            self.quads.dedup();
            self.len_after_dedup = self.quads.len();
        }
        Ok(())
    }
}
