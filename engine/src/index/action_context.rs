//! Applies the settings of one *action*, a rule that writes to the index, to the context in which
//! its updates are executed. The rule runner and the prefetcher both use this, so that they send
//! the same requests.

use crate::federation::ExecutionContext;
use crate::manifest::Action;
use oxigraph::model::NamedNode;

/// `context` with the endpoint, timeout, page size and batch size of `action`. Credentials in the
/// endpoint's URL are handed to the HTTP client, and removed from the URL.
pub(super) fn action_context(action: &Action, context: &ExecutionContext) -> ExecutionContext {
    let without_login = |endpoint: &NamedNode| {
        let mut url = endpoint.as_str().parse().ok()?;
        context.sources.client.take_login(&mut url).then(|| NamedNode::new_unchecked(url))
    };
    let endpoint =
        action.endpoint.as_ref().map(|given| without_login(given).unwrap_or(given.clone()));
    ExecutionContext {
        endpoint: endpoint.unwrap_or(context.endpoint.clone()),
        timeout: action.timeout,
        page_size: action.page_size,
        batch_size: action.batch_size.or(context.batch_size),
        ..context.clone()
    }
}
