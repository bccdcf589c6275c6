//! Fetches the documents that a rule names with the function `xt:load` or `qd:load`, before the
//! expression that calls it is evaluated.

use super::error::{ResolveError, check_address_count};
use super::resolver::Resolver;
use crate::federation::fault::{Fault, Party};
use crate::federation::{corese, load};
use crate::rdf::terms::text_of;
use crate::source::NamedBy;
use crate::sparql::algebra;
use crate::store::Store;
use futures::future::join_all;
use oxigraph::model::{GraphName, NamedNode, Variable};
use spargebra::algebra::{Expression, GraphPattern};
use std::sync::Arc;

/// The documents that are fetched at the same time.
const CONCURRENT_DOCUMENTS: usize = 16;

impl Resolver<'_> {
    /// Evaluates `address` for each solution of the first of `seeds`, and puts each document that
    /// it names into a hidden graph that only this operation sees. A document that fails is noted,
    /// unless it is merely absent, and stops nothing.
    pub(super) async fn load_documents(
        &mut self,
        address: &Expression,
        seeds: &[GraphPattern],
    ) -> Result<(), ResolveError> {
        let named_by = match address {
            Expression::NamedNode(_) | Expression::Literal(_) => NamedBy::User,
            _ => NamedBy::Server,
        };
        let variable = Variable::new_unchecked("_:address");
        let addresses = GraphPattern::Extend {
            inner: Box::new(seeds.first().cloned().unwrap_or_default()),
            variable: variable.clone(),
            expression: address.clone(),
        };
        let columns = [variable];
        let addresses = self.rows(algebra::distinct(addresses, columns.to_vec()), &columns).await?;
        let terms = addresses.rows.iter().flatten().flatten().filter(|term| !term.is_blank_node());
        let iris: Vec<_> = terms
            .map(|term| text_of(term).into_owned())
            .filter(|iri| {
                named_by == NamedBy::User || iri.starts_with("http") || iri.starts_with("file:")
            })
            .collect();
        check_address_count(iris.len())?;
        let mut store = Store::overlay_on(self.evaluation.store.clone());
        for chunk in iris.chunks(CONCURRENT_DOCUMENTS) {
            let documents =
                join_all(chunk.iter().map(|iri| load::read_document(iri, named_by, self.context)))
                    .await;
            for (iri, (mut quads, failure)) in chunk.iter().zip(documents) {
                let graph = corese::document_graph(iri);
                quads.move_to_graph(
                    NamedNode::try_from(graph.clone())
                        .map_or(GraphName::DefaultGraph, GraphName::from),
                    true,
                );
                store.insert(quads);
                store.hide(graph);
                let party = Party::Third(iri.clone());
                self.warnings.extend(
                    failure
                        .filter(|failure| !failure.is_not_found())
                        .map(|failure| Fault::new(party, failure)),
                );
            }
        }
        self.evaluation.store = Arc::new(store);
        Ok(())
    }
}
