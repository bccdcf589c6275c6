//! What a river remembers of one index: the time of its last run, and which documents it wrote.
//!
//! It is kept on the server, in a hidden index, under the data index's UUID. A document is the
//! river's for as long as it has the sequence number that the river's write gave it.

use super::fields::Fields;
use super::server::{Hit, Server};
use crate::http::Method;
use crate::store::terms::fingerprint;
use crate::sync::SyncError;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use siphasher::sip::SipHasher13;

const FORMAT: u32 = 1;
/// Documents that one record tells of.
const PER_RECORD: usize = 200_000;

#[derive(Default)]
pub(super) struct Ledger {
    /// The start of the last run in which nothing failed.
    pub time: Option<Timestamp>,
    pub fields: Fields,
    /// Sequence numbers, by the hash of an index's name and an id.
    written: HashMap<u64, u64>,
}

/// Each is true by itself, so a crash between two loses no more than knowledge.
#[derive(Serialize, Deserialize)]
struct Record {
    format: u32,
    river: String,
    uuid: String,
    records: usize,
    time: Option<Timestamp>,
    fields: Fields,
    /// Pairs of little-endian 64-bit numbers, in Base64.
    written: String,
}

/// Where a river's ledgers are.
pub(super) struct Shelf<'a> {
    pub server: &'a Server,
    pub index: String,
    pub river: &'a str,
}

fn hash(index: &str, id: &str) -> u64 {
    SipHasher13::new().hash([index, "/", id].concat().as_bytes())
}

impl Ledger {
    pub fn note(&mut self, index: &str, id: &str, sequence: u64) {
        self.written.insert(hash(index, id), sequence);
    }

    pub fn is_empty(&self) -> bool {
        self.written.is_empty()
    }

    pub fn owns(&self, hit: &Hit) -> bool {
        self.written.get(&hash(&hit.index, &hit.id)) == Some(&hit.sequence)
    }

    /// Moves `hit` to `other`, if it is the river's.
    pub fn pass_on(&self, hit: &Hit, other: &mut Self) {
        if self.owns(hit) {
            other.note(&hit.index, &hit.id, hit.sequence);
        }
    }

    /// Forgets the documents that `present` lacks.
    pub fn keep_only(&mut self, present: Self) {
        self.written = present.written;
    }
}

impl Shelf<'_> {
    fn id(&self, uuid: &str, number: usize) -> String {
        format!("{:032x}-{number}", fingerprint(&[self.river, uuid]))
    }

    pub async fn read(&self, uuid: &str) -> Result<Ledger, SyncError> {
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
            let (bytes, record) = record
                .and_then(|own| Some((BASE64_STANDARD.decode(&own.written).ok()?, own)))
                .ok_or_else(|| {
                    SyncError::Failed(format!(
                        "the state in {} is damaged, or from a later quadrat",
                        self.index
                    ))
                })?;
            ledger.written.extend(
                bytes.as_chunks().0.iter().map(|&own| u64::from_le_bytes(own)).tuples::<(_, _)>(),
            );
            if number == 0 {
                (records, ledger.time, ledger.fields) =
                    (record.records, record.time, record.fields);
            }
            number += 1;
        }
        Ok(ledger)
    }

    pub async fn write(&self, uuid: &str, ledger: &Ledger) -> Result<(), SyncError> {
        if self.server.get(&[&self.index], "").await?.is_none() {
            let settings =
                json!({"hidden": true, "number_of_shards": 1, "auto_expand_replicas": "0-1"});
            let mappings = json!({"dynamic": false, "properties": {"river": {"type": "keyword"}, "uuid": {"type": "keyword"}}});
            self.server
                .create(&self.index, json!({"settings": settings, "mappings": mappings}))
                .await?;
        }
        let records = ledger.written.len() / PER_RECORD + 1;
        for number in (0..records).rev() {
            let pairs =
                ledger.written.iter().filter(|own| *own.0 % records as u64 == number as u64);
            let bytes = pairs
                .flat_map(|(hash, sequence)| [hash, sequence])
                .flat_map(|own| own.to_le_bytes())
                .collect_vec();
            let (river, fields, written) =
                (self.river.into(), ledger.fields.clone(), BASE64_STANDARD.encode(bytes));
            let record = Record {
                format: FORMAT,
                river,
                uuid: uuid.into(),
                records,
                time: ledger.time,
                fields,
                written,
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
        let query = json!({"query": {"bool": {"filter": {"term": {"river": self.river}}, "must_not": {"term": {"uuid": uuid}}}}});
        let _ = self.server.refresh(&self.index).await;
        let _: Result<Value, _> = self
            .server
            .call(Method::POST, &[&self.index, "_delete_by_query"], "conflicts=proceed", query)
            .await;
    }
}
