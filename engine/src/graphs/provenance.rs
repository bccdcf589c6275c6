//! Writes the provenance of a load or of a query's result: who fetched which files, and when. It is
//! in PROV-O and PML, in the shape that csv2rdf4lod's queries expect, and comes from the Turtle
//! templates in `templates/`.

use super::names::without_http;
use crate::store::disk::Origin;
use crate::system::fingerprint;
use askama::Template;
use jiff::Timestamp;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{Literal, NamedNode, Quad};

/// The graph in which a load's provenance goes.
///
/// The variants' names are part of a hash that stores keep, so renaming one reloads every graph.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    /// No provenance is written.
    Nowhere,
    /// The loaded graph itself.
    InGraph,
    /// A separate graph for each loaded graph.
    Apart,
    /// One graph for all loads, named after the base IRI.
    One,
    /// This graph, for all loads.
    Into(NamedNode),
}

/// The settings for provenance: where it goes, who is named in it, and how its nodes are named.
#[derive(Clone, Debug)]
pub struct Provenance {
    pub placement: Placement,
    /// The start of the IRIs of the provenance's nodes and graphs.
    pub base: NamedNode,
    /// The endpoint at which the graphs can be queried.
    pub endpoint: NamedNode,
    /// The user's login name, if the user has asked to be named. Local files are then named by
    /// their full paths too.
    pub login: Option<String>,
    /// The IRI of the user's account on this machine.
    pub account: Option<NamedNode>,
    /// The IRI of the account's owner.
    pub person: Option<NamedNode>,
}

/// The provenance of one load. Each field is valid in Turtle as it is, and so needs no escaping.
#[derive(Template)]
#[template(path = "load.ttl", escape = "none")]
struct LoadRecord<'a> {
    provenance: &'a Provenance,
    graph: &'a NamedNode,
    /// The node for the graph at all times.
    named_graph: NamedNode,
    /// The node for the graph as it is after this load.
    version: NamedNode,
    /// The load's time, in a form that can stand in an IRI.
    slug: String,
    time: Timestamp,
    /// The node of the load that this one appends to.
    previous: Option<NamedNode>,
    /// The IRI, the checksums and the number of triples of each file.
    files: Vec<(NamedNode, &'a Origin, u64)>,
    triples: u64,
    /// A random part of the IRIs of this load's nodes.
    id: String,
}

/// The provenance of a file that holds the result of a query.
#[derive(Template)]
#[template(path = "query.ttl", escape = "none")]
struct QueryRecord<'a> {
    provenance: &'a Provenance,
    query: Literal,
    /// The IRI of the result's file.
    file: NamedNode,
    result: &'a Origin,
    rows: u64,
    started: Timestamp,
    ended: Timestamp,
}

impl LoadRecord<'_> {
    /// The IRI of this load's node of a `kind`, for the file with the index `file`.
    fn node(&self, kind: &str, file: &usize) -> NamedNode {
        self.provenance.iri_under_base(&format!("id/{kind}-{}-{file}", self.id))
    }
}

impl Provenance {
    /// Settings that write no provenance.
    pub(super) fn none() -> Self {
        let placeholder = crate::store::UNNAMED_GRAPH.into_owned();
        Self {
            placement: Placement::Nowhere,
            base: placeholder.clone(),
            endpoint: placeholder,
            login: None,
            account: None,
            person: None,
        }
    }

    /// The IRI of `path` under the base IRI.
    fn iri_under_base(&self, path: &str) -> NamedNode {
        NamedNode::new_unchecked(format!("{}/{path}", self.base.as_str().trim_end_matches('/')))
    }

    /// The account, as a term in Turtle.
    fn actor(&self) -> String {
        self.account.as_ref().map_or("_:account".into(), NamedNode::to_string)
    }

    fn login_literal(&self) -> Option<Literal> {
        self.login.as_deref().map(Literal::from)
    }

    /// The IRI for `file` in a record that lies beside it. Unless the user has asked to be named,
    /// it is relative, and so shows no folder.
    fn sibling_iri(&self, file: &Origin) -> NamedNode {
        let name = file.url.rsplit('/').next().filter(|_| self.login.is_none());
        NamedNode::new_unchecked(name.map_or(file.url.clone(), |name| format!("./{name}")))
    }

    /// The IRI for a loaded file. Unless the user has asked to be named, a local file goes by its
    /// checksum and its name, which shows no folder.
    fn file_iri(&self, file: &Origin) -> NamedNode {
        match file.url.rsplit_once('/') {
            Some((_, name)) if file.url.starts_with("file:") && self.login.is_none() => {
                self.iri_under_base(&format!("file/{}/{name}", file.sha256))
            }
            _ => NamedNode::new_unchecked(&file.url),
        }
    }

    /// The graph that takes the provenance of `graph`. `None` if none is written.
    pub(super) fn graph_for(&self, graph: &NamedNode) -> Option<NamedNode> {
        match &self.placement {
            Placement::Nowhere => None,
            Placement::InGraph => Some(graph.clone()),
            Placement::Apart => {
                let name =
                    self.iri_under_base(&format!("graph-prov/{}", without_http(graph.as_str())));
                crate::rdf::terms::repair_iri(name.as_str())
            }
            Placement::One => Some(self.iri_under_base("graph-prov")),
            Placement::Into(graph) => Some(graph.clone()),
        }
    }

    /// The graph for the provenance of `graph`, if it takes the provenance of other graphs too.
    pub(super) fn shared_graph(&self, graph: &NamedNode) -> Option<NamedNode> {
        self.graph_for(graph).filter(|provenance_graph| {
            provenance_graph != graph && self.placement != Placement::Apart
        })
    }

    /// The triples that describe a load of `files` into `graph`, and the IRI of the load's node.
    /// The next load that appends gives that IRI as `previous`.
    pub(super) fn describe_load(
        &self,
        graph: &NamedNode,
        files: &[(&Origin, u64)],
        triples: u64,
        previous: Option<&str>,
    ) -> (Vec<Quad>, String) {
        let time = Timestamp::now().round(jiff::Unit::Microsecond).unwrap_or_default();
        let slug = time.to_string().replace(':', "_");
        let graph_hash = fingerprint(&[self.endpoint.as_str(), graph.as_str()]);
        let named_graph = self.iri_under_base(&format!("id/graph-{graph_hash:032x}"));
        let record = LoadRecord {
            provenance: self,
            graph,
            version: NamedNode::new_unchecked(format!("{}#{slug}", named_graph.as_str())),
            named_graph,
            slug,
            time,
            previous: previous.map(NamedNode::new_unchecked),
            files: files
                .iter()
                .map(|&(origin, count)| (self.file_iri(origin), origin, count))
                .collect(),
            triples,
            id: format!("{:016x}", fastrand::u64(..)),
        };
        let text = record.to_string();
        let quads = RdfParser::from_format(RdfFormat::Turtle)
            .lenient()
            .rename_blank_nodes()
            .for_slice(&text);
        (
            quads.map(|quad| quad.expect("the template is Turtle")).collect(),
            record.node("nodeSet", &0).into_string(),
        )
    }

    /// Turtle that describes the file `result`, which holds the result of `query` at
    /// `self.endpoint`.
    pub(super) fn describe_query(
        &self,
        query: &str,
        result: &Origin,
        rows: u64,
        started: Timestamp,
    ) -> String {
        QueryRecord {
            provenance: self,
            query: query.into(),
            file: self.sibling_iri(result),
            result,
            rows,
            started,
            ended: Timestamp::now(),
        }
        .to_string()
            + "\n"
    }
}
