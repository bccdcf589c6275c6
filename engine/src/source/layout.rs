//! Finds out in which graphs a source keeps its data, and which graphs are the server's own.

use super::failure::{Failure, FailureKind};
use super::select::Select;
use super::{Source, SourceSettings};
use crate::sparql::{Graphs, Layout};
use futures::future::try_join_all;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};

const VIRTRDF: &str = "http://www.openlinksw.com/schemas/virtrdf#";
const LDP: &str = "http://www.w3.org/ns/ldp#";
const OWL: &str = "http://www.w3.org/2002/07/owl#";
const ACTIVITY_STREAMS: &str = "urn:activitystreams-owl:map";
const SERVICES: &str = "urn:core:services:sparql";
const SD: &str = "http://www.w3.org/ns/sparql-service-description#";
const TYPE: &str = "http://www.w3.org/1999/02/22-rdf-syntax-ns#type";
/// Virtuoso comes with 160 triples of OWL's vocabulary. The whole of it has 450.
const MAX_OWL_TRIPLES: usize = 200;

/// What is true of every triple in `graph` if Virtuoso wrote it, if it writes a graph of that name.
fn mark_of_virtuoso(graph: &str) -> Option<String> {
    let starts = |term: &str, starts: &[&str]| {
        starts.iter().map(|start| format!("STRSTARTS(STR({term}), \"{start}\")")).join(" || ")
    };
    Some(match graph {
        VIRTRDF | ACTIVITY_STREAMS => "true".into(),
        LDP => starts("?p", &["http://www.w3.org/2000/01/rdf-schema#subClassOf"]),
        OWL => format!("isBlank(?s) || {}", starts("?s", &["http://www.w3.org/"])),
        _ if graph == SERVICES || graph.ends_with("/sparql") => {
            format!("?p = <{TYPE}> && {} || {}", starts("?o", &[SD]), starts("?p", &[SD]))
        }
        _ if graph.trim_end_matches('/').ends_with("/DAV") => {
            let terms = "http://purl.org/dc/terms/";
            let dates = ["created", "modified", "extent"].map(|name| format!("{terms}{name}"));
            let properties =
                [&dates[0], &dates[1], &dates[2], "http://www.openlinksw.com/", LDP, TYPE];
            format!("{} && ({})", starts("?s", &[graph]), starts("?p", &properties))
        }
        _ => return None,
    })
}

impl Source {
    /// It is found out once.
    pub async fn layout(&self) -> Result<&Layout, Failure> {
        let find = || Box::pin(self.find_layout());
        self.layout.get_or_init(find).await.as_ref().map_err(Failure::clone)
    }

    /// Up to `limit` values of `?g`.
    async fn sample(&self, pattern: String, limit: usize) -> Result<Vec<Option<Term>>, Failure> {
        let select =
            Select { limit: Some(limit), is_test: true, ..Select::new(pattern, &["g"], limit > 1) };
        Ok(self.select_as_sent(&select).await?.rows.into_iter().flatten().collect())
    }

    async fn has(&self, pattern: String) -> Result<bool, Failure> {
        Ok(!self.sample(pattern, 1).await?.is_empty())
    }

    async fn find_layout(&self) -> Result<Layout, Failure> {
        let plain = |has_named_graphs| Layout { has_named_graphs, ..Layout::default() };
        match self.has("GRAPH ?g { ?s ?p ?o }".into()).await {
            Ok(true) => {}
            Ok(false) => return Ok(plain(Some(false))),
            Err(failure) if failure.kind != FailureKind::Unsupported => return Err(failure),
            Err(_) if self.has("?s ?p ?o".into()).await? => return Ok(plain(None)),
            Err(_) => {
                let why = "the endpoint refuses GRAPH and its default graph is empty, so its data may be where it cannot be asked for";
                return Err(Failure::new(FailureKind::Inconsistent, why));
            }
        }
        let system_graphs = self.system_graphs().await?;
        let both =
            Layout { graphs: Graphs::Both, repeats: true, system_graphs, ..plain(Some(true)) };
        let Some(first) = both.system_graphs.first() else {
            return Ok(match self.settings().files_as {
                Some(graphs) => Layout { graphs, ..both },
                // A file's default graph is the union of its graphs, each triple once.
                None if self.is_local() => plain(Some(true)),
                None => both,
            });
        };
        let triple = format!(
            "{{ SELECT ?s ?p ?o {{ GRAPH {first} {{ ?s ?p ?o }} FILTER(isIRI(?s)) }} LIMIT 1 }}"
        );
        if !self.is_local() && !self.has(format!("{triple} ?s ?p ?o")).await? {
            return Ok(both);
        }
        // The default graph is the union of all graphs, and shows what has to be left out.
        let unnamed = "?s ?p ?o FILTER NOT EXISTS { GRAPH ?g { ?s ?p ?o } }";
        if self.is_local() && self.has(unnamed.into()).await? {
            return Ok(plain(Some(true)));
        }
        let others = format!(
            "GRAPH ?g {{ ?s ?p ?o }} FILTER(?g NOT IN ({}))",
            both.system_graphs.iter().join(", ")
        );
        let repeats = match self.sample(others, 2).await {
            Err(failure) if failure.is_too_heavy() => true,
            graphs => graphs?.len() > 1,
        };
        Ok(Layout { graphs: Graphs::Named, repeats, ..both })
    }

    /// The graphs that are no part of its data: those that the config names, and those in which a
    /// Virtuoso, or a copy of one, has nothing but its own settings.
    pub async fn system_graphs(&self) -> Result<Vec<NamedNode>, Failure> {
        if self.names_graphs() {
            return Ok(Vec::new());
        }
        let SourceSettings { system_graphs, data_graphs, .. } = self.settings();
        let mut candidates = system_graphs.clone();
        let settings = format!("GRAPH <{VIRTRDF}> {{ ?s a <{VIRTRDF}QuadMap> }}");
        if self.has(settings).await? || self.is_virtuoso().await? {
            candidates.extend(
                [VIRTRDF, LDP, OWL, ACTIVITY_STREAMS, SERVICES].map(NamedNode::new_unchecked),
            );
            // These two lie under the server's `DefaultHost`, which may be anything.
            let signs = [
                format!("?s a <{SD}Service>"),
                "?s <http://www.openlinksw.com/schemas/DAV#ownerUser> ?o".into(),
            ];
            for (sign, endings) in signs.into_iter().zip(["/sparql$", "/DAV/?$"]) {
                let graphs = format!("GRAPH ?g {{ {sign} }} FILTER(REGEX(STR(?g), \"{endings}\"))");
                let graphs = self.sample(graphs, 20).await?.into_iter().flatten();
                candidates.extend(graphs.filter_map(|graph| match graph {
                    Term::NamedNode(name) => NamedNode::new(name.into_string()).ok(),
                    _ => None,
                }));
            }
        }
        let candidates =
            candidates.into_iter().unique().filter(|graph| !data_graphs.contains(graph));
        let judged = candidates.map(async |graph| {
            let triples = format!("GRAPH {graph} {{ ?s ?p ?o }}");
            let is_system = self.has(triples.clone()).await?
                && (system_graphs.contains(&graph)
                    || self.is_of_virtuoso(&graph, &triples).await?);
            Ok::<_, Failure>(is_system.then_some(graph))
        });
        Ok(try_join_all(judged).await?.into_iter().flatten().collect())
    }

    async fn is_of_virtuoso(&self, graph: &NamedNode, triples: &str) -> Result<bool, Failure> {
        let later = format!("{{ SELECT ?s {{ {triples} }} LIMIT 1 OFFSET {MAX_OWL_TRIPLES} }}");
        Ok(match mark_of_virtuoso(graph.as_str()).as_deref() {
            None => false,
            Some("true") => true,
            Some(_) if graph == OWL && self.has(later).await? => false,
            Some(mark) => {
                !self
                    .has(format!("{triples} FILTER(isBlank(?s) && {} || !({mark}))", graph != OWL))
                    .await?
            }
        })
    }
}
