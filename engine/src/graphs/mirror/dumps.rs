//! `mirror --dumps`: copies a graph by downloading the files that were loaded into it. Their URLs
//! come from the provenance that quadrat or csv2rdf4lod wrote at the endpoint.

use super::copier::{Destination, Mirror};
use crate::graphs::error::GraphError;
use crate::graphs::fetch::{FetchedFile, fetch};
use crate::graphs::inputs::{Input, LoadRequest};
use crate::graphs::load::LoadOutcome;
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

/// A file that the endpoint's provenance says was loaded.
struct LoadedDump {
    url: String,
    /// Only quadrat records this checksum.
    sha256: Option<String>,
    time: Option<Timestamp>,
    /// Whether the load was the graph's first, and not one that appended.
    is_initial: bool,
}

impl Mirror {
    /// The files that make up `graph`, by the provenance in any of the endpoint's graphs. Fails if
    /// it names none.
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
        let rows = self.select_uncached(select).await?;
        let loads = rows.iter().filter_map(|row| {
            let text = |column: usize| row[column].as_ref().map(|term| text_of(term).into_owned());
            Some(LoadedDump {
                url: text(0)?,
                sha256: text(1),
                time: text(2)?.parse().ok(),
                is_initial: row[3].is_some(),
            })
        });
        // An initial load by quadrat replaced all loads before it.
        let replacing = loads.clone().filter(|dump| dump.sha256.is_some() && dump.is_initial);
        let start = replacing.filter_map(|dump| dump.time).max();
        let current = loads.filter(|dump| dump.time.is_none() || dump.time >= start);
        let input = |(url, sha256): (String, _)| {
            let input = Input::new(&url, NamedBy::Server, &self.sources);
            input
                .map(|input| Input { sha256, ..input })
                .map_err(|error| GraphError::Mirror(error.to_string()))
        };
        let inputs: Vec<_> = current
            .map(|dump| (dump.url, dump.sha256))
            .sorted()
            .dedup()
            .map(input)
            .try_collect()?;
        let no_dumps = "the endpoint's provenance names no dump of it; leave out --dumps to copy it by queries";
        if inputs.is_empty() { Err(GraphError::Mirror(no_dumps.into())) } else { Ok(inputs) }
    }

    /// Loads the dumps of `graph` into the store, or saves them unparsed in the tree of files.
    pub(super) async fn copy_dumps(
        &self,
        graph: NamedNode,
        to: &mut Destination,
    ) -> Result<LoadOutcome, GraphError> {
        let inputs = self.dumps_of(&graph).await?;
        let tree = match to {
            Destination::Store(loader) => return loader.load(&LoadRequest { graph, inputs }).await,
            Destination::Files(tree) => tree,
        };
        let mut files = Vec::new();
        for input in &inputs {
            files.extend(
                fetch(input, None, self.state.folder(), &self.sources, self.progress).await?,
            );
        }
        let extension = |file: &FetchedFile| {
            file.syntax.or(syntax_of_name(&file.base)).map(RdfFormat::file_extension)
        };
        tree.put_dumps(
            &self.url,
            &graph,
            files.iter().map(|file| (&*file.origin.url, extension(file), &*file.path)),
        )
    }
}
