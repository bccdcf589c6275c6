//! Fetches all the triples of one graph.

use super::Mirror;
use crate::graphs::error::GraphError;
use crate::rdf::terms::is_well_formed;
use crate::rdf::{Row, Rows};
use crate::source::{Select, count_in};
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use std::fs::File;
use std::io::{BufWriter, Write};

/// A larger graph is asked for one predicate at a time, since a server sorts all that a query
/// matches for each page of it.
const SMALL: u64 = 100_000;

/// `pattern` in `graph`, or in the default graph.
pub(super) fn within(graph: Option<&NamedNode>, pattern: &str) -> String {
    graph.map_or(pattern.into(), |graph| format!("GRAPH {graph} {{ {pattern} }}"))
}

/// `row` as N-Triples. One with a term that is not valid is marked, so that it cannot pass for any.
fn line(row: &Row) -> String {
    let terms = row.iter().flatten().join(" ");
    match row.iter().all(|term| term.as_ref().is_some_and(is_well_formed)) {
        true => format!("{terms} ."),
        false => format!("! {} .", terms.replace(char::is_control, " ")),
    }
}

impl Mirror {
    /// How many triples the endpoint says that `graph` has. With none, there is no such graph.
    pub async fn size(&self, graph: Option<&NamedNode>) -> Result<u64, GraphError> {
        match self.count(graph).await? {
            0 => Err(GraphError::Mirror("the endpoint has no triple in it".into())),
            triples => Ok(triples),
        }
    }

    async fn count(&self, graph: Option<&NamedNode>) -> Result<u64, GraphError> {
        // A default graph that is a union may give a triple once for each graph that has it.
        let triples = graph
            .map_or("SELECT DISTINCT ?s ?p ?o { ?s ?p ?o }".into(), |_| within(graph, "?s ?p ?o"));
        let count = Select::new(format!("SELECT (COUNT(*) AS ?n) {{ {triples} }}"), &["n"], false);
        let rows = self.ask_afresh(Select { at_most: Some(1), has_a_row: true, ..count }).await?;
        count_in(&rows).ok_or_else(|| {
            GraphError::Mirror("the endpoint's answer to a COUNT has no number".into())
        })
    }

    /// Writes them to `file`, and gives their number, which is the endpoint's own count.
    pub(super) async fn fetch_graph(
        &mut self,
        graph: Option<&NamedNode>,
        file: &File,
    ) -> Result<u64, GraphError> {
        let name = self.name_of(graph).into_string();
        let expected = self.size(graph).await?;
        let prologue = self.state.begin(&name, expected)?;
        let rows_of = async |pattern: &str, variables: &[&str], distinct: bool| {
            let select =
                Select::new(within(graph, pattern), variables, distinct || graph.is_none());
            Ok::<_, GraphError>(
                self.source.select(&Select { prologue: prologue.clone(), ..select }).await?.rows,
            )
        };
        let (mut out, mut fetched) = (BufWriter::new(file), 0);
        let mut write = |mut rows: Vec<Row>| {
            Rows::scope_blank_nodes(&mut rows, 0);
            for line in rows.iter().map(line).sorted_unstable() {
                writeln!(out, "{line}")?;
            }
            fetched += rows.len() as u64;
            (self.progress)(&format!("{fetched} of {expected} triples of {name}"));
            std::io::Result::Ok(())
        };
        let predicates = match expected > SMALL {
            true => {
                rows_of("?s ?p ?o", &["p"], true).await?.into_iter().flatten().flatten().collect()
            }
            false => Vec::new(),
        };
        if predicates.is_empty()
            || !predicates.iter().all(|own| own.is_named_node() && is_well_formed(own))
        {
            write(rows_of("?s ?p ?o", &["s", "p", "o"], false).await?)?;
        } else {
            for predicate in predicates.into_iter().sorted_by_key(Term::to_string) {
                let pattern = format!("?s {predicate} ?o FILTER(!isBlank(?s) && !isBlank(?o))");
                let mut rows = rows_of(&pattern, &["s", "o"], false).await?;
                rows.iter_mut().for_each(|row| row.insert(1, Some(predicate.clone())));
                write(rows)?;
            }
            // Blank nodes can be matched only within one result.
            write(
                rows_of("?s ?p ?o FILTER(isBlank(?s) || isBlank(?o))", &["s", "p", "o"], false)
                    .await?,
            )?;
        }
        out.flush()?;
        let now = self.count(graph).await?;
        if [expected, now] != [fetched; 2] {
            self.state.finish(&name);
            let counts = if now == expected {
                format!("{now}")
            } else {
                format!("{expected} before and {now} after")
            };
            return Err(GraphError::Mirror(format!(
                "{fetched} triples came, and the endpoint counts {counts}; it may be changing"
            )));
        }
        Ok(fetched)
    }
}
