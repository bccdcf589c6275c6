//! Executes a rule's statement against the index, which is the store that rules read and write.
//!
//! A statement runs as a test, which asks whether something holds, or as an action, which changes
//! the index. Both can also run ahead of their turn, as far as they do not depend on the index.

use super::context::ExecutionContext;
use super::fault::{Fault, FaultKind, Party};
use super::load::load;
use super::resolve::{ResolveError, Resolver};
use super::template::UpdateTemplates;
use crate::sparql::{EndpointBinding, Form, Operation, Statement, WhereClause, algebra};
use crate::store::Store;
use crate::system::run_on_cpu_pool_mut;
use spargebra::algebra::GraphTarget;
use std::sync::Arc;

/// The result of executing a statement.
#[derive(Debug, Default)]
pub struct StatementOutcome {
    /// The statement was an `ASK`, and the answer is no.
    pub is_false_ask: bool,
    /// The faults that stopped the statement, or one of its operations.
    pub faults: Vec<Fault>,
    /// The faults that did not stop it, such as a failed `SERVICE SILENT`, or a row that could not
    /// be written.
    pub warnings: Vec<Fault>,
}

/// Runs `statement` as an action. An `INSERT` or `DELETE` that meets a fault writes nothing, and
/// the next operation is still run.
pub async fn run_action(
    statement: &Statement,
    store: &mut Arc<Store>,
    context: &ExecutionContext,
) -> StatementOutcome {
    let mut outcome = StatementOutcome::default();
    let Form::Update { operations, .. } =
        EndpointBinding(&context.endpoint).bind_form(&statement.form)
    else {
        outcome.faults.push(Fault::of_rule(
            FaultKind::BrokenRule,
            "an action must be an update or a CONSTRUCT",
        ));
        return outcome;
    };
    let mut operations = (0..).zip(operations);
    while let Some((number, operation)) = operations.next() {
        match operation {
            Operation::RequireGraph { graph, .. } if store.graph(graph.as_str()).is_some() => {}
            Operation::RequireGraph { graph, silent, operation_count } => {
                operations.by_ref().take(operation_count).for_each(drop);
                let reason =
                    format!("there is no graph {graph} to copy or move, so nothing was changed");
                if !silent {
                    outcome.faults.push(Fault::of_rule(FaultKind::BrokenRule, reason));
                }
            }
            Operation::Modify { delete, insert, where_clause } => {
                let templates = UpdateTemplates::new(
                    &delete,
                    &insert,
                    context.blank_node_scope ^ (number << 64),
                );
                if let Err(fault) =
                    modify(statement, *where_clause, templates, store, context, &mut outcome).await
                {
                    outcome.faults.push(fault);
                }
            }
            Operation::Load { source, destination, silent } => {
                let (quads, fault) = load(source.as_str(), destination, context).await;
                run_on_cpu_pool_mut(store, |store| Arc::make_mut(store).insert(quads)).await;
                outcome.faults.extend(fault.filter(|_| !silent));
            }
            Operation::Clear(target) => clear(Arc::make_mut(store), target),
        }
    }
    outcome
}

/// Runs one `INSERT` or `DELETE`: fills `templates` with the solutions of `where_clause`, and
/// applies them to `store`. Faults that do not stop it are added to `outcome`.
async fn modify(
    statement: &Statement,
    where_clause: WhereClause,
    mut templates: UpdateTemplates,
    store: &mut Arc<Store>,
    context: &ExecutionContext,
    outcome: &mut StatementOutcome,
) -> Result<(), Fault> {
    let mut resolver = Resolver::new(statement, context, Some(store.clone()), where_clause.dataset);
    let resolved = resolver.resolve_root(where_clause.pattern, None).await;
    outcome.warnings.append(&mut resolver.warnings);
    let pattern = resolved.map_err(ResolveError::into_fault)?;
    let party = if resolver.called_indexed_source { Party::IndexedSource } else { Party::Rule };
    let mut evaluation = resolver.evaluation;
    let variables = templates.variables.clone();
    evaluation.budget.rows =
        evaluation.budget.rows.min(context.max_solutions.unwrap_or(usize::MAX));
    evaluation.ignores_duplicates = !templates.makes_blank_nodes();
    let write = run_on_cpu_pool_mut(store, move |store| {
        evaluation.for_each_row(pattern, &variables, |row| templates.instantiate(row))?;
        // The evaluation shares the store, which `make_mut` would otherwise have to copy.
        drop(evaluation);
        Ok::<_, Fault>(templates.apply(Arc::make_mut(store)))
    });
    if let Some(skipped_rows) = write.await? {
        outcome.warnings.push(Fault::new(party, skipped_rows));
    }
    Ok(())
}

/// Runs a `CLEAR` or a `DROP`.
fn clear(store: &mut Store, target: GraphTarget) {
    let graphs: Vec<_> = match target {
        GraphTarget::NamedNode(name) => store.id(&name.into()).into_iter().collect(),
        GraphTarget::DefaultGraph => vec![store.default_graph()],
        GraphTarget::NamedGraphs => {
            store.graphs().filter(|&graph| graph != store.default_graph()).collect()
        }
        GraphTarget::AllGraphs => store.graphs().collect(),
    };
    for graph in graphs {
        store.remove_matching([None, None, None, Some(graph)]);
    }
}

/// Runs `statement` as a test. Only an `ASK` can be false; any other query need only not fail. An
/// update is run as an action.
pub async fn run_test(
    statement: &Statement,
    store: &mut Arc<Store>,
    context: &ExecutionContext,
) -> StatementOutcome {
    match evaluate_test(statement, Some(store.clone()), context).await {
        Some(outcome) => outcome,
        None => run_action(statement, store, context).await,
    }
}

/// Runs `statement` as a test, ahead of its turn. `None` if it is an update or needs the index.
pub async fn run_test_without_index(
    statement: &Statement,
    context: &ExecutionContext,
) -> Option<StatementOutcome> {
    evaluate_test(statement, None, context).await
}

/// Evaluates a query as far as a test needs it. `None` for an update, and for a query that needs
/// the index when no `store` is given.
async fn evaluate_test(
    statement: &Statement,
    store: Option<Arc<Store>>,
    context: &ExecutionContext,
) -> Option<StatementOutcome> {
    let (where_clause, is_ask) = match EndpointBinding(&context.endpoint).bind_form(&statement.form)
    {
        Form::Ask(where_clause) => (where_clause, true),
        Form::Select(where_clause) => (where_clause, false),
        Form::Update { mut operations, is_construct } => match operations.pop() {
            Some(Operation::Modify { where_clause, .. }) if is_construct => (*where_clause, false),
            _ => return None,
        },
    };
    let context = &ExecutionContext { is_test: true, ..context.clone() };
    let mut resolver = Resolver::new(statement, context, store, where_clause.dataset);
    let evaluate = async {
        let pattern = if is_ask {
            resolver.resolve_root(algebra::limit(where_clause.pattern, 1), None).await?
        } else {
            // The rows do not matter, but a second `SERVICE` needs some from the first.
            let enough = if statement.services.len() == 1 { 1 } else { 100 };
            algebra::limit(resolver.resolve_root(where_clause.pattern, Some(enough)).await?, 1)
        };
        resolver.evaluation.ignores_duplicates = true;
        resolver.rows(pattern, &[]).await
    };
    let mut outcome = StatementOutcome::default();
    match evaluate.await {
        Ok(rows) => outcome.is_false_ask = is_ask && rows.rows.is_empty(),
        Err(ResolveError::NeedsIndex) => return None,
        Err(ResolveError::Fault(fault)) => outcome.faults.push(fault),
    }
    outcome.warnings = resolver.warnings;
    Some(outcome)
}

/// Sends those requests of an action that do not depend on the index, so that their responses are
/// in the journal, the run's record of responses, when the action's turn comes.
pub async fn prefetch(statement: &Statement, context: &ExecutionContext) {
    let Form::Update { operations, .. } =
        EndpointBinding(&context.endpoint).bind_form(&statement.form)
    else {
        return;
    };
    let fetches = operations.into_iter().map(async |operation| {
        if let Operation::Modify { where_clause, .. } = operation {
            let mut resolver = Resolver::new(statement, context, None, where_clause.dataset);
            let _ = resolver.resolve_root(where_clause.pattern, None).await;
        }
    });
    futures::future::join_all(fetches.collect::<Vec<_>>()).await;
}
