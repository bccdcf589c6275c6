//! Encodes the documents of `quadrat river` as lines for the bulk API of OpenSearch and
//! Elasticsearch, using several threads.

use super::document::{Document, DocumentBuilder};
use super::field_names::FieldNames;
use super::harvested::HarvestedData;
use super::server::Hit;
use crate::system::cores;
use itertools::Itertools;
use serde_json::json;
use std::io::{self, Write};
use std::ops::ControlFlow;

const MAX_THREADS: usize = 8;

/// One action of the bulk API, on one document.
#[derive(Clone)]
pub(super) struct BulkItem {
    pub id: String,
    /// The action's line and, unless it is a deletion, the document's line. Each ends with a line
    /// break.
    pub lines: Vec<u8>,
}

impl BulkItem {
    /// The document's line, without its line break.
    pub fn document(&self) -> &[u8] {
        self.lines.split(|&byte| byte == b'\n').nth(1).unwrap_or_default()
    }

    /// Deletes the document of `hit`, unless it has been written again since it was found.
    pub fn delete(hit: Hit) -> Self {
        let Hit { index, id, sequence_number, primary_term, .. } = hit;
        let action = json!({"delete": {"_index": index, "_id": id, "if_seq_no": sequence_number, "if_primary_term": primary_term}});
        Self { lines: format!("{action}\n").into(), id }
    }

    /// Creates or replaces the document `id`. If `is_update`, only sets its fields in an existing
    /// document.
    pub fn write(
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

/// Calls `visit` with an item that writes each document of `data` to `index`, always in the same
/// order, until `visit` breaks.
pub(super) fn for_each_item(
    data: &HarvestedData,
    field_names: &FieldNames,
    index: &str,
    is_update: bool,
    mut visit: impl FnMut(BulkItem) -> ControlFlow<()>,
) -> io::Result<()> {
    let builder = &DocumentBuilder::new(data, field_names);
    // With pages' texts or embedding, the documents of a chunk of triples may be far larger than
    // the chunk, so they are built one at a time.
    if data.options.page_property.is_some() || data.options.embed_property.is_some() {
        let mut continues = true;
        for chunk in data.spool.chunks() {
            builder.for_each_document(&chunk?, |id, document| {
                continues = continues
                    && visit(BulkItem::write(index, id, document, is_update)?).is_continue();
                Ok(())
            })?;
        }
        return Ok(());
    }
    let build_items = |chunk: io::Result<Vec<u8>>| {
        let mut items = Vec::new();
        let add = |id: &str, document: &Document<'_>| {
            BulkItem::write(index, id, document, is_update).map(|item| items.push(item))
        };
        builder.for_each_document(&chunk?, add).map(|()| items)
    };
    for chunks in &data.spool.chunks().chunks(cores().min(MAX_THREADS)) {
        let built = std::thread::scope(|scope| {
            let threads = chunks.map(|chunk| scope.spawn(move || build_items(chunk))).collect_vec();
            threads
                .into_iter()
                .map(|thread| {
                    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
                })
                .collect::<io::Result<Vec<_>>>()
        })?;
        if built.into_iter().flatten().try_for_each(&mut visit).is_break() {
            break;
        }
    }
    Ok(())
}
