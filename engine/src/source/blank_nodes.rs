//! Matches the blank nodes of a result that came in several responses: in pages or in batches.
//!
//! A label names a blank node within one response only. So the caller asks again for the rows that
//! have blank nodes. If they all fit into one response, that response is used. If only some do,
//! they show whether the server keeps its labels from one response to the next.

use crate::rdf::{Row, Rows};

/// Counts how the responses for one result label their blank nodes.
#[derive(Clone, Copy, Default)]
pub struct BlankNodeLabels {
    /// The number of responses that have blank nodes.
    responses: usize,
    /// The number of responses that have a label like `b0` or `b1`.
    responses_with_first_label: usize,
}

impl BlankNodeLabels {
    /// Counts one response.
    pub fn observe(&mut self, response: &[Row]) {
        self.responses += usize::from(response.iter().any(Rows::has_blank_node));
        self.responses_with_first_label += usize::from(has_first_label(response));
    }

    pub fn merge(&mut self, other: Self) {
        self.responses += other.responses;
        self.responses_with_first_label += other.responses_with_first_label;
    }

    /// Whether several responses have blank nodes, which then have to be matched.
    pub fn need_matching(&self) -> bool {
        self.responses > 1
    }

    /// Whether the server seems to number the blank nodes of each response from the start.
    pub fn restart_in_each_response(&self) -> bool {
        self.responses_with_first_label == self.responses
    }
}

/// Whether a blank node's label ends in the number 0 or 1.
fn has_first_label(response: &[Row]) -> bool {
    response.iter().flatten().flatten().any(|term| {
        let oxigraph::model::Term::BlankNode(node) = term else { return false };
        let number = node.as_str().rsplit(|c: char| !c.is_ascii_digit()).next();
        number.is_some_and(|number| number.parse().is_ok_and(|number: u8| number <= 1))
    })
}

/// Replaces the rows that have blank nodes by those in `refetched`, one response that has them all.
pub fn replace_blank_node_rows(rows: &mut Vec<Row>, refetched: Vec<Row>) {
    rows.retain(|row| !Rows::has_blank_node(row));
    rows.extend(refetched.into_iter().filter(Rows::has_blank_node));
}
