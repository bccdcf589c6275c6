//! The sources that rules call besides the one that is being indexed.

use crate::source::{Address, Source, Sources};
use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

/// Opens each source once for a whole run, so that what is learnt of it is shared.
#[derive(Default)]
pub struct ThirdParties(Mutex<HashMap<Address, Arc<Source>>>);

impl ThirdParties {
    pub(super) fn get(&self, address: Address, sources: &Arc<Sources>) -> Arc<Source> {
        let mut open = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let source = open
            .entry(address)
            .or_insert_with_key(|address| Arc::new(sources.open_without_budget(address.clone())));
        source.clone()
    }
}
