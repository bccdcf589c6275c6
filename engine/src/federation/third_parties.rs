//! Keeps the third-party sources: the endpoints that rules call with `SERVICE`, other than the
//! source that is being indexed.

use crate::source::{Address, Source, Sources};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// Opens each source once for a whole run, so that all rules share what is learnt about its server.
#[derive(Default)]
pub struct ThirdParties(Mutex<HashMap<Address, Arc<Source>>>);

impl ThirdParties {
    /// The source at `address`, which is opened on first use.
    pub(super) fn get(&self, address: Address, sources: &Arc<Sources>) -> Arc<Source> {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let source = open
            .entry(address)
            .or_insert_with_key(|address| Arc::new(sources.open_without_budget(address.clone())));
        source.clone()
    }
}
