//! A table of query solutions.

use super::terms::scoped_blank_node;
use oxigraph::model::{Term, Variable};

/// One solution, with a value or none for each column.
pub type Row = Vec<Option<Term>>;

/// Solutions, in columns.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rows {
    pub variables: Vec<Variable>,
    pub rows: Vec<Row>,
}

impl Rows {
    pub fn new(variables: Vec<Variable>) -> Self {
        Self { variables, rows: Vec::new() }
    }

    pub fn column(&self, variable: &Variable) -> Option<usize> {
        self.variables.iter().position(|known| known == variable)
    }

    /// The same solutions under other columns. A column that was not there is unbound.
    pub fn select(self, variables: &[Variable]) -> Vec<Row> {
        if self.variables == variables {
            return self.rows;
        }
        let columns: Vec<_> = variables.iter().map(|v| self.column(v)).collect();
        (self.rows.into_iter())
            .map(|mut row| (columns.iter()).map(|&c| row.get_mut(c?)?.take()).collect())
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
