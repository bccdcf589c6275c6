//! [`Sources`], the context that all sources of one command share. Other files add its methods that
//! open a source (`open`), fetch a document (`documents`) and check a status (`endpoint::probe`).

use super::journal::{Journal, JournalError, JournalMode};
use super::locator::Locator;
use super::settings::SourceSettings;
use crate::http::Client;
use std::sync::{Arc, Weak};

/// The HTTP client, the journal of responses, the locator of files and the settings, which all
/// endpoints, dumps and documents of one command share.
pub struct Sources {
    pub client: Arc<Client>,
    pub journal: Journal,
    pub locator: Locator,
    pub settings: SourceSettings,
    /// For callbacks that outlive a borrow, such as the loader of JSON-LD contexts.
    pub(super) this: Weak<Self>,
}

impl Sources {
    pub fn new(
        client: impl Into<Arc<Client>>,
        journal: Journal,
        locator: Locator,
        settings: SourceSettings,
    ) -> Arc<Self> {
        Arc::new_cyclic(|this| Self {
            this: this.clone(),
            client: client.into(),
            journal,
            locator,
            settings,
        })
    }

    /// A copy with another journal. The client, and so each host's limits, stay shared.
    pub fn with_journal(&self, journal: Journal) -> Arc<Self> {
        Self::new(self.client.clone(), journal, self.locator.clone(), self.settings.clone())
    }

    /// A copy with other settings that sends no request, because it replays an empty journal.
    pub fn offline(&self, settings: SourceSettings) -> Result<Arc<Self>, JournalError> {
        let journal = Journal::temporary(JournalMode::Replay)?;
        Ok(Self::new(self.client.clone(), journal, self.locator.clone(), settings))
    }
}
