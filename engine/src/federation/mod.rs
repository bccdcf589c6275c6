//! Executes a query or an update that has `SERVICE` parts.
//!
//! The part of a query that feeds a `SERVICE` is evaluated, the remote rows are fetched, and a
//! table of them takes the `SERVICE`'s place. What is left at the end is a local query. So no
//! thread ever waits on the network.

mod call;
mod corese;
mod fault;
mod load;
mod resolve;
mod template;
mod third_parties;

pub use corese::is_corese_function;
pub use fault::{Fault, FaultKind, Party};
pub use load::Loaded;

use crate::query::{Budget, Function};
use crate::rdf::DEFAULT_GRAPH;
use crate::source::{NamedBy, Source, Sources};
use crate::sparql::{Binding, Form, Operation, Statement, Where, algebra};
use crate::store::Store;
use crate::system::change;
use oxigraph::model::NamedNode;
use oxsdatatypes::DateTime;
use resolve::{Halt, Resolver};
use spargebra::algebra::GraphTarget;
use std::sync::Arc;
use std::time::Duration;
use template::Template;
use third_parties::ThirdParties;

/// What `$rawEndpointUrl` is before and after the main phase. A `SERVICE` to it reads the index.
pub const INDEX_ENDPOINT: &str = "http://corese:8080/sparql";

/// All that a statement is executed with.
#[derive(Clone)]
pub struct Context {
    pub sources: Arc<Sources>,
    pub loaded: Arc<Loaded>,
    pub third_parties: Arc<ThirdParties>,
    /// The value of `$rawEndpointUrl`.
    pub endpoint: NamedNode,
    /// The endpoint that is being indexed, and its source.
    pub own: Option<(NamedNode, Arc<Source>)>,
    /// Who chose the IRI of what is being indexed.
    pub own_named_by: NamedBy,
    pub now: DateTime,
    pub budget: Budget,
    /// The most solutions that an update may write for, if that is less than its budget.
    pub max_solutions: Option<usize>,
    /// For each request, in place of the usual.
    pub timeout: Option<Duration>,
    /// Rows to ask for in one request.
    pub page_size: Option<usize>,
    /// Sets of values to send in one request, at first, in place of the usual number.
    pub batch_size: Option<usize>,
    /// The statement is a test, for which a refusal is an answer.
    pub is_test: bool,
    /// Functions besides the standard ones and Corese's.
    pub functions: Vec<(NamedNode, Function)>,
    /// Sets the blank nodes that this execution makes apart from those of any other.
    pub scope: u128,
}

impl Context {
    /// A context in which `$rawEndpointUrl` is the index itself.
    pub fn new(sources: Arc<Sources>, now: DateTime, budget: Budget) -> Self {
        Self {
            sources,
            loaded: Arc::default(),
            third_parties: Arc::default(),
            endpoint: NamedNode::new_unchecked(INDEX_ENDPOINT),
            own: None,
            own_named_by: NamedBy::User,
            now,
            budget,
            max_solutions: None,
            timeout: None,
            page_size: None,
            batch_size: None,
            is_test: false,
            functions: Vec::new(),
            scope: 0,
        }
    }
}

/// What came of executing a statement.
#[derive(Debug, Default)]
pub struct Outcome {
    /// It was an `ASK`, and the answer is no.
    pub is_false: bool,
    /// The faults that stopped it, or one of its operations.
    pub faults: Vec<Fault>,
    /// Those that it went on after: a `SILENT` service, a row that could not be written.
    pub notices: Vec<Fault>,
}

/// Runs `statement` as an action. An operation that meets a fault writes nothing, and the next
/// one is still run.
pub async fn update(statement: &Statement, store: &mut Arc<Store>, context: &Context) -> Outcome {
    let mut outcome = Outcome::default();
    let Form::Update { operations, .. } = Binding(&context.endpoint).form(&statement.form) else {
        outcome.faults.push(Fault::of_rule(
            FaultKind::BrokenRule,
            "an action must be an update or a CONSTRUCT",
        ));
        return outcome;
    };
    let mut operations = (0..).zip(operations);
    while let Some((number, operation)) = operations.next() {
        match operation {
            Operation::Require { graph, .. } if store.graph(graph.as_str()).is_some() => {}
            Operation::Require { graph, silent, length } => {
                operations.by_ref().take(length).for_each(drop);
                let why =
                    format!("there is no graph {graph} to copy or move, so nothing was changed");
                outcome
                    .faults
                    .extend((!silent).then(|| Fault::of_rule(FaultKind::BrokenRule, why)));
            }
            Operation::Modify { delete, insert, solutions } => {
                let template = Template::new(&delete, &insert, context.scope ^ number << 64);
                if let Err(fault) =
                    modify(statement, *solutions, template, store, context, &mut outcome).await
                {
                    outcome.faults.push(fault);
                }
            }
            Operation::Load { source, destination, silent } => {
                let (quads, fault) = load::load(source.as_str(), destination, context).await;
                change(store, |store| Arc::make_mut(store).insert(quads)).await;
                outcome.faults.extend(fault.filter(|_| !silent));
            }
            Operation::Clear(target) => clear(Arc::make_mut(store), target),
        }
    }
    outcome
}

async fn modify(
    statement: &Statement,
    solutions: Where,
    mut template: Template,
    store: &mut Arc<Store>,
    context: &Context,
    outcome: &mut Outcome,
) -> Result<(), Fault> {
    let mut resolver = Resolver::new(statement, context, Some(store.clone()), solutions.dataset);
    let resolved = resolver.resolve_all(solutions.pattern, None).await;
    outcome.notices.append(&mut resolver.notices);
    let pattern = resolved.map_err(Halt::into_fault)?;
    let is_own = resolver.asked_own;
    let (mut evaluation, variables) = (resolver.evaluation, template.variables.clone());
    evaluation.budget.rows =
        evaluation.budget.rows.min(context.max_solutions.unwrap_or(usize::MAX));
    evaluation.is_set = !template.makes_blank_nodes();
    let lost = change(store, move |store| {
        evaluation.for_each(pattern, &variables, |row| template.instantiate(row))?;
        drop(evaluation);
        Ok::<_, Fault>(template.apply(Arc::make_mut(store)))
    });
    outcome.notices.extend(
        lost.await?
            .map(|failure| Fault::new(if is_own { Party::Own } else { Party::Rule }, failure)),
    );
    Ok(())
}

fn clear(store: &mut Store, target: GraphTarget) {
    let graphs: Vec<_> = match target {
        GraphTarget::NamedNode(name) => store.id(&name.into()).into_iter().collect(),
        GraphTarget::DefaultGraph => vec![DEFAULT_GRAPH],
        GraphTarget::NamedGraphs => {
            store.graphs().filter(|&graph| graph != DEFAULT_GRAPH).collect()
        }
        GraphTarget::AllGraphs => store.graphs().collect(),
    };
    for graph in graphs {
        store.remove_matching([None, None, None, Some(graph)]);
    }
}

/// Runs `statement` as a test. Only an `ASK` can be false; any other query need only not fail.
pub async fn test(statement: &Statement, store: &mut Arc<Store>, context: &Context) -> Outcome {
    match query(statement, Some(store.clone()), context).await {
        Some(outcome) => outcome,
        None => update(statement, store, context).await,
    }
}

/// The outcome of a test that does not depend on the index, or `None`.
pub async fn foresee(statement: &Statement, context: &Context) -> Option<Outcome> {
    query(statement, None, context).await
}

/// `None` for an update, and for a query that needs a store when none is given.
async fn query(
    statement: &Statement,
    store: Option<Arc<Store>>,
    context: &Context,
) -> Option<Outcome> {
    let (solutions, is_ask) = match Binding(&context.endpoint).form(&statement.form) {
        Form::Ask(solutions) => (solutions, true),
        Form::Select(solutions) => (solutions, false),
        Form::Update { mut operations, is_construct } => match operations.pop() {
            Some(Operation::Modify { solutions, .. }) if is_construct => (*solutions, false),
            _ => return None,
        },
    };
    let context = &Context { is_test: true, ..context.clone() };
    let mut resolver = Resolver::new(statement, context, store, solutions.dataset);
    let evaluate = async {
        let pattern = if is_ask {
            resolver.resolve_all(algebra::limit(solutions.pattern, 1), None).await?
        } else {
            // The rows do not matter, but a second `SERVICE` needs some from the first.
            let enough = if statement.services.len() == 1 { 1 } else { 100 };
            algebra::limit(resolver.resolve_all(solutions.pattern, Some(enough)).await?, 1)
        };
        resolver.evaluation.is_set = true;
        resolver.rows(pattern, &[]).await
    };
    let mut outcome = Outcome::default();
    match evaluate.await {
        Ok(rows) => outcome.is_false = is_ask && rows.rows.is_empty(),
        Err(Halt::NeedsStore) => return None,
        Err(Halt::Fault(fault)) => outcome.faults.push(fault),
    }
    outcome.notices = resolver.notices;
    Some(outcome)
}

/// Sends the requests of an action that do not depend on the index, so that their answers are in
/// the journal when its turn comes.
pub async fn prefetch(statement: &Statement, context: &Context) {
    let Form::Update { operations, .. } = Binding(&context.endpoint).form(&statement.form) else {
        return;
    };
    let fetches = operations.into_iter().map(async |operation| {
        if let Operation::Modify { solutions, .. } = operation {
            let mut resolver = Resolver::new(statement, context, None, solutions.dataset);
            let _ = resolver.resolve_all(solutions.pattern, None).await;
        }
    });
    futures::future::join_all(fetches.collect::<Vec<_>>()).await;
}
