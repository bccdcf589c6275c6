//! Fetches what `qd:load` and `xt:load` name.

use super::{Halt, Resolver, check_addresses};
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

impl Resolver<'_> {
    /// Puts each document that `address` names into a graph that only this operation sees.
    pub(super) async fn load_documents(
        &mut self,
        address: &Expression,
        seeds: &[GraphPattern],
    ) -> Result<(), Halt> {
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
        check_addresses(iris.len())?;
        let mut store = Store::over(self.evaluation.store.clone());
        for some in iris.chunks(16) {
            let readings =
                join_all(some.iter().map(|iri| load::read(iri, named_by, self.context))).await;
            for (iri, (mut quads, failure)) in some.iter().zip(readings) {
                let graph = corese::document_graph(iri);
                quads.move_to(
                    NamedNode::try_from(graph.clone())
                        .map_or(GraphName::DefaultGraph, GraphName::from),
                    true,
                );
                store.insert(quads);
                store.hide(graph);
                let party = Party::Third(iri.clone());
                self.notices.extend(
                    failure.filter(|f| !f.is_absence()).map(|failure| Fault::new(party, failure)),
                );
            }
        }
        self.evaluation.store = Arc::new(store);
        Ok(())
    }
}
