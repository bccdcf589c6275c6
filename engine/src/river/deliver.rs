//! Brings a harvest to a server: into a fresh index that takes the old one's place, or in place.

use super::bulk::{Batcher, Fate};
use super::document::field_names;
use super::error::RiverError;
use super::fields::Fields;
use super::harvest::{Key, key};
use super::indexes::Found;
use super::ledger::{Ledger, Shelf, hash};
use super::lines::{Item, each_item};
use super::server::Server;
use super::{Crop, Job, Report};
use crate::http::Method;
use foldhash::{HashMap, HashSet};
use futures::stream;
use itertools::Itertools;
use jiff::Timestamp;
use serde_json::json;
use std::ops::ControlFlow;

pub(super) struct Delivery<'a> {
    job: &'a Job,
    server: &'a Server,
    shelf: Shelf<'a>,
    /// What the index's name led to when the run began.
    found: Vec<Found>,
    ledger: Ledger,
    /// For a sync that deletes, the hashes of the ids in the index.
    present: Option<HashSet<u64>>,
}

fn uuids(found: &[Found]) -> String {
    found.iter().map(|own| &own.uuid).sorted().join(" ")
}

impl<'a> Delivery<'a> {
    /// It asks the server before the sources are, so that they are not troubled for nothing.
    pub async fn open(job: &'a Job, server: &'a Server) -> Result<Self, RiverError> {
        let (index, found) = (&job.river.index, server.find(&job.river.index).await?);
        if found.is_empty() && job.river.is_update {
            return Err(RiverError::Delivery(format!(
                "there is no index {index}, and updateDocuments only changes documents that are there"
            )));
        }
        let shelf = Shelf { server, index: format!("{index}-quadrat-state"), river: &job.identity };
        let (mut ledger, mut present) = (Ledger::default(), None);
        if !found.is_empty() {
            ledger = shelf.read(&uuids(&found)).await?;
            ledger.allow_for(shelf.of_updates().read(&uuids(&found)).await?);
            if ledger.was_interrupted() {
                server.scan(index, &["*"], |hit| ledger.recover(&hit)).await?;
            }
            if job.adopts {
                server.scan(index, &[], |hit| ledger.note(&hit.id, hit.sequence)).await?;
            }
            if job.river.watch.as_ref().is_some_and(|own| own.deletes) {
                let ids = present.insert(HashSet::default());
                server.scan(index, &[], |hit| _ = ids.insert(hash(hit.id))).await?;
            }
        }
        Ok(Self { job, server, shelf, found, ledger, present })
    }

    /// Whether the river once wrote a document of this id, which is gone.
    pub fn has_lost(&self, id: &str) -> bool {
        self.present.as_ref().is_some_and(|ids| !ids.contains(&hash(id))) && self.ledger.knows(id)
    }

    /// The start of the last good run, ours or the Java river's.
    pub async fn last_time(&self) -> Result<Option<Timestamp>, RiverError> {
        match &self.job.river.status_index {
            Some(index) if self.ledger.time.is_none() && !self.found.is_empty() => {
                let status = self
                    .server
                    .get(&[index, "_doc", &self.job.name], "")
                    .await?
                    .unwrap_or_default();
                // Ours was about another index, or another file of this name.
                let seconds = status["_source"]["updated_at"]
                    .as_i64()
                    .filter(|_| status["_source"]["by"].is_null());
                Ok(seconds.and_then(|own| Timestamp::from_second(own).ok()))
            }
            // With other options, what has not changed may belong in the index now, or look different.
            _ => Ok(self.ledger.time.filter(|_| {
                self.ledger.settings.is_none() || self.ledger.settings == self.job.river.settings
            })),
        }
    }

    /// Whether the name is an alias of an index that this river made, and no one else has added to.
    async fn is_alone(&self, found: &[Found]) -> Result<bool, RiverError> {
        let index = &self.job.river.index;
        let mut is_alone = matches!(found, [only] if only.maker.as_ref() == Some(&self.job.identity) && only.aliases == [index.as_str()]);
        if is_alone {
            (self.job.progress)(&format!("checking who wrote {index}"));
            self.server.scan(index, &[], |hit| is_alone &= self.ledger.owns(&hit)).await?;
        }
        Ok(is_alone)
    }

    fn tally(&self, report: &mut Report, ledger: &mut Ledger, id: String, fate: Fate) {
        match fate {
            Fate::Written(sequence) => {
                report.written += 1;
                sequence.into_iter().for_each(|own| ledger.note(&id, own));
                if report.written.is_multiple_of(1000) {
                    (self.job.progress)(&format!("{} documents sent", report.written));
                }
            }
            Fate::Deleted => report.deleted += 1,
            Fate::Left => {}
            Fate::Refused(why) => report.fail(format!("{id}: {why}")),
        }
    }

    /// Sends the documents to `index`, and gives the keys of their ids.
    async fn write(
        &self,
        crop: &Crop,
        index: &str,
        ledger: &mut Ledger,
        report: &mut Report,
    ) -> Result<HashSet<Key>, RiverError> {
        let (harvest, fields, index) =
            (crop.harvest.clone(), ledger.fields.clone(), index.to_owned());
        let (mut batcher, is_update) =
            (Batcher::new(self.job.river.bulk_size), self.job.river.is_update);
        let (sender, mut batches) = tokio::sync::mpsc::channel(4);
        let building = tokio::task::spawn_blocking(move || {
            let mut ids = HashSet::default();
            let send = |batch: Option<_>| {
                if batch.is_none_or(|own| sender.blocking_send(own).is_ok()) {
                    ControlFlow::Continue(())
                } else {
                    ControlFlow::Break(())
                }
            };
            each_item(&harvest, &fields, &index, is_update, |item| {
                ids.insert(key(&item.id));
                send(batcher.push(item))
            })?;
            let _ = send(batcher.rest());
            std::io::Result::Ok(ids)
        });
        let batches = stream::poll_fn(move |context| batches.poll_recv(context));
        self.server.bulk(batches, |id, fate| self.tally(report, ledger, id, fate)).await?;
        Ok(building.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))?)
    }

    fn refuse_emptying(&self, had_some: bool) -> Result<(), RiverError> {
        match had_some && !self.job.forces {
            true => Err(RiverError::Delivery(format!(
                "the source has nothing, so the documents in {} are left; --force deletes them",
                self.job.river.index
            ))),
            false => Ok(()),
        }
    }

    /// Deletes the river's own documents that are not among `current`.
    async fn prune(
        &self,
        current: &HashSet<Key>,
        ledger: &mut Ledger,
        report: &mut Report,
    ) -> Result<(), RiverError> {
        let (river, mut present, mut stale) = (&self.job.river, HashSet::default(), Vec::new());
        let fields = Vec::from_iter(river.cluster.as_ref().map(|_| "cluster_id"));
        self.server
            .scan(&river.index, &fields, |hit| {
                present.insert(hash(&hit.id));
                report.foreign += u64::from(!ledger.owns(&hit));
                let is_elsewhere = hit.source["cluster_id"]
                    .as_str()
                    .is_some_and(|own| Some(own) != river.cluster.as_deref());
                if ledger.owns(&hit) && !current.contains(&key(&hit.id)) && !is_elsewhere {
                    stale.push(Item::delete(&hit.index, hit.id, [hit.sequence, hit.term]));
                }
            })
            .await?;
        // A sync has to know what it has lost, in case that qualifies again.
        if river.watch.is_none() {
            ledger.keep_only(&present);
        }
        self.refuse_emptying(current.is_empty() && !stale.is_empty())?;
        let batches = stream::iter(stale.chunks(river.bulk_size.min(5000)).map(<[Item]>::to_vec));
        Ok(self.server.bulk(batches, |id, fate| self.tally(report, ledger, id, fate)).await?)
    }

    /// Saves what is about to be written, so that it is known for the river's even after a crash.
    async fn announce(&self, crop: &Crop, ledger: &mut Ledger) -> Result<(), RiverError> {
        let mut documents = HashMap::default();
        each_item(&crop.harvest, &ledger.fields, "", false, |item| {
            documents.insert(hash(&item.id), hash(item.document()));
            ControlFlow::Continue(())
        })?;
        ledger.intend(documents);
        if ledger.was_interrupted() {
            self.shelf.write(&uuids(&self.found), ledger).await
        } else {
            Ok(())
        }
    }

    async fn replace(
        &self,
        crop: &Crop,
        ledger: &mut Ledger,
        report: &mut Report,
    ) -> Result<(), RiverError> {
        let river = &self.job.river;
        let interrupted = ledger.intend(HashMap::default());
        self.announce(crop, ledger).await?;
        let sent = self.write(crop, &river.index, ledger, report).await?;
        // The server may have been at work on an interrupted run's last batches when this one began.
        ledger.intend(interrupted);
        if ledger.was_interrupted() {
            self.server.scan(&river.index, &["*"], |hit| ledger.recover(&hit)).await?;
        }
        ledger.intend(HashMap::default());
        match if river.watch.is_some() { crop.qualifying.as_ref() } else { Some(&sent) } {
            Some(current) if !ledger.is_empty() => self.prune(current, ledger, report).await,
            _ => Ok(()),
        }
    }

    async fn update(
        &self,
        crop: &Crop,
        fields: Fields,
        report: &mut Report,
    ) -> Result<(), RiverError> {
        let (shelf, uuid) = (self.shelf.of_updates(), uuids(&self.found));
        let mut updates = shelf.read(&uuid).await?;
        updates.fields = fields;
        let outcome = self.write(crop, &self.job.river.index, &mut updates, report).await;
        outcome.and(shelf.write(&uuid, &updates).await)
    }

    async fn in_place(&mut self, crop: &Crop, report: &mut Report) -> Result<(), RiverError> {
        let (mut ledger, river) = (std::mem::take(&mut self.ledger), &self.job.river);
        ledger.fields.admit(field_names(&crop.harvest));
        let outcome = match river.is_update {
            true => self.update(crop, ledger.fields.clone(), report).await,
            false => self.replace(crop, &mut ledger, report).await,
        };
        if outcome.is_ok() && report.is_whole() {
            (ledger.time, ledger.settings) = (Some(crop.started), river.settings.clone());
        }
        outcome.and(self.shelf.write(&uuids(&self.found), &ledger).await)?;
        Ok(self.server.refresh(&river.index).await?)
    }

    async fn afresh(
        &self,
        crop: &Crop,
        (name, uuid): &(String, String),
        report: &mut Report,
    ) -> Result<(), RiverError> {
        let (alias, mut ledger) = (&self.job.river.index, Ledger::default());
        ledger.fields.admit(field_names(&crop.harvest));
        let sent = self.write(crop, name, &mut ledger, report).await?;
        self.refuse_emptying(sent.is_empty() && !self.ledger.is_empty())?;
        let kept = |why: String| Err(RiverError::Delivery(format!("{why}; {alias} is as it was")));
        if report.failed > 0 && !self.found.is_empty() && !self.job.forces {
            return kept(
                "--force puts the new index in place without the documents that were refused"
                    .into(),
            );
        } else if let Some(count) =
            self.server.finish(name).await?.filter(|&count| count != report.written)
        {
            return kept(format!(
                "{} documents were written, and the new index has {count}",
                report.written
            ));
        }
        (ledger.time, ledger.settings) =
            (report.is_whole().then_some(crop.started), self.job.river.settings.clone());
        self.shelf.write(uuid, &ledger).await?;
        let now = self.server.find(alias).await?;
        if uuids(&now) != uuids(&self.found) || !now.is_empty() && !self.is_alone(&now).await? {
            return kept(
                "something else has written to the index meanwhile, so run this again".into(),
            );
        }
        self.server.swap(alias, name, now.first().map(|own| own.name.as_str())).await?;
        self.shelf.keep_only(uuid).await;
        Ok(())
    }

    pub async fn deliver(mut self, crop: &Crop, report: &mut Report) -> Result<(), RiverError> {
        let (river, server) = (&self.job.river, self.server);
        let may_swap = river.watch.is_none() && !river.is_update;
        if self.found.is_empty() || may_swap && self.is_alone(&self.found).await? {
            let fresh = server
                .begin(
                    &river.index,
                    &self.job.identity,
                    river.shape.max_suggestion,
                    self.found.first(),
                )
                .await?;
            if let Err(error) = self.afresh(crop, &fresh, report).await {
                // The swap may have been made, though its answer was lost.
                if server
                    .find(&fresh.0)
                    .await
                    .is_ok_and(|own| own.iter().all(|own| own.aliases.is_empty()))
                {
                    let _ = server.remove(&fresh.0).await;
                    report.written = 0;
                }
                return Err(error);
            }
            report.is_fresh = true;
        } else {
            self.in_place(crop, report).await?;
        }
        if let Some(index) = river.status_index.as_ref().filter(|_| report.is_whole()) {
            let status = json!({"name": self.job.name, "updated_at": crop.started.as_second(), "by": "quadrat"});
            server.call(Method::PUT, &[index, "_doc", &self.job.name], "", status).await?;
        }
        Ok(())
    }
}
