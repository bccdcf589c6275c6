//! The store on disk, which `quadrat load` writes: a folder of immutable files of sorted quads, the
//! *segments*, and a JSON *manifest* that lists them. A [`Writer`] changes the store, and a
//! [`Snapshot`] reads it.
//!
//! A load writes new segments, and then one change of the manifest puts them in place of the old
//! ones. So a crash leaves either the old graph or the new one, and readers never wait. Single
//! quads are added and removed by further segments: of the segments that have a quad, the latest
//! decides. Segments are merged as they pile up.

mod changes;
mod checksums;
mod id;
mod manifest;
mod merge;
mod merge_plan;
mod open_segment;
mod renumbering;
mod segment;
mod segment_builder;
mod segment_writer;
mod snapshot;
mod staging;
#[cfg(test)]
mod tests;
mod writer;

pub use changes::Change;
pub use checksums::catch_damage;
pub use id::DiskId;
pub use manifest::{Load, Manifest, Origin, is_store, manifest_path};
pub use snapshot::Snapshot;
pub use staging::Staging;
pub use writer::Writer;
