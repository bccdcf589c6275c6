//! Copies a graph by the files that its provenance says were loaded into it.

use super::{Destination, Mirror};
use crate::graphs::error::GraphError;
use crate::graphs::fetch::{Fetched, fetch};
use crate::graphs::inputs::{Input, Order};
use crate::graphs::load::Outcome;
use crate::rdf::read::syntax_of_name;
use crate::rdf::terms::text_of;
use crate::source::{NamedBy, Select};
use itertools::Itertools;
use jiff::Timestamp;
use oxigraph::io::RdfFormat;
use oxigraph::model::NamedNode;

const PROLOGUE: &str = "PREFIX foaf: <http://xmlns.com/foaf/0.1/> PREFIX prov: <http://www.w3.org/ns/prov#> \
    PREFIX sd: <http://www.w3.org/ns/sparql-service-description#> PREFIX cogs: <http://vocab.deri.ie/cogs#> \
    PREFIX nfo: <http://www.semanticdesktop.org/ontologies/2007/03/22/nfo#>\n";

impl Mirror {
    /// The documents that make up `graph`, by what the endpoint says in any of its graphs.
    pub async fn dumps_of(&self, graph: &NamedNode) -> Result<Vec<Input>, GraphError> {
        let record = format!(
            "?named sd:name {graph} .
            {{ ?activity prov:used ?named }} UNION {{ ?activity prov:generated ?version . ?version prov:specializationOf ?named }}
            ?activity a prov:Activity ; prov:startedAtTime ?time ; prov:used ?dump . ?dump a foaf:Document .
            OPTIONAL {{ ?activity prov:used ?file . ?file prov:wasQuotedFrom ?dump ; nfo:hasHash ?hash .
                ?hash nfo:hashAlgorithm ?algorithm ; nfo:hashValue ?sum FILTER(STR(?algorithm) = 'SHA-256') }}
            OPTIONAL {{ ?activity a ?first FILTER(?first = cogs:InitialLoading) }}"
        );
        let body = format!("{{ {record} }} UNION {{ GRAPH ?g {{ {record} }} }}");
        let select = Select {
            prologue: PROLOGUE.into(),
            ..Select::new(body, &["dump", "sum", "time", "first"], true)
        };
        let rows = self.ask_afresh(select).await?;
        let loads = rows.iter().filter_map(|row| {
            let text = |column: usize| row[column].as_ref().map(|term| text_of(term).into_owned());
            Some((text(0)?, text(1), text(2)?.parse::<Timestamp>().ok(), row[3].is_some()))
        });
        // A first load of quadrat's, which alone has that checksum, replaced all before it.
        let replacing = loads.clone().filter(|(_, sum, _, is_first)| sum.is_some() && *is_first);
        let start = replacing.filter_map(|(_, _, time, _)| time).max();
        let current = loads.filter(|(_, _, time, _)| time.is_none() || *time >= start);
        let input = |(url, sha256): (String, _)| {
            let input = Input::new(&url, NamedBy::Server, &self.sources);
            input
                .map(|input| Input { sha256, ..input })
                .map_err(|error| GraphError::Mirror(error.to_string()))
        };
        let inputs: Vec<_> =
            current.map(|(url, sum, ..)| (url, sum)).sorted().dedup().map(input).try_collect()?;
        let none = "the endpoint's provenance names no dump of it; leave out --dumps to copy it by queries";
        if inputs.is_empty() { Err(GraphError::Mirror(none.into())) } else { Ok(inputs) }
    }

    pub(super) async fn copy_dumps(
        &self,
        graph: NamedNode,
        to: &mut Destination,
    ) -> Result<Outcome, GraphError> {
        let inputs = self.dumps_of(&graph).await?;
        let tree = match to {
            Destination::Store(loader) => return loader.load(&Order { graph, inputs }).await,
            Destination::Files(tree) => tree,
        };
        let mut files = Vec::new();
        for input in &inputs {
            files.extend(
                fetch(input, None, self.state.folder(), &self.sources, self.progress).await?,
            );
        }
        let extension =
            |own: &Fetched| own.syntax.or(syntax_of_name(&own.base)).map(RdfFormat::file_extension);
        tree.put_dumps(
            &self.url,
            &graph,
            files.iter().map(|own| (&*own.origin.url, extension(own), &*own.path)),
        )
    }
}
