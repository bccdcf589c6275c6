//! The lines of the bulk API, made on all cores.

use super::document::{Builder, Document};
use super::fields::Fields;
use super::harvest::Harvest;
use crate::system::cores;
use itertools::Itertools;
use serde_json::json;
use std::io::{self, Write};
use std::ops::ControlFlow;

/// One action on one document.
#[derive(Clone)]
pub(super) struct Item {
    pub id: String,
    /// Each ends with a line break.
    pub lines: Vec<u8>,
}

impl Item {
    /// Its second line, without the line break.
    pub fn document(&self) -> &[u8] {
        self.lines.split(|&byte| byte == b'\n').nth(1).unwrap_or_default()
    }

    /// It does nothing if the document has been written again since it had this `version`.
    pub fn delete(index: &str, id: String, [sequence, term]: [u64; 2]) -> Self {
        let action = json!({"delete": {"_index": index, "_id": id, "if_seq_no": sequence, "if_primary_term": term}});
        Self { lines: format!("{action}\n").into(), id }
    }

    pub fn put(
        index: &str,
        id: &str,
        document: &impl serde::Serialize,
        is_update: bool,
    ) -> io::Result<Self> {
        let mut lines = Vec::with_capacity(1024);
        write!(lines, r#"{{"{}":{{"_index":"#, if is_update { "update" } else { "index" })?;
        serde_json::to_writer(&mut lines, index)?;
        lines.extend(br#","_id":"#);
        serde_json::to_writer(&mut lines, id)?;
        lines.extend(if is_update { &b"}}\n{\"doc\":"[..] } else { b"}}\n" });
        serde_json::to_writer(&mut lines, document)?;
        lines.extend(if is_update { &b"}\n"[..] } else { b"\n" });
        Ok(Self { id: id.into(), lines })
    }
}

/// Hands over an item for each document, always in the same order, for as long as `take` goes on.
pub(super) fn each_item(
    harvest: &Harvest,
    fields: &Fields,
    index: &str,
    is_update: bool,
    mut take: impl FnMut(Item) -> ControlFlow<()>,
) -> io::Result<()> {
    let builder = &Builder::new(harvest, fields);
    // With pages' texts or embedding, a load's documents may be far larger than the load.
    if harvest.shape.text_from.is_some() || harvest.shape.embed.is_some() {
        let mut is_wanted = true;
        for load in harvest.spool.loads() {
            builder.each(&load?, |id, document| {
                is_wanted =
                    is_wanted && take(Item::put(index, id, document, is_update)?).is_continue();
                Ok(())
            })?;
        }
        return Ok(());
    }
    let items = |load: io::Result<Vec<u8>>| {
        let mut items = Vec::new();
        let add = |id: &str, document: &Document<'_>| {
            Item::put(index, id, document, is_update).map(|own| items.push(own))
        };
        builder.each(&load?, add).map(|()| items)
    };
    for loads in &harvest.spool.loads().chunks(cores().min(8)) {
        let built = std::thread::scope(|scope| {
            let threads = loads.map(|load| scope.spawn(move || items(load))).collect_vec();
            threads
                .into_iter()
                .map(|own| own.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
                .collect::<io::Result<Vec<_>>>()
        })?;
        if built.into_iter().flatten().try_for_each(&mut take).is_break() {
            break;
        }
    }
    Ok(())
}
