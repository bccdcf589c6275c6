//! Where a graph came from, in PROV-O and PML, in the shape that csv2rdf4lod's queries expect.

use super::without_http;
use crate::store::disk::Origin;
use crate::system::fingerprint;
use askama::Template;
use jiff::Timestamp;
use oxigraph::io::{RdfFormat, RdfParser};
use oxigraph::model::{Literal, NamedNode, Quad};

/// Where a load's provenance goes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Placement {
    Nowhere,
    InGraph,
    /// Into a graph for each graph.
    Apart,
    /// Into one graph for all.
    One,
    Into(NamedNode),
}

/// Who loads, and under which names that is recorded.
#[derive(Clone, Debug)]
pub struct Provenance {
    pub placement: Placement,
    /// What the names of the nodes start with.
    pub base: NamedNode,
    /// Where the graphs can be queried.
    pub endpoint: NamedNode,
    /// With it, the user has asked to be named, and the folders of local files are named too.
    pub login: Option<String>,
    pub account: Option<NamedNode>,
    pub person: Option<NamedNode>,
}

/// Each field is a term in Turtle, and so needs no escaping.
#[derive(Template)]
#[template(path = "load.ttl", escape = "none")]
struct Record<'a> {
    who: &'a Provenance,
    graph: &'a NamedNode,
    /// What stands for the graph at all times, and after this load.
    named_graph: NamedNode,
    version: NamedNode,
    slug: String,
    time: Timestamp,
    previous: Option<NamedNode>,
    /// The address and the number of triples of each file.
    files: Vec<(NamedNode, &'a Origin, u64)>,
    triples: u64,
    id: String,
}

#[derive(Template)]
#[template(path = "query.ttl", escape = "none")]
struct QueryRecord<'a> {
    who: &'a Provenance,
    query: Literal,
    /// What the record calls the result.
    file: NamedNode,
    result: &'a Origin,
    rows: u64,
    started: Timestamp,
    ended: Timestamp,
}

impl Record<'_> {
    fn node(&self, kind: &str, file: &usize) -> NamedNode {
        self.who.named(&format!("id/{kind}-{}-{file}", self.id))
    }
}

impl Provenance {
    /// One that records nothing.
    pub(super) fn none() -> Self {
        let nowhere = crate::store::disk::UNNAMED.into_owned();
        Self {
            placement: Placement::Nowhere,
            base: nowhere.clone(),
            endpoint: nowhere,
            login: None,
            account: None,
            person: None,
        }
    }

    fn named(&self, path: &str) -> NamedNode {
        NamedNode::new_unchecked(format!("{}/{path}", self.base.as_str().trim_end_matches('/')))
    }

    /// The account, as a term in Turtle.
    fn actor(&self) -> String {
        self.account.as_ref().map_or("_:account".into(), NamedNode::to_string)
    }

    fn login_literal(&self) -> Option<Literal> {
        self.login.as_deref().map(Literal::from)
    }

    /// What a record that lies beside `file` calls it: a relative IRI, which names no folder.
    fn beside(&self, file: &Origin) -> NamedNode {
        let name = file.url.rsplit('/').next().filter(|_| self.login.is_none());
        NamedNode::new_unchecked(name.map_or(file.url.clone(), |name| format!("./{name}")))
    }

    /// What the record calls `file`. A local one goes by its checksum and its name.
    fn source(&self, file: &Origin) -> NamedNode {
        match file.url.rsplit_once('/') {
            Some((_, name)) if file.url.starts_with("file:") && self.login.is_none() => {
                self.named(&format!("file/{}/{name}", file.sha256))
            }
            _ => NamedNode::new_unchecked(&file.url),
        }
    }

    /// The graph that takes the provenance of `graph`.
    pub(super) fn graph_for(&self, graph: &NamedNode) -> Option<NamedNode> {
        match &self.placement {
            Placement::Nowhere => None,
            Placement::InGraph => Some(graph.clone()),
            Placement::Apart => {
                let name = self.named(&format!("graph-prov/{}", without_http(graph.as_str())));
                crate::rdf::terms::repair_iri(name.as_str())
            }
            Placement::One => Some(self.named("graph-prov")),
            Placement::Into(graph) => Some(graph.clone()),
        }
    }

    /// The graph for the provenance of `graph`, if it takes that of other graphs too.
    pub(super) fn shared_graph(&self, graph: &NamedNode) -> Option<NamedNode> {
        self.graph_for(graph).filter(|own| own != graph && self.placement != Placement::Apart)
    }

    /// The triples about a load of `files` into `graph`, and its node, which the next load that
    /// appends gives as `previous`.
    pub(super) fn of_load(
        &self,
        graph: &NamedNode,
        files: &[(&Origin, u64)],
        triples: u64,
        previous: Option<&str>,
    ) -> (Vec<Quad>, String) {
        let time = Timestamp::now().round(jiff::Unit::Microsecond).unwrap_or_default();
        let slug = time.to_string().replace(':', "_");
        let stable = fingerprint(&[self.endpoint.as_str(), graph.as_str()]);
        let named_graph = self.named(&format!("id/graph-{stable:032x}"));
        let record = Record {
            who: self,
            graph,
            version: NamedNode::new_unchecked(format!("{}#{slug}", named_graph.as_str())),
            named_graph,
            slug,
            time,
            previous: previous.map(NamedNode::new_unchecked),
            files: files
                .iter()
                .map(|&(origin, count)| (self.source(origin), origin, count))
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

    /// Turtle about the file `result`, which holds the answer of `self.endpoint` to `query`.
    pub(super) fn of_query(
        &self,
        query: &str,
        result: &Origin,
        rows: u64,
        started: Timestamp,
    ) -> String {
        QueryRecord {
            who: self,
            query: query.into(),
            file: self.beside(result),
            result,
            rows,
            started,
            ended: Timestamp::now(),
        }
        .to_string()
            + "\n"
    }
}
