//! Sends the documents of `quadrat river` to a search server, in one of two ways:
//!
//! - into a new index, which then takes over the alias of the old one;
//! - *in place*, into the existing index, from which the river's outdated documents are deleted.
//!
//! A river *owns* the documents that it wrote last, and deletes no others. Its saved state on the
//! server says which those are. A *sync* is a run that harvests only the changed resources.

use super::bulk::{Batcher, ItemResult};
use super::bulk_items::{BulkItem, for_each_item};
use super::document::possible_fields;
use super::error::RiverError;
use super::field_names::FieldNames;
use super::harvested::HarvestResult;
use super::indexes::{IndexInfo, NewIndex};
use super::iri_hash::{IriHash, iri_hash};
use super::job::{RiverJob, RiverReport};
use super::server::{Hit, SearchServer, SourceFields};
use super::state::{RiverState, StateIndex, hash64};
use crate::http::Method;
use foldhash::{HashMap, HashSet};
use futures::stream;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;
use std::ops::ControlFlow;

/// The most deletions in one bulk request.
const MAX_DELETIONS_PER_REQUEST: usize = 5000;

/// One run's connection to the river's index, with what was known of that index when the run began.
pub(super) struct Delivery<'a> {
    job: &'a RiverJob,
    server: &'a SearchServer,
    state_index: StateIndex<'a>,
    /// The indexes behind the river's index name, which may be an alias. Empty if the name is
    /// unused.
    existing: Vec<IndexInfo>,
    state: RiverState,
    /// For a sync that deletes, the hashes of the ids of all documents in the index.
    present_ids: Option<HashSet<u64>>,
}

/// The UUIDs of `indexes` as one text, under which the river's state for them is saved.
fn joined_uuids(indexes: &[IndexInfo]) -> String {
    indexes.iter().map(|index| &index.uuid).sorted().join(" ")
}

impl<'a> Delivery<'a> {
    /// Reads the index's definition and the river's state. This comes before the harvest, so that
    /// the sources are not queried in vain if the server fails.
    pub async fn open(job: &'a RiverJob, server: &'a SearchServer) -> Result<Self, RiverError> {
        let index = &job.river.index;
        let existing = server.find_indexes(index).await?;
        if existing.is_empty() && job.river.is_update {
            return Err(RiverError::Delivery(format!(
                "there is no index {index}, and updateDocuments only changes documents that are there"
            )));
        }
        let state_index = StateIndex::new(server, index, &job.identity);
        let mut state = RiverState::default();
        let mut present_ids = None;
        if !existing.is_empty() {
            let uuids = joined_uuids(&existing);
            state = state_index.read(&uuids).await?;
            state.set_partial_updates(state_index.for_partial_updates().read(&uuids).await?);
            if state.has_pending_writes() {
                server.scan(index, SourceFields::All, |hit| state.recover(&hit)).await?;
            }
            if job.adopt {
                let adopt = |hit: Hit| state.record_write(&hit.id, hit.sequence_number);
                server.scan(index, SourceFields::None, adopt).await?;
            }
            if job.river.sync.as_ref().is_some_and(|sync| sync.deletes) {
                let ids = present_ids.insert(HashSet::default());
                server
                    .scan(index, SourceFields::None, |hit| _ = ids.insert(hash64(hit.id)))
                    .await?;
            }
        }
        Ok(Self { job, server, state_index, existing, state, present_ids })
    }

    /// Whether the river once wrote a document with this id that is no longer in the index. Always
    /// false unless the run is a sync that deletes.
    pub fn is_missing(&self, id: &str) -> bool {
        self.present_ids.as_ref().is_some_and(|ids| !ids.contains(&hash64(id)))
            && self.state.has_written(id)
    }

    /// The start of the last successful run, by quadrat or by the Java RDF River plugin. `None` if
    /// a sync has to treat all resources as changed.
    pub async fn last_run_start(&self) -> Result<Option<Timestamp>, RiverError> {
        if let Some(status_index) = &self.job.river.status_index
            && self.state.last_run.is_none()
            && !self.existing.is_empty()
        {
            let path = [status_index, "_doc", &self.job.name];
            let status = self.server.get(&path, "").await?.unwrap_or_default();
            // A status that quadrat wrote must be about another index, or another file of this
            // name.
            let is_by_plugin = status["_source"]["by"].is_null();
            let seconds = status["_source"]["updated_at"].as_i64().filter(|_| is_by_plugin);
            return Ok(seconds.and_then(|seconds| Timestamp::from_second(seconds).ok()));
        }
        // With other options, an unchanged resource may belong in the index now, or look different.
        let has_same_options = self.state.options_fingerprint.is_none()
            || self.state.options_fingerprint == self.job.river.options_fingerprint;
        Ok(self.state.last_run.filter(|_| has_same_options))
    }

    /// Whether `indexes` is one index that this river created, that has the river's index name as
    /// its only alias, and in which the river owns every document. Such an index can safely be
    /// replaced.
    async fn is_sole_owner(&self, indexes: &[IndexInfo]) -> Result<bool, RiverError> {
        let alias = &self.job.river.index;
        let [index] = indexes else { return Ok(false) };
        if index.created_by.as_ref() != Some(&self.job.identity)
            || index.aliases != [alias.as_str()]
        {
            return Ok(false);
        }
        (self.job.progress)(&format!("checking who wrote {alias}"));
        let mut owns_all = true;
        self.server
            .scan(alias, SourceFields::None, |hit| owns_all &= self.state.owns(&hit))
            .await?;
        Ok(owns_all)
    }

    /// Enters the server's result for the document `id` in the report and in the river's state.
    fn record_result(
        &self,
        report: &mut RiverReport,
        state: &mut RiverState,
        id: String,
        result: ItemResult,
    ) {
        match result {
            ItemResult::Written { sequence_number } => {
                report.written += 1;
                if let Some(sequence_number) = sequence_number {
                    state.record_write(&id, sequence_number);
                }
                if report.written.is_multiple_of(1000) {
                    (self.job.progress)(&format!("{} documents sent", report.written));
                }
            }
            ItemResult::Deleted => report.deleted += 1,
            ItemResult::NotDeleted => {}
            ItemResult::Refused(reason) => report.add_failure(format!("{id}: {reason}")),
        }
    }

    /// Builds the documents on another thread and sends them to `index`. Returns the hashes of
    /// their ids.
    async fn send_documents(
        &self,
        harvest: &HarvestResult,
        index: &str,
        state: &mut RiverState,
        report: &mut RiverReport,
    ) -> Result<HashSet<IriHash>, RiverError> {
        let data = harvest.data.clone();
        let field_names = state.field_names.clone();
        let index = index.to_owned();
        let is_update = self.job.river.is_update;
        let mut batcher = Batcher::new(self.job.river.bulk_size);
        let (sender, mut receiver) = tokio::sync::mpsc::channel(4);
        let building = tokio::task::spawn_blocking(move || {
            let mut ids = HashSet::default();
            let send = |batch: Option<_>| {
                if batch.is_none_or(|batch| sender.blocking_send(batch).is_ok()) {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            };
            for_each_item(&data, &field_names, &index, is_update, |item| {
                ids.insert(iri_hash(&item.id));
                send(batcher.push(item))
            })?;
            let _ = send(batcher.flush());
            std::io::Result::Ok(ids)
        });
        let batches = stream::poll_fn(move |context| receiver.poll_recv(context));
        self.server
            .bulk(batches, |id, result| self.record_result(report, state, id, result))
            .await?;
        Ok(building.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?)
    }

    /// Fails unless `--force` was given. Called when an empty source would delete all the river's
    /// documents.
    fn require_force_to_empty(&self) -> Result<(), RiverError> {
        if self.job.force {
            return Ok(());
        }
        Err(RiverError::Delivery(format!(
            "the source has nothing, so the documents in {} are left; --force deletes them",
            self.job.river.index
        )))
    }

    /// Deletes the documents that the river owns and whose ids are not among `current_ids`, except
    /// those with another `cluster_id`.
    async fn delete_stale(
        &self,
        current_ids: &HashSet<IriHash>,
        state: &mut RiverState,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let river = &self.job.river;
        let mut present_ids = HashSet::default();
        let mut deletions = Vec::new();
        let fields = match river.cluster_id {
            Some(_) => SourceFields::Only("cluster_id"),
            None => SourceFields::None,
        };
        let visit = |hit: Hit| {
            present_ids.insert(hash64(&hit.id));
            let is_of_other_cluster = hit.source["cluster_id"]
                .as_str()
                .is_some_and(|cluster_id| Some(cluster_id) != river.cluster_id.as_deref());
            if !state.owns(&hit) {
                report.not_owned += 1;
            } else if !current_ids.contains(&iri_hash(&hit.id)) && !is_of_other_cluster {
                deletions.push(BulkItem::delete(hit));
            }
        };
        self.server.scan(&river.index, fields, visit).await?;
        // A sync remembers the documents that are gone, to fetch them again if they qualify again.
        if river.sync.is_none() {
            state.retain_ids(&present_ids);
        }
        if current_ids.is_empty() && !deletions.is_empty() {
            self.require_force_to_empty()?;
        }
        let batches = deletions.chunks(river.bulk_size.min(MAX_DELETIONS_PER_REQUEST));
        let batches = stream::iter(batches.map(<[BulkItem]>::to_vec));
        self.server
            .bulk(batches, |id, result| self.record_result(report, state, id, result))
            .await?;
        Ok(())
    }

    /// Saves a hash of each document that is about to be written, so that the river can recognize
    /// its documents after a crash.
    async fn save_pending_writes(
        &self,
        harvest: &HarvestResult,
        state: &mut RiverState,
    ) -> Result<(), RiverError> {
        let mut documents = HashMap::default();
        for_each_item(&harvest.data, &state.field_names, "", false, |item| {
            documents.insert(hash64(&item.id), hash64(item.document()));
            ControlFlow::Continue(())
        })?;
        state.pending_writes = documents;
        if state.has_pending_writes() {
            self.state_index.write(&joined_uuids(&self.existing), state).await?;
        }
        Ok(())
    }

    /// Writes entire documents into the existing index, and deletes the river's stale ones.
    async fn replace_documents(
        &self,
        harvest: &HarvestResult,
        state: &mut RiverState,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let river = &self.job.river;
        let interrupted_writes = std::mem::take(&mut state.pending_writes);
        self.save_pending_writes(harvest, state).await?;
        let sent_ids = self.send_documents(harvest, &river.index, state, report).await?;
        // The server may have been at work on an interrupted run's last batches when this run
        // began.
        state.pending_writes = interrupted_writes;
        if state.has_pending_writes() {
            self.server.scan(&river.index, SourceFields::All, |hit| state.recover(&hit)).await?;
        }
        state.pending_writes = HashMap::default();
        let current_ids =
            if river.sync.is_some() { harvest.qualifying_ids.as_ref() } else { Some(&sent_ids) };
        match current_ids {
            Some(ids) if state.has_documents() => self.delete_stale(ids, state, report).await,
            _ => Ok(()),
        }
    }

    /// Sends partial updates, for `updateDocuments`. They are recorded apart from the river's
    /// state, because they do not change who owns a document.
    async fn update_documents(
        &self,
        harvest: &HarvestResult,
        field_names: FieldNames,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let state_index = self.state_index.for_partial_updates();
        let uuids = joined_uuids(&self.existing);
        let mut updates = state_index.read(&uuids).await?;
        updates.field_names = field_names;
        let sent = self.send_documents(harvest, &self.job.river.index, &mut updates, report).await;
        sent.and(state_index.write(&uuids, &updates).await)
    }

    /// Writes to the existing index. The river's state is saved even if that fails.
    async fn deliver_in_place(
        &mut self,
        harvest: &HarvestResult,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let river = &self.job.river;
        let mut state = std::mem::take(&mut self.state);
        state.field_names.add(possible_fields(&harvest.data));
        let sent = if river.is_update {
            self.update_documents(harvest, state.field_names.clone(), report).await
        } else {
            self.replace_documents(harvest, &mut state, report).await
        };
        if sent.is_ok() && report.is_complete() {
            state.last_run = Some(harvest.started);
            state.options_fingerprint = river.options_fingerprint.clone();
        }
        sent.and(self.state_index.write(&joined_uuids(&self.existing), &state).await)?;
        Ok(self.server.refresh(&river.index).await?)
    }

    /// Fills `new_index` and checks it. Then moves the alias to it, and deletes the old index.
    async fn fill_and_swap(
        &self,
        harvest: &HarvestResult,
        new_index: &NewIndex,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let alias = &self.job.river.index;
        let mut state = RiverState::default();
        state.field_names.add(possible_fields(&harvest.data));
        let sent_ids = self.send_documents(harvest, &new_index.name, &mut state, report).await?;
        if sent_ids.is_empty() && self.state.has_documents() {
            self.require_force_to_empty()?;
        }
        let abort =
            |reason: &str| Err(RiverError::Delivery(format!("{reason}; {alias} is as it was")));
        if report.failed > 0 && !self.existing.is_empty() && !self.job.force {
            return abort(
                "--force puts the new index in place without the documents that were refused",
            );
        }
        if let Some(count) = self.server.finish_new_index(&new_index.name).await?
            && count != report.written
        {
            return abort(&format!(
                "{} documents were written, and the new index has {count}",
                report.written
            ));
        }
        state.last_run = report.is_complete().then_some(harvest.started);
        state.options_fingerprint = self.job.river.options_fingerprint.clone();
        self.state_index.write(&new_index.uuid, &state).await?;
        let current = self.server.find_indexes(alias).await?;
        if joined_uuids(&current) != joined_uuids(&self.existing)
            || !current.is_empty() && !self.is_sole_owner(&current).await?
        {
            return abort("something else has written to the index meanwhile, so run this again");
        }
        let old_name = current.first().map(|index| index.name.as_str());
        self.server.swap_alias(alias, &new_index.name, old_name).await?;
        self.state_index.delete_all_but(&new_index.uuid).await;
        Ok(())
    }

    /// Writes to a new index that replaces the old one. After a failure, the new index is deleted.
    async fn deliver_to_new_index(
        &self,
        harvest: &HarvestResult,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let river = &self.job.river;
        let new_index = self
            .server
            .start_new_index(
                &river.index,
                &self.job.identity,
                river.document_options.max_suggestion_length,
                self.existing.first(),
            )
            .await?;
        if let Err(error) = self.fill_and_swap(harvest, &new_index, report).await {
            // The index stays if it has the alias: the swap may have worked, and its response been
            // lost.
            let found = self.server.find_indexes(&new_index.name).await;
            if found.is_ok_and(|indexes| indexes.iter().all(|index| index.aliases.is_empty())) {
                let _ = self.server.delete_index(&new_index.name).await;
                report.written = 0;
            }
            return Err(error);
        }
        report.used_new_index = true;
        Ok(())
    }

    /// Sends the documents of `harvest`: to a new index if there is none yet, or if a full run can
    /// safely replace the old one, and otherwise in place. A complete run is noted in the
    /// `statusIndex`.
    pub async fn deliver(
        mut self,
        harvest: &HarvestResult,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let river = &self.job.river;
        let writes_everything = river.sync.is_none() && !river.is_update;
        if self.existing.is_empty()
            || writes_everything && self.is_sole_owner(&self.existing).await?
        {
            self.deliver_to_new_index(harvest, report).await?;
        } else {
            self.deliver_in_place(harvest, report).await?;
        }
        if let Some(index) = river.status_index.as_ref().filter(|_| report.is_complete()) {
            let status = json!({"name": self.job.name, "updated_at": harvest.started.as_second(), "by": "quadrat"});
            self.server
                .request_json(Method::PUT, &[index, "_doc", &self.job.name], "", status)
                .await?;
        }
        Ok(())
    }
}
