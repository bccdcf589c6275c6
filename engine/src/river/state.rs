//! The saved state of a river, one configuration of `quadrat river`, for a search index: the time
//! of its last run, and which documents it wrote.
//!
//! The state is kept on the search server, in a hidden index, under the UUID of the index that it
//! describes. A river *owns* a document for as long as the document has the sequence number
//! (`_seq_no`) that the river's write gave it.

use super::error::RiverError;
use super::field_names::FieldNames;
use super::server::{Hit, SearchServer};
use crate::http::Method;
use crate::system::fingerprint;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

/// The version of the format of a [`StateRecord`].
const FORMAT: u32 = 1;
/// About how many documents one record describes at most.
const DOCUMENTS_PER_RECORD: usize = 200_000;
/// The name of a pseudo-river, in whose state all rivers record their partial updates of documents.
const PARTIAL_UPDATES: &str = "(updates)";

/// A number for each document, by the [`hash64`] of the document's id.
type ByIdHash = HashMap<u64, u64>;

/// One river's state for one index.
#[derive(Default)]
pub(super) struct RiverState {
    /// The start of the last run in which nothing failed.
    pub last_run: Option<Timestamp>,
    /// The fingerprint of the river's options in that run, if it was an incremental sync.
    pub options_fingerprint: Option<String>,
    pub field_names: FieldNames,
    /// The sequence number of each document that the river wrote.
    written: ByIdHash,
    /// The hash of the content of each document that an unfinished run set out to write. Their
    /// sequence numbers are not known yet.
    pub pending_writes: ByIdHash,
    /// The sequence numbers from the partial updates of any river, which do not change the owner.
    partially_updated: ByIdHash,
}

/// One document of the hidden index. A large state is split into several records. Each is valid by
/// itself, so a crash between two writes can only make the river forget documents.
#[derive(Serialize, Deserialize)]
struct StateRecord {
    format: u32,
    river: String,
    /// The UUID of the index that the state describes.
    uuid: String,
    #[serde(rename = "records")]
    record_count: usize,
    #[serde(rename = "time")]
    last_run: Option<Timestamp>,
    #[serde(rename = "settings")]
    options_fingerprint: Option<String>,
    #[serde(rename = "fields")]
    field_names: FieldNames,
    /// This record's share of the map, as pairs of little-endian 64-bit numbers in Base64.
    written: String,
    /// Encoded like `written`.
    #[serde(rename = "intended")]
    pending_writes: String,
}

/// Reads and writes one river's states in the hidden index.
pub(super) struct StateIndex<'a> {
    server: &'a SearchServer,
    /// The name of the hidden index.
    name: String,
    /// The river's identity.
    river: &'a str,
}

/// The hash of a document's id or content in the saved state. It must never change.
pub(super) fn hash64(text: impl AsRef<[u8]>) -> u64 {
    SipHasher13::new().hash(text.as_ref())
}

/// Adds the pairs that [`encode_share`] wrote to `map`. `None` if `text` is not Base64.
fn decode_share(text: &str, map: &mut ByIdHash) -> Option<()> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    let (words, _) = bytes.as_chunks();
    map.extend(words.iter().map(|&word| u64::from_le_bytes(word)).tuples::<(_, _)>());
    Some(())
}

/// Encodes the entries of `map` that belong in the record `number` of `record_count` records.
fn encode_share(map: &ByIdHash, number: usize, record_count: usize) -> String {
    let bytes = map
        .iter()
        .filter(|&(id_hash, _)| id_hash % record_count as u64 == number as u64)
        .flat_map(|(id_hash, value)| [id_hash, value])
        .flat_map(|word| word.to_le_bytes());
    BASE64_STANDARD.encode(bytes.collect_vec())
}

impl RiverState {
    /// Makes the river the owner of this version of the document `id`.
    pub fn record_write(&mut self, id: &str, sequence_number: u64) {
        self.written.insert(hash64(id), sequence_number);
    }

    /// Whether the river remembers writing any document.
    pub fn has_documents(&self) -> bool {
        !self.written.is_empty()
    }

    /// Whether the river remembers writing a document with this id, even if it no longer owns it.
    pub fn has_written(&self, id: &str) -> bool {
        self.written.contains_key(&hash64(id))
    }

    /// Whether the river wrote the document, and its last change was that write or a partial
    /// update.
    pub fn owns(&self, hit: &Hit) -> bool {
        let id_hash = hash64(&hit.id);
        self.written.get(&id_hash).is_some_and(|&written| {
            written == hit.sequence_number
                || self.partially_updated.get(&id_hash) == Some(&hit.sequence_number)
        })
    }

    /// Takes the partial updates from the state that [`StateIndex::for_partial_updates`] reads.
    pub fn set_partial_updates(&mut self, updates: Self) {
        self.partially_updated = updates.written;
    }

    /// Whether a run has begun to write and has not ended. In a state that was just read, that run
    /// was interrupted.
    pub fn has_pending_writes(&self) -> bool {
        !self.pending_writes.is_empty()
    }

    /// Makes the river the owner of `hit` if its content is exactly what an interrupted run meant
    /// to write. `hit` must have all its fields.
    pub fn recover(&mut self, hit: &Hit) {
        let pending = self.pending_writes.get(&hash64(&hit.id));
        if pending.is_some_and(|&content_hash| content_hash == hash64(hit.source.to_string())) {
            self.record_write(&hit.id, hit.sequence_number);
        }
    }

    /// Forgets the documents whose ids are not among `id_hashes`.
    pub fn retain_ids(&mut self, id_hashes: &HashSet<u64>) {
        self.written.retain(|id_hash, _| id_hashes.contains(id_hash));
    }
}

impl<'a> StateIndex<'a> {
    /// The states that `river` has for the search index or alias `index`.
    pub fn new(server: &'a SearchServer, index: &str, river: &'a str) -> Self {
        Self { server, name: format!("{index}-quadrat-state"), river }
    }

    /// The states in which all rivers record their partial updates.
    pub fn for_partial_updates(&self) -> Self {
        Self { river: PARTIAL_UPDATES, name: self.name.clone(), ..*self }
    }

    fn record_id(&self, uuid: &str, number: usize) -> String {
        format!("{:032x}-{number}", fingerprint(&[self.river, uuid]))
    }

    /// The river's state for the index with this `uuid`. It is empty if none has been saved.
    pub async fn read(&self, uuid: &str) -> Result<RiverState, RiverError> {
        let damaged = || {
            RiverError::State(format!(
                "the state in {} is damaged, or from a later quadrat",
                self.name
            ))
        };
        let mut state = RiverState::default();
        let mut number = 0;
        // The first record says how many there are.
        let mut record_count = 1;
        while number < record_count
            && let Some(document) =
                self.server.get(&[&self.name, "_doc", &self.record_id(uuid, number)], "").await?
            && !document["_source"].is_null()
        {
            let record = StateRecord::deserialize(&document["_source"])
                .ok()
                .filter(|record| record.format == FORMAT)
                .ok_or_else(damaged)?;
            decode_share(&record.written, &mut state.written).ok_or_else(damaged)?;
            decode_share(&record.pending_writes, &mut state.pending_writes).ok_or_else(damaged)?;
            if number == 0 {
                record_count = record.record_count;
                state.last_run = record.last_run;
                state.options_fingerprint = record.options_fingerprint;
                state.field_names = record.field_names;
            }
            number += 1;
        }
        Ok(state)
    }

    async fn create_if_missing(&self) -> Result<(), RiverError> {
        if self.server.get(&[&self.name], "").await?.is_none() {
            let settings = json!({"hidden": true, "auto_expand_replicas": "0-1"});
            let mappings = json!({"dynamic": false, "properties": {"river": {"type": "keyword"}, "uuid": {"type": "keyword"}}});
            let definition = json!({"settings": settings, "mappings": mappings});
            // A serverless service has no shards or replicas to set, and refuses such settings.
            if self.server.create_index(&self.name, definition).await.is_err() {
                self.server.create_index(&self.name, json!({"mappings": mappings})).await?;
            }
        }
        Ok(())
    }

    /// Saves the river's `state` for the index with this `uuid`. The first record, which says how
    /// many there are, is written last.
    pub async fn write(&self, uuid: &str, state: &RiverState) -> Result<(), RiverError> {
        self.create_if_missing().await?;
        let record_count =
            (state.written.len() + state.pending_writes.len()) / DOCUMENTS_PER_RECORD + 1;
        for number in (0..record_count).rev() {
            let record = StateRecord {
                format: FORMAT,
                river: self.river.into(),
                uuid: uuid.into(),
                record_count,
                last_run: state.last_run,
                options_fingerprint: state.options_fingerprint.clone(),
                field_names: state.field_names.clone(),
                written: encode_share(&state.written, number, record_count),
                pending_writes: encode_share(&state.pending_writes, number, record_count),
            };
            let id = self.record_id(uuid, number);
            self.server
                .request_json(Method::PUT, &[&self.name, "_doc", &id], "", json!(record))
                .await?;
        }
        Ok(())
    }

    /// Deletes the river's states, and the partial updates, of all indexes but the one with this
    /// `uuid`. Errors are ignored, because a leftover state does no harm.
    pub async fn delete_all_but(&self, uuid: &str) {
        let query = json!({"query": {"bool": {"filter": {"terms": {"river": [self.river, PARTIAL_UPDATES]}}, "must_not": {"term": {"uuid": uuid}}}}});
        let _ = self.server.refresh(&self.name).await;
        let _: Result<Value, _> = self
            .server
            .request_json(
                Method::POST,
                &[&self.name, "_delete_by_query"],
                "conflicts=proceed",
                query,
            )
            .await;
    }
}
