//! The steps of `quadrat river`: harvests the RDF that a river file names, and then prints the
//! documents or sends them to a search server. A *sync* harvests only the resources that have
//! changed.

use super::bulk_items::for_each_item;
use super::deliver::Delivery;
use super::document::possible_fields;
use super::error::RiverError;
use super::field_names::FieldNames;
use super::harvested::{HarvestResult, HarvestedData};
use super::harvester::Harvester;
use super::iri_hash::iri_hash;
use super::job::{RiverJob, RiverReport};
use super::server::SearchServer;
use super::sync::{SyncCandidate, SyncTime};
use crate::system::{slug, try_lock_file};
use itertools::Itertools;
use jiff::Timestamp;
use std::io::Write;
use std::ops::ControlFlow;

impl RiverJob {
    /// Reads all that the documents are built from. A sync reads the resources that have changed
    /// since `last_run`, and those whose document id `is_missing` from the index.
    async fn harvest(
        &self,
        last_run: Option<Timestamp>,
        is_missing: impl Fn(&str) -> bool,
        report: &mut RiverReport,
    ) -> Result<HarvestResult, RiverError> {
        // The time is rounded down, because sources often omit the fraction of a second.
        let started = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let river = &self.river;
        let harvester = Harvester::open(river, &self.sources, self.progress).await?;
        let mut data = HarvestedData::new(river.document_options.clone())?;
        let mut qualifying_ids = None;
        if let Some(sync) = &river.sync {
            (self.progress)("asking what has changed");
            let since = sync.start.or(last_run.map(SyncTime::just_before));
            let mut candidates = Vec::new();
            for source in &harvester.query_sources {
                candidates.extend(sync.candidates(source, since).await?);
            }
            if candidates.is_empty() && (sync.deletes || since.is_none()) {
                tracing::warn!("no resource has a syncTimeProp and meets the conditions");
            }
            let id_of = |candidate: &SyncCandidate| {
                river.document_options.document_id(candidate.resource.as_str()).into_owned()
            };
            if sync.deletes {
                qualifying_ids =
                    Some(candidates.iter().map(|candidate| iri_hash(&id_of(candidate))).collect());
            }
            let changed = candidates
                .into_iter()
                .filter(|candidate| candidate.has_changed || is_missing(&id_of(candidate)))
                .map(|candidate| candidate.resource)
                .sorted()
                .dedup()
                .collect_vec();
            for reason in harvester.read_resources(&mut data, &changed, sync.is_by_graph()).await? {
                report.add_failure(reason);
            }
        } else {
            data = harvester.read_all(data).await?;
        }
        report.lacks_page_text = harvester.read_linked_data(&mut data).await?;
        if data.blank_node_triples > 0 {
            tracing::warn!("skipped {} triple(s) with a blank node", data.blank_node_triples);
        }
        if data.ill_formed_triples > 0 {
            report.add_failure(format!(
                "{} row(s) have a literal for a subject or a predicate",
                data.ill_formed_triples
            ));
        }
        Ok(HarvestResult { data: data.into(), started, qualifying_ids })
    }

    /// Writes the lines of the bulk API to `out`, for `--print`. A sync then knows of no earlier
    /// run, and deletes nothing. A closed pipe is not an error.
    pub async fn print(
        &self,
        mut out: impl Write,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        let harvest = self.harvest(None, |_| false, report).await?;
        let mut fields = FieldNames::default();
        fields.add(possible_fields(&harvest.data));
        let mut written = Ok(());
        for_each_item(&harvest.data, &fields, &self.river.index, self.river.is_update, |item| {
            report.written += 1;
            written = out.write_all(&item.lines);
            if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        match written.and_then(|()| out.flush()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }

    /// Brings the river's index on `server` up to date. Fails if the river is already running on
    /// this machine.
    pub async fn send(
        &self,
        server: &SearchServer,
        report: &mut RiverReport,
    ) -> Result<(), RiverError> {
        // A second run would delete the first one's new index, which does not have its alias yet.
        let lock_key = format!("{} {} {}", server.url, self.river.index, self.identity);
        let lock_file = format!(".quadrat-{}.lock", slug("river", &lock_key));
        let lock = try_lock_file(&std::env::temp_dir().join(lock_file));
        if matches!(lock, Ok(None)) {
            return Err(RiverError::State("another run of this river is under way".into()));
        }
        let delivery = Delivery::open(self, server).await?;
        let last_run = delivery.last_run_start().await?;
        let harvest = self.harvest(last_run, |id| delivery.is_missing(id), report).await?;
        delivery.deliver(&harvest, report).await
    }
}
