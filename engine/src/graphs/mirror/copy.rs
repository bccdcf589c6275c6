//! Copies one graph from an endpoint to the embedded store or to a tree of files, for `mirror`.

use super::copier::{Destination, Mirror};
use super::triples::in_graph;
use crate::graphs::error::GraphError;
use crate::graphs::inputs::{Input, LoadRequest};
use crate::graphs::load::LoadOutcome;
use crate::source::NamedBy;
use oxigraph::io::RdfFormat;
use oxigraph::model::NamedNode;
use url::Url;

impl Mirror {
    /// Copies `graph`, or the default graph for `None`. With `by_dumps`, it fetches the files that
    /// the endpoint's provenance names, and otherwise it fetches the triples by queries.
    pub async fn copy(
        &mut self,
        graph: Option<&NamedNode>,
        by_dumps: bool,
        to: &mut Destination,
    ) -> Result<LoadOutcome, GraphError> {
        let name = self.name_of(graph);
        if let Err(error) = NamedNode::new(name.as_str()) {
            return Err(GraphError::Mirror(format!(
                "its name is not a valid IRI ({error}), so no query can ask for it"
            )));
        }
        if by_dumps {
            return self.copy_dumps(name, to).await;
        }
        let file = tempfile::NamedTempFile::new_in(self.state.folder())?;
        let triples = self.fetch_graph(graph, file.as_file()).await?;
        self.state.finish(name.as_str());
        // This query is not sent. It is recorded as the origin of the triples.
        let query = format!("CONSTRUCT {{ ?s ?p ?o }} WHERE {{ {} }}", in_graph(graph, "?s ?p ?o"));
        let outcome = match to {
            Destination::Files(tree) => {
                tree.put_triples(&self.url, &name, &query, file.path(), triples)?
            }
            Destination::Store(loader) => {
                let url = Url::parse_with_params(&self.url, [("query", &query)])
                    .map_or(self.url.clone(), String::from);
                let input = Input {
                    syntax: Some(RdfFormat::NTriples),
                    local_copy: Some(file.path().into()),
                    ..Input::new(&url, NamedBy::User, &self.sources)?
                };
                loader.load(&LoadRequest { graph: name.clone(), inputs: vec![input] }).await?
            }
        };
        Ok(outcome)
    }
}
