//! Harvests RDF into a search engine, one document for each subject.

mod bulk;
mod changes;
mod config;
mod context;
mod deliver;
mod document;
mod error;
mod fields;
mod gather;
mod harvest;
mod indexes;
mod keys;
mod ledger;
mod lines;
mod origin;
mod server;
mod shape;
mod spool;
mod texts;

pub use config::River;
pub use error::RiverError;
pub use server::Server;

use crate::graphs::Progress;
use crate::source::Sources;
use crate::system::{lock, slug};
use changes::Time;
use deliver::Delivery;
use fields::Fields;
use foldhash::HashSet;
use gather::Gatherer;
use harvest::{Harvest, Key, key};
use itertools::Itertools;
use jiff::Timestamp;
use std::io::Write;
use std::ops::ControlFlow;
use std::sync::Arc;

/// The failures that a report spells out.
const SHOWN: usize = 10;

/// One run of a river.
pub struct Job {
    pub river: River,
    /// Tells it from other rivers, on any machine.
    pub identity: String,
    /// What people call it.
    pub name: String,
    /// Go on though the source is empty or documents are refused.
    pub forces: bool,
    /// Take every document in the index for the river's own.
    pub adopts: bool,
    pub sources: Arc<Sources>,
    pub progress: Progress,
}

#[derive(Debug, Default)]
pub struct Report {
    pub written: u64,
    pub deleted: u64,
    /// Documents in the index that are not the river's, if they were counted.
    pub foreign: u64,
    /// They went to a new index.
    pub is_fresh: bool,
    /// Documents that could not be made or were refused, and the reasons for the first few.
    pub failed: u64,
    pub failures: Vec<String>,
    /// A page's text is missing that may be there another time.
    lacks_text: bool,
}

/// What a run has to deliver.
struct Crop {
    harvest: Arc<Harvest>,
    started: Timestamp,
    /// For a sync that deletes, the keys of all ids that belong in the index.
    qualifying: Option<HashSet<Key>>,
}

impl Report {
    fn fail(&mut self, why: String) {
        self.failed += 1;
        match self.failures.len() < SHOWN {
            true => self.failures.push(why),
            false => tracing::info!("{why}"),
        }
    }

    fn is_whole(&self) -> bool {
        self.failed == 0 && !self.lacks_text
    }
}

impl Job {
    async fn gather(
        &self,
        last_time: Option<Timestamp>,
        has_lost: impl Fn(&str) -> bool,
        report: &mut Report,
    ) -> Result<Crop, RiverError> {
        // Sources often leave out the fraction of a second.
        let started = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let (river, mut qualifying) = (&self.river, None);
        let (gatherer, mut harvest) = (
            Gatherer::open(river, &self.sources, self.progress).await?,
            Harvest::new(river.shape.clone())?,
        );
        if let Some(watch) = &river.watch {
            (self.progress)("asking what has changed");
            let mut resources = Vec::new();
            for origin in &gatherer.origins {
                resources.extend(
                    watch.resources(origin, watch.start.or(last_time.map(Time::of_run))).await?,
                );
            }
            if resources.is_empty()
                && (watch.deletes || watch.start.is_none() && last_time.is_none())
            {
                tracing::warn!("no resource has a syncTimeProp and meets the conditions");
            }
            qualifying = watch.deletes.then(|| {
                resources.iter().map(|own| key(&river.shape.id(own.0.as_str()))).collect()
            });
            let changed = resources
                .into_iter()
                .filter(|own| own.1 || has_lost(&river.shape.id(own.0.as_str())))
                .map(|own| own.0)
                .sorted()
                .dedup()
                .collect_vec();
            gatherer
                .resources(&mut harvest, &changed, watch.is_by_graph())
                .await?
                .into_iter()
                .for_each(|why| report.fail(why));
        } else {
            harvest = gatherer.everything(harvest).await?;
        }
        report.lacks_text = gatherer.complete(&mut harvest).await?;
        if harvest.blank > 0 {
            tracing::warn!("skipped {} triple(s) with a blank node", harvest.blank);
        }
        if harvest.ill_formed > 0 {
            report.fail(format!(
                "{} row(s) have a literal for a subject or a predicate",
                harvest.ill_formed
            ));
        }
        Ok(Crop { harvest: harvest.into(), started, qualifying })
    }

    /// Writes the bulk API's lines. A sync knows no earlier run then, and deletes nothing.
    pub async fn print(&self, mut out: impl Write, report: &mut Report) -> Result<(), RiverError> {
        let (crop, mut fields, mut outcome) =
            (self.gather(None, |_| false, report).await?, Fields::default(), Ok(()));
        fields.admit(document::field_names(&crop.harvest));
        lines::each_item(
            &crop.harvest,
            &fields,
            &self.river.index,
            self.river.is_update,
            |item| {
                report.written += 1;
                outcome = out.write_all(&item.lines);
                if outcome.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            },
        )?;
        match outcome.and_then(|()| out.flush()) {
            Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
            _ => Ok(()),
        }
    }

    pub async fn send(&self, server: &Server, report: &mut Report) -> Result<(), RiverError> {
        // A second run would clear away the first one's index, which is not yet in place.
        let place = format!("{} {} {}", server.url, self.river.index, self.identity);
        let lock =
            lock(&std::env::temp_dir().join(format!(".quadrat-{}.lock", slug("river", &place))));
        if matches!(lock, Ok(None)) {
            return Err(RiverError::State("another run of this river is under way".into()));
        }
        let delivery = Delivery::open(self, server).await?;
        let crop =
            self.gather(delivery.last_time().await?, |id| delivery.has_lost(id), report).await?;
        delivery.deliver(&crop, report).await
    }
}
