//! [`Sources`], the context that all sources of one command share. Other files add its methods that
//! open a source (`open`), fetch a document (`documents`) and check a status (`endpoint::probe`).

use super::journal::{Journal, JournalError, JournalMode};
use super::locator::Locator;
use super::settings::SourceSettings;
use crate::http::Client;
use std::sync::{Arc, Weak};
use tokio::sync::Semaphore;

/// The HTTP client, the journal of responses, the locator of files and the settings, which all
/// endpoints, dumps and documents of one command share.
pub struct Sources {
    pub client: Arc<Client>,
    pub journal: Journal,
    pub locator: Locator,
    pub settings: SourceSettings,
    /// One dump at a time may be parsed while it is downloaded, because that takes memory.
    pub(super) early_parsing: Arc<Semaphore>,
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
            early_parsing: Semaphore::new(1).into(),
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
