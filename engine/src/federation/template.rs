//! Fills an update's templates with solutions, and applies the result to a store.

use crate::rdf::terms::is_well_formed;
use crate::rdf::{DEFAULT_GRAPH, Id, Quads};
use crate::source::{Failure, FailureKind};
use crate::sparql::TemplateQuad;
use crate::store::Store;
use oxigraph::model::{BlankNode, Term, Variable};
use spargebra::term::TermPattern;

#[derive(Clone, Copy)]
enum Slot {
    Constant(Id),
    /// The value in this column, or past the columns, a blank node made for each solution.
    Row(usize),
}

/// One of the two templates, and the quads that it has given.
#[derive(Default)]
struct Half {
    slots: Vec<[Slot; 4]>,
    /// The variables that it uses, by column.
    columns: Vec<usize>,
    blank_nodes: usize,
    quads: Quads,
    /// Which terms of `quads` have been checked.
    checked: Vec<Option<bool>>,
    /// How many quads were left when repeats were last dropped.
    distinct: usize,
}

pub(super) struct Template {
    /// The columns that [`instantiate`](Self::instantiate) expects.
    pub variables: Vec<Variable>,
    delete: Half,
    insert: Half,
    next_blank_node: u128,
    /// Solutions that were skipped for an ill-formed term, and the first such term.
    lost: Option<(usize, Term)>,
}

impl Template {
    pub fn new(delete: &[TemplateQuad], insert: &[TemplateQuad], scope: u128) -> Self {
        let mut variables = Vec::new();
        for term in delete.iter().chain(insert).flatten() {
            if let Some(TermPattern::Variable(variable)) = term {
                position(&mut variables, variable);
            }
        }
        Self {
            delete: Half::new(delete, &mut variables),
            insert: Half::new(insert, &mut variables),
            variables,
            next_blank_node: scope,
            lost: None,
        }
    }

    pub fn makes_blank_nodes(&self) -> bool {
        self.insert.blank_nodes > 0
    }

    pub fn instantiate(&mut self, row: &[Option<Term>]) {
        for half in [&mut self.delete, &mut self.insert] {
            if let Err(term) =
                half.instantiate(row, self.variables.len(), &mut self.next_blank_node)
            {
                self.lost.get_or_insert_with(|| (0, term.clone())).0 += 1;
            }
        }
    }

    /// Deletes, then inserts. The failure tells of solutions that could not be written.
    pub fn apply(self, store: &mut Store) -> Option<Failure> {
        store.remove(&self.delete.quads, true);
        store.insert(self.insert.quads);
        let (count, example) = self.lost?;
        let example: String = example.to_string().escape_debug().take(200).collect();
        let message =
            format!("{count} row(s) left out for a term that is not valid RDF, such as {example}");
        Some(Failure::new(FailureKind::BadTerm, message))
    }
}

fn position<T: PartialEq + Clone>(list: &mut Vec<T>, item: &T) -> usize {
    list.iter().position(|known| known == item).unwrap_or_else(|| {
        list.push(item.clone());
        list.len() - 1
    })
}

impl Half {
    fn new(template: &[TemplateQuad], variables: &mut Vec<Variable>) -> Self {
        let mut half = Self::default();
        let mut labels = indexmap::IndexSet::new();
        for quad in template {
            let slots = quad.each_ref().map(|term| match term {
                None => Slot::Constant(DEFAULT_GRAPH),
                Some(TermPattern::NamedNode(iri)) => Slot::Constant(half.quads.intern(iri.clone())),
                Some(TermPattern::Literal(literal)) => {
                    Slot::Constant(half.quads.intern(literal.clone()))
                }
                Some(TermPattern::BlankNode(label)) => {
                    Slot::Row(variables.len() + labels.insert_full(label).0)
                }
                Some(TermPattern::Variable(variable)) => {
                    let column = position(variables, variable);
                    position(&mut half.columns, &column);
                    Slot::Row(column)
                }
            });
            half.slots.push(slots);
        }
        half.blank_nodes = labels.len();
        half
    }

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
            self.checked.resize(self.checked.len().max(id as usize + 1), None);
            if !*self.checked[id as usize].get_or_insert_with(|| is_well_formed(term)) {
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
                Slot::Row(column) => values[column],
            });
            let term = |id| self.quads.term(id);
            if let [Some(s), Some(p), Some(o), Some(g)] = ids
                && !term(s).is_literal()
                && term(p).is_named_node()
                && !term(g).is_literal()
            {
                self.quads.push_ids([s, p, o, g]);
            }
        }
        if self.quads.len() > 2 * self.distinct + (1 << 16) {
            self.quads.dedup();
            self.distinct = self.quads.len();
        }
        Ok(())
    }
}
