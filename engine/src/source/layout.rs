//! Finds out a source's *layout*: whether its data is in the default graph, in named graphs or in
//! both, and which graphs are *system graphs*, which hold the server's settings and not data. Rules
//! need the layout to match all the data, and `mirror` skips the system graphs.

use super::failure::{Failure, FailureKind};
use super::interface::Source;
use super::select::Select;
use super::settings::SourceSettings;
use crate::sparql::{DataGraphs, Layout};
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
/// Virtuoso comes with 160 triples of OWL's vocabulary. The complete vocabulary has 450.
const MAX_OWL_TRIPLES: usize = 200;

/// How to recognize that Virtuoso wrote a graph.
enum VirtuosoGraph {
    /// Only Virtuoso uses the graph's name.
    ByName,
    /// Every triple `?s ?p ?o` in the graph satisfies this SPARQL expression.
    ByContent(String),
}

impl VirtuosoGraph {
    /// `None` if Virtuoso writes no graph of this name.
    fn named(graph: &str) -> Option<Self> {
        let starts_with = |term: &str, prefixes: &[&str]| {
            prefixes
                .iter()
                .map(|prefix| format!("STRSTARTS(STR({term}), \"{prefix}\")"))
                .join(" || ")
        };
        let condition = match graph {
            VIRTRDF | ACTIVITY_STREAMS => return Some(Self::ByName),
            LDP => starts_with("?p", &["http://www.w3.org/2000/01/rdf-schema#subClassOf"]),
            OWL => format!("isBlank(?s) || {}", starts_with("?s", &["http://www.w3.org/"])),
            _ if graph == SERVICES || graph.ends_with("/sparql") => {
                format!(
                    "?p = <{TYPE}> && {} || {}",
                    starts_with("?o", &[SD]),
                    starts_with("?p", &[SD])
                )
            }
            _ if graph.trim_end_matches('/').ends_with("/DAV") => {
                let properties = [
                    "http://purl.org/dc/terms/created",
                    "http://purl.org/dc/terms/modified",
                    "http://purl.org/dc/terms/extent",
                    "http://www.openlinksw.com/",
                    LDP,
                    TYPE,
                ];
                format!("{} && ({})", starts_with("?s", &[graph]), starts_with("?p", &properties))
            }
            _ => return None,
        };
        Some(Self::ByContent(condition))
    }
}

impl Source {
    /// The source's layout. Only the first call sends queries.
    pub async fn layout(&self) -> Result<&Layout, Failure> {
        let find = || Box::pin(self.find_layout());
        self.layout.get_or_init(find).await.as_ref().map_err(Failure::clone)
    }

    /// Up to `limit` values of `?g` in the solutions of `pattern`.
    async fn sample_graphs(
        &self,
        pattern: String,
        limit: usize,
    ) -> Result<Vec<Option<Term>>, Failure> {
        let select = Select {
            limit: Some(limit),
            may_be_refused: true,
            ..Select::new(pattern, &["g"], limit > 1)
        };
        Ok(self.select_raw(&select).await?.rows.into_iter().flatten().collect())
    }

    async fn has_solution(&self, pattern: String) -> Result<bool, Failure> {
        Ok(!self.sample_graphs(pattern, 1).await?.is_empty())
    }

    async fn find_layout(&self) -> Result<Layout, Failure> {
        let in_default_graph = |has_named_graphs| Layout { has_named_graphs, ..Layout::default() };
        match self.has_solution("GRAPH ?g { ?s ?p ?o }".into()).await {
            Ok(true) => {}
            Ok(false) => return Ok(in_default_graph(Some(false))),
            Err(failure) if failure.kind != FailureKind::Unsupported => return Err(failure),
            Err(_) if self.has_solution("?s ?p ?o".into()).await? => {
                return Ok(in_default_graph(None));
            }
            Err(_) => {
                let reason = "the endpoint refuses GRAPH and its default graph is empty, so its data may be where it cannot be asked for";
                return Err(Failure::new(FailureKind::Inconsistent, reason));
            }
        }
        let system_graphs = self.system_graphs().await?;
        let in_both = Layout {
            graphs: DataGraphs::Both,
            may_repeat_triples: true,
            system_graphs,
            ..in_default_graph(Some(true))
        };
        let Some(system_graph) = in_both.system_graphs.first() else {
            return Ok(match self.settings().simulated_layout {
                Some(graphs) => Layout { graphs, ..in_both },
                // A file's default graph is the union of its graphs, each triple once.
                None if self.is_local() => in_default_graph(Some(true)),
                None => in_both,
            });
        };
        // Does a triple of a system graph show in the default graph too?
        let system_triple = format!(
            "{{ SELECT ?s ?p ?o {{ GRAPH {system_graph} {{ ?s ?p ?o }} FILTER(isIRI(?s)) }} LIMIT 1 }}"
        );
        if !self.is_local() && !self.has_solution(format!("{system_triple} ?s ?p ?o")).await? {
            return Ok(in_both);
        }
        // The default graph is the union of all graphs, so it includes the system graphs. Patterns
        // have to look in the named graphs, unless a file has triples outside them.
        let outside_named_graphs = "?s ?p ?o FILTER NOT EXISTS { GRAPH ?g { ?s ?p ?o } }";
        if self.is_local() && self.has_solution(outside_named_graphs.into()).await? {
            return Ok(in_default_graph(Some(true)));
        }
        let data_graphs = format!(
            "GRAPH ?g {{ ?s ?p ?o }} FILTER(?g NOT IN ({}))",
            in_both.system_graphs.iter().join(", ")
        );
        let repeats = match self.sample_graphs(data_graphs, 2).await {
            Err(failure) if failure.is_too_heavy() => true,
            graphs => graphs?.len() > 1,
        };
        Ok(Layout { graphs: DataGraphs::Named, may_repeat_triples: repeats, ..in_both })
    }

    /// The source's non-empty graphs that are not data: those that the config names, and those in
    /// which a Virtuoso, or a copy of one, has nothing but its settings. A source that is
    /// restricted to some graphs has none.
    pub async fn system_graphs(&self) -> Result<Vec<NamedNode>, Failure> {
        if self.is_restricted_to_graphs() {
            return Ok(Vec::new());
        }
        let SourceSettings { system_graphs, data_graphs, .. } = self.settings();
        let mut candidates = system_graphs.clone();
        let quad_map = format!("GRAPH <{VIRTRDF}> {{ ?s a <{VIRTRDF}QuadMap> }}");
        if self.has_solution(quad_map).await? || self.is_virtuoso().await? {
            candidates.extend(
                [VIRTRDF, LDP, OWL, ACTIVITY_STREAMS, SERVICES].map(NamedNode::new_unchecked),
            );
            // The service description and the WebDAV graph lie under the server's `DefaultHost`,
            // which may be anything.
            let patterns = [
                format!("?s a <{SD}Service>"),
                "?s <http://www.openlinksw.com/schemas/DAV#ownerUser> ?o".into(),
            ];
            for (pattern, name_ending) in patterns.into_iter().zip(["/sparql$", "/DAV/?$"]) {
                let graphs =
                    format!("GRAPH ?g {{ {pattern} }} FILTER(REGEX(STR(?g), \"{name_ending}\"))");
                let graphs = self.sample_graphs(graphs, 20).await?.into_iter().flatten();
                candidates.extend(graphs.filter_map(|graph| match graph {
                    Term::NamedNode(name) => NamedNode::new(name.into_string()).ok(),
                    _ => None,
                }));
            }
        }
        let candidates =
            candidates.into_iter().unique().filter(|graph| !data_graphs.contains(graph));
        let checks = candidates.map(async |graph| {
            let triples = format!("GRAPH {graph} {{ ?s ?p ?o }}");
            let is_system = self.has_solution(triples.clone()).await?
                && (system_graphs.contains(&graph)
                    || self.is_written_by_virtuoso(&graph, &triples).await?);
            Ok::<_, Failure>(is_system.then_some(graph))
        });
        Ok(try_join_all(checks).await?.into_iter().flatten().collect())
    }

    /// Whether `graph` has only what Virtuoso writes there. `triples` matches all its triples.
    async fn is_written_by_virtuoso(
        &self,
        graph: &NamedNode,
        triples: &str,
    ) -> Result<bool, Failure> {
        let condition = match VirtuosoGraph::named(graph.as_str()) {
            None => return Ok(false),
            Some(VirtuosoGraph::ByName) => return Ok(true),
            Some(VirtuosoGraph::ByContent(condition)) => condition,
        };
        let too_many = format!("{{ SELECT ?s {{ {triples} }} LIMIT 1 OFFSET {MAX_OWL_TRIPLES} }}");
        if graph == OWL && self.has_solution(too_many).await? {
            return Ok(false);
        }
        let forbids_blank_nodes = graph != OWL;
        let foreign_triple =
            format!("{triples} FILTER(isBlank(?s) && {forbids_blank_nodes} || !({condition}))");
        Ok(!self.has_solution(foreign_triple).await?)
    }
}
