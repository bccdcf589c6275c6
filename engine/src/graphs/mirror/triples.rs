//! Fetches all the triples of one graph from an endpoint as N-Triples, for `mirror`, and checks
//! their number against the endpoint's count.

use super::copier::Mirror;
use crate::graphs::by_predicate::{count_query, predicates_to_split_by};
use crate::graphs::error::GraphError;
use crate::rdf::terms::is_well_formed;
use crate::rdf::{Row, Rows};
use crate::source::{Select, count_in};
use itertools::Itertools;
use oxigraph::model::NamedNode;
use std::fs::File;
use std::io::{BufWriter, Write};

/// `pattern` in `graph`, or in the default graph.
pub(super) fn in_graph(graph: Option<&NamedNode>, pattern: &str) -> String {
    graph.map_or(pattern.into(), |graph| format!("GRAPH {graph} {{ {pattern} }}"))
}

/// The query for `variables` in the matches of `pattern` in `graph`. A default graph that is a union
/// may give a triple once for each graph that has it, so its rows are made distinct.
fn select_in(graph: Option<&NamedNode>, pattern: &str, variables: &[&str]) -> Select {
    Select::new(in_graph(graph, pattern), variables, graph.is_none())
}

fn all_triples(graph: Option<&NamedNode>) -> Select {
    select_in(graph, "?s ?p ?o", &["s", "p", "o"])
}

/// `row` as a line of N-Triples. A row with an invalid term starts with `!`, so that no parser
/// takes it for a triple.
fn to_n_triples(row: &Row) -> String {
    let terms = row.iter().flatten().join(" ");
    match row.iter().all(|term| term.as_ref().is_some_and(is_well_formed)) {
        true => format!("{terms} ."),
        false => format!("! {} .", terms.replace(char::is_control, " ")),
    }
}

impl Mirror {
    /// The number of triples that the endpoint counts in `graph`. Fails for 0, which means that
    /// there is no such graph.
    pub async fn triple_count(&self, graph: Option<&NamedNode>) -> Result<u64, GraphError> {
        match self.count(graph).await? {
            0 => Err(GraphError::Mirror("the endpoint has no triple in it".into())),
            triples => Ok(triples),
        }
    }

    async fn count(&self, graph: Option<&NamedNode>) -> Result<u64, GraphError> {
        let rows = self.select_uncached(count_query(&all_triples(graph))).await?;
        count_in(&rows).ok_or_else(|| {
            GraphError::Mirror("the endpoint's answer to a COUNT has no number".into())
        })
    }

    /// Writes the triples of `graph` to `file`, and returns their number. Fails unless the endpoint
    /// counts that number both before and after.
    pub(super) async fn fetch_graph(
        &mut self,
        graph: Option<&NamedNode>,
        file: &File,
    ) -> Result<u64, GraphError> {
        let name = self.name_of(graph).into_string();
        let expected = self.triple_count(graph).await?;
        let prologue = self.state.begin(&name, expected)?;
        let with_nonce = |select| Select { prologue: prologue.clone(), ..select };
        let rows_of =
            async |select| self.source.select(&with_nonce(select)).await.map(|result| result.rows);
        let mut out = BufWriter::new(file);
        let mut fetched = 0;
        let mut write = |mut rows: Vec<Row>| {
            Rows::scope_blank_nodes(&mut rows, 0);
            for line in rows.iter().map(to_n_triples).sorted_unstable() {
                writeln!(out, "{line}")?;
            }
            fetched += rows.len() as u64;
            (self.progress)(&format!("{fetched} of {expected} triples of {name}"));
            std::io::Result::Ok(())
        };
        let whole = with_nonce(all_triples(graph));
        if let Some(predicates) =
            predicates_to_split_by(&self.source, &whole, &whole.variables[1], expected).await?
        {
            for predicate in predicates {
                let pattern = format!("?s {predicate} ?o FILTER(!isBlank(?s) && !isBlank(?o))");
                let mut rows = rows_of(select_in(graph, &pattern, &["s", "o"])).await?;
                rows.iter_mut().for_each(|row| row.insert(1, Some(predicate.clone().into())));
                write(rows)?;
            }
            // Blank nodes can be matched only within one result.
            let pattern = "?s ?p ?o FILTER(isBlank(?s) || isBlank(?o))";
            write(rows_of(select_in(graph, pattern, &["s", "p", "o"])).await?)?;
        } else {
            write(rows_of(whole).await?)?;
        }
        out.flush()?;
        let count_after = self.count(graph).await?;
        if fetched != expected || fetched != count_after {
            self.state.finish(&name);
            let counts = if count_after == expected {
                format!("{count_after}")
            } else {
                format!("{expected} before and {count_after} after")
            };
            return Err(GraphError::Mirror(format!(
                "{fetched} triples came, and the endpoint counts {counts}; it may be changing"
            )));
        }
        Ok(fetched)
    }
}
