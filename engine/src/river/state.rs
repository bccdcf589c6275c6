//! What a river remembers of one index: the time of its last run, and which documents it wrote.
//!
//! It is kept on the server, in a hidden index, under the data index's UUID. A document is the
//! river's for as long as it has the sequence number that the river's write gave it.

use super::error::RiverError;
use super::fields::Fields;
use super::server::{Hit, Server};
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

const FORMAT: u32 = 1;
/// Documents that one record tells of.
const PER_RECORD: usize = 200_000;

/// Under this name, all rivers note the documents that they have only added to.
const UPDATES: &str = "(updates)";

/// Numbers by the hash of a document's id.
type Numbers = HashMap<u64, u64>;

#[derive(Default)]
pub(super) struct Ledger {
    /// The start of the last run in which nothing failed.
    pub time: Option<Timestamp>,
    /// Those of the river at that time, if it was a sync.
    pub settings: Option<String>,
    pub fields: Fields,
    /// Sequence numbers.
    written: Numbers,
    /// The hash of each document of a run that has not ended, and so has not learnt those numbers.
    intended: Numbers,
    /// What [`UPDATES`] has written. A document stays its owner's through those.
    updated: Numbers,
}

/// Each is true by itself, so a crash between two loses no more than knowledge.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    river: String,
    uuid: String,
    records: usize,
    time: Option<Timestamp>,
    settings: Option<String>,
    fields: Fields,
    /// Pairs of little-endian 64-bit numbers, in Base64.
    written: String,
    intended: String,
}

/// Where a river's ledgers are.
pub(super) struct Shelf<'a> {
    pub server: &'a Server,
    pub index: String,
    pub river: &'a str,
}

pub(super) fn hash(text: impl AsRef<[u8]>) -> u64 {
    SipHasher13::new().hash(text.as_ref())
}

fn decode(text: &str, into: &mut Numbers) -> Option<()> {
    let bytes = BASE64_STANDARD.decode(text).ok()?;
    into.extend(bytes.as_chunks().0.iter().map(|&own| u64::from_le_bytes(own)).tuples::<(_, _)>());
    Some(())
}

/// One of so many `parts` of them.
fn encode(numbers: &Numbers, part: usize, parts: usize) -> String {
    let pairs = numbers.iter().filter(|own| *own.0 % parts as u64 == part as u64);
    BASE64_STANDARD.encode(
        pairs
            .flat_map(|(hash, number)| [hash, number])
            .flat_map(|own| own.to_le_bytes())
            .collect_vec(),
    )
}

impl Ledger {
    pub fn note(&mut self, id: &str, sequence: u64) {
        self.written.insert(hash(id), sequence);
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    /// Whether the river has ever written a document of this id.
    pub fn knows(&self, id: &str) -> bool {
        self.written.contains_key(&hash(id))
    }

    pub fn owns(&self, hit: &Hit) -> bool {
        let (id, last) = (hash(&hit.id), Some(&hit.sequence));
        self.written.get(&id).is_some_and(|own| Some(own) == last || self.updated.get(&id) == last)
    }

    pub fn allow_for(&mut self, updates: Self) {
        self.updated = updates.written;
    }

    /// With none, the run has ended. Gives those that were intended before.
    pub fn intend(&mut self, documents: Numbers) -> Numbers {
        std::mem::replace(&mut self.intended, documents)
    }

    pub fn was_interrupted(&self) -> bool {
        !self.intended.is_empty()
    }

    /// Notes `hit`, with its whole source, if it is as the interrupted run meant to write it.
    pub fn recover(&mut self, hit: &Hit) {
        if self.intended.get(&hash(&hit.id)).is_some_and(|&own| own == hash(hit.source.to_string()))
        {
            self.note(&hit.id, hit.sequence);
        }
    }

    /// Forgets the documents that are not `present`, by the hashes of their ids.
    pub fn keep_only(&mut self, present: &HashSet<u64>) {
        self.written.retain(|id, _| present.contains(id));
    }
}

impl Shelf<'_> {
    /// That of [`UPDATES`].
    pub fn of_updates(&self) -> Self {
        Self { river: UPDATES, index: self.index.clone(), ..*self }
    }

    fn id(&self, uuid: &str, number: usize) -> String {
        format!("{:032x}-{number}", fingerprint(&[self.river, uuid]))
    }

    pub async fn read(&self, uuid: &str) -> Result<Ledger, RiverError> {
        let (mut ledger, mut number, mut records) = (Ledger::default(), 0, 1);
        while number < records
            && let Some(found) =
                self.server.get(&[&self.index, "_doc", &self.id(uuid, number)], "").await?
        {
            if found["_source"].is_null() {
                break;
            }
            let record =
                Record::deserialize(&found["_source"]).ok().filter(|own| own.format == FORMAT);
            let is_read = |own: &Record| {
                decode(&own.written, &mut ledger.written)
                    .and(decode(&own.intended, &mut ledger.intended))
                    .is_some()
            };
            let record = record.filter(is_read).ok_or_else(|| {
                RiverError::State(format!(
                    "the state in {} is damaged, or from a later quadrat",
                    self.index
                ))
            })?;
            if number == 0 {
                (records, ledger.time, ledger.settings, ledger.fields) =
                    (record.records, record.time, record.settings, record.fields);
            }
            number += 1;
        }
        Ok(ledger)
    }

    pub async fn write(&self, uuid: &str, ledger: &Ledger) -> Result<(), RiverError> {
        if self.server.get(&[&self.index], "").await?.is_none() {
            let settings = json!({"hidden": true, "auto_expand_replicas": "0-1"});
            let mappings = json!({"dynamic": false, "properties": {"river": {"type": "keyword"}, "uuid": {"type": "keyword"}}});
            let usual = json!({"settings": settings, "mappings": mappings});
            // A serverless service has no shards or replicas to set, and refuses such settings.
            if self.server.create(&self.index, usual).await.is_err() {
                self.server.create(&self.index, json!({"mappings": mappings})).await?;
            }
        }
        let records = (ledger.written.len() + ledger.intended.len()) / PER_RECORD + 1;
        for number in (0..records).rev() {
            let record = Record {
                format: FORMAT,
                river: self.river.into(),
                uuid: uuid.into(),
                records,
                time: ledger.time,
                settings: ledger.settings.clone(),
                fields: ledger.fields.clone(),
                written: encode(&ledger.written, number, records),
                intended: encode(&ledger.intended, number, records),
            };
            self.server
                .call(
                    Method::PUT,
                    &[&self.index, "_doc", &self.id(uuid, number)],
                    "",
                    json!(record),
                )
                .await?;
        }
        Ok(())
    }

    /// Deletes the river's ledgers of indexes that are gone. They do no harm if that fails.
    pub async fn keep_only(&self, uuid: &str) {
        let query = json!({"query": {"bool": {"filter": {"terms": {"river": [self.river, UPDATES]}}, "must_not": {"term": {"uuid": uuid}}}}});
        let _ = self.server.refresh(&self.index).await;
        let _: Result<Value, _> = self
            .server
            .call(Method::POST, &[&self.index, "_delete_by_query"], "conflicts=proceed", query)
            .await;
    }
}
