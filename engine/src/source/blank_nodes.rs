//! Matches the blank nodes of a result that came in several answers: in pages or in batches.
//!
//! A label names a blank node within one answer only. So the rows that have blank nodes are asked
//! for again. If they all fit into one answer, that answer is used. If only some do, they show
//! whether the server keeps its labels from one answer to the next.

use crate::rdf::{Row, Rows};

/// What the answers so far have shown of their labels.
#[derive(Clone, Copy, Default)]
pub struct BlankNodeLabels {
    /// The number of answers that have blank nodes.
    answers: usize,
    /// The number of answers that have a label like `b0`.
    answers_with_first_label: usize,
}

impl BlankNodeLabels {
    pub fn note(&mut self, answer: &[Row]) {
        self.answers += usize::from(answer.iter().any(Rows::has_blank_node));
        self.answers_with_first_label += usize::from(has_first_label(answer));
    }

    pub fn merge(&mut self, other: Self) {
        self.answers += other.answers;
        self.answers_with_first_label += other.answers_with_first_label;
    }

    /// Whether several answers have blank nodes, which then have to be matched.
    pub fn need_matching(&self) -> bool {
        self.answers > 1
    }

    /// Whether the server seems to number the blank nodes of each answer from the start.
    pub fn restart(&self) -> bool {
        self.answers_with_first_label == self.answers
    }
}

fn has_first_label(answer: &[Row]) -> bool {
    answer.iter().flatten().flatten().any(|term| {
        let oxigraph::model::Term::BlankNode(node) = term else { return false };
        let number = node.as_str().rsplit(|c: char| !c.is_ascii_digit()).next();
        number.is_some_and(|number| number.parse().is_ok_and(|number: u8| number <= 1))
    })
}

/// Replaces the rows that have blank nodes by those of `again`, one answer that has all of them.
pub fn replace_blank_node_rows(rows: &mut Vec<Row>, again: Vec<Row>) {
    rows.retain(|row| !Rows::has_blank_node(row));
    rows.extend(again.into_iter().filter(Rows::has_blank_node));
}
