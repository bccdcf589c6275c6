//! A table of SPARQL solutions, as an endpoint or a local query returns them.

use super::terms::scoped_blank_node;
use oxigraph::model::{Term, Variable};

/// One solution: a term for each column, or `None` where the variable is unbound.
pub type Row = Vec<Option<Term>>;

/// A table of solutions, with one column for each variable.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    pub variables: Vec<Variable>,
    pub rows: Vec<Row>,
}

impl Rows {
    /// An empty table with these columns.
    pub fn new(variables: Vec<Variable>) -> Self {
        Self { variables, rows: Vec::new() }
    }

    /// The index of the column for `variable`, if there is one.
    pub fn column(&self, variable: &Variable) -> Option<usize> {
        self.variables.iter().position(|known| known == variable)
    }

    /// Projects the rows onto `variables`, in that order. A variable without a column is unbound.
    pub fn project(self, variables: &[Variable]) -> Vec<Row> {
        if self.variables == variables {
            return self.rows;
        }
        let columns: Vec<_> = variables.iter().map(|variable| self.column(variable)).collect();
        (self.rows.into_iter())
            .map(|mut row| (columns.iter()).map(|&column| row.get_mut(column?)?.take()).collect())
            .collect()
    }

    pub fn has_blank_node(row: &Row) -> bool {
        row.iter().flatten().any(Term::is_blank_node)
    }

    /// Renames blank nodes so that they differ from those of any other `scope`.
    pub fn scope_blank_nodes(rows: &mut [Row], scope: u128) {
        for term in rows.iter_mut().flatten().flatten() {
            if let Term::BlankNode(node) = term {
                *node = scoped_blank_node(scope, node.as_str());
            }
        }
    }
}
