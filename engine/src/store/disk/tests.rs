//! Compares the store on disk with a plain model, through random loads, drops and single changes.

use super::manifest::{SEGMENTS_FOLDER, SegmentEntry};
use super::{Load, Manifest, Snapshot, Staging, Writer, manifest_path};
use crate::store::Dataset;
use crate::system::Scratch;
use itertools::Itertools;
use oxigraph::model::{NamedNode, Term};
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

/// Subject, predicate, object and graph, by number.
type Quad = [u32; 4];

fn name(number: u32) -> String {
    format!("urn:{number}")
}

fn term(number: u32) -> Term {
    NamedNode::new_unchecked(name(number)).into()
}

/// Stages `quads`, in segments of at most five.
fn stage(writer: &Writer, quads: &[Quad]) -> Staging {
    let mut staging = writer.stage();
    for segment in quads.chunks(5) {
        for quad in segment {
            staging.push(quad.map(term).each_ref().map(Term::as_ref)).unwrap();
        }
        staging.flush().unwrap();
    }
    staging
}

fn load(writer: &mut Writer, graph: u32, quads: &[Quad], replaces: bool) {
    let segments = stage(writer, quads).finish().unwrap();
    writer.add_load(&name(graph), Load { segments, ..Load::default() }, replaces);
}

/// The sorted matches of `pattern`, with any duplicates.
fn scan(store: &impl Dataset, pattern: [Option<u32>; 4]) -> Vec<Quad> {
    let ids = pattern.map(|number| number.map(|number| store.id(&term(number))));
    if ids.contains(&Some(None)) {
        return Vec::new();
    }
    let number = |id| store.term(id).to_string().trim_matches(['<', '>'])[4..].parse().unwrap();
    store.scan(ids.map(Option::flatten)).map(|quad| quad.map(number)).sorted().collect()
}

fn file_count(folder: &Path) -> usize {
    folder.join(SEGMENTS_FOLDER).read_dir().unwrap().count()
}

/// What the store should hold.
#[derive(Default)]
struct Model {
    /// The quads of each load, by the graph that it went into.
    loads: BTreeMap<u32, Vec<BTreeSet<Quad>>>,
    /// The quads that single changes added.
    added: BTreeSet<Quad>,
    /// The quads that single changes deleted, and that nothing has added since.
    deleted: BTreeSet<Quad>,
}

impl Model {
    fn clear(&mut self, graph: u32) {
        let sets = self.loads.values_mut().flatten().chain([&mut self.added, &mut self.deleted]);
        sets.for_each(|quads| quads.retain(|quad| quad[3] != graph));
        self.loads.retain(|&key, loads| key != graph || loads.iter().any(|load| !load.is_empty()));
    }

    fn quads(&self) -> BTreeSet<Quad> {
        let all = self.loads.values().flatten().flatten().chain(&self.added);
        all.filter(|quad| !self.deleted.contains(*quad)).copied().collect()
    }
}

#[test]
fn merged_segments_hold_what_was_loaded() {
    /// Any load may have quads in this graph. Single changes go to the graphs below 5.
    const SHARED_GRAPH: u32 = 99;
    for seed in 0..4 {
        let mut random = fastrand::Rng::with_seed(seed);
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let mut writer = Writer::open(folder).unwrap();
        let mut model = Model::default();
        let mut has_shared_a_file = false;
        for _ in 0..250 {
            let graph = random.u32(..25);
            let quads = (0..random.usize(1..12)).map(|_| {
                let graph = if random.u8(..4) == 0 { SHARED_GRAPH } else { graph };
                [random.u32(..3), random.u32(..2), random.u32(..3), graph]
            });
            let mut quads = quads.collect_vec();
            match random.u8(..20) {
                0 => {
                    let graph = if random.bool() { graph } else { SHARED_GRAPH };
                    writer.clear_graph(&name(graph));
                    model.clear(graph);
                }
                1..8 if graph < 5 && seed % 2 == 1 => {
                    quads = quads.into_iter().filter(|quad| quad[3] == graph).unique().collect();
                    let (added, deleted) = quads.split_at(quads.len() / 2);
                    writer.apply_change(stage(&writer, added), stage(&writer, deleted)).unwrap();
                    writer.compact().unwrap();
                    model.added.extend(added);
                    model.deleted.retain(|quad| !added.contains(quad));
                    model.deleted.extend(deleted);
                }
                choice => {
                    let replaces = choice % 2 == 0;
                    load(&mut writer, graph, &quads, replaces);
                    if replaces {
                        model.loads.remove(&graph);
                        model.clear(graph);
                    }
                    model.deleted.retain(|quad| !quads.contains(quad));
                    model.loads.entry(graph).or_default().push(quads.into_iter().collect());
                }
            }
            if random.u8(..10) > 0 {
                continue;
            }
            writer.commit().unwrap();
            drop(writer);
            writer = Writer::open(folder).unwrap();
            let store = Snapshot::open(folder).unwrap();
            let working = store.to_working_store(&Scratch::new(folder)).unwrap();
            let expected = model.quads();
            assert_eq!(store.stream(None).count(), expected.len(), "seed {seed}");
            for bound in 0..16 {
                let example = [1, 1, 1, if random.bool() { graph } else { SHARED_GRAPH }];
                let pattern: [_; 4] =
                    std::array::from_fn(|at| (bound >> at & 1 == 1).then_some(example[at]));
                let matches =
                    |quad: &&Quad| (0..4).all(|at| pattern[at].is_none_or(|n| n == quad[at]));
                let expected = expected.iter().filter(matches).copied().collect_vec();
                assert_eq!(scan(&store, pattern), expected, "seed {seed}, {pattern:?}");
                assert_eq!(scan(&working, pattern), expected, "seed {seed}, {pattern:?}");
            }
            for (&graph, loads) in &model.loads {
                let stored = writer.loads(&name(graph)).iter().map(|load| {
                    BTreeSet::from_iter(scan(&writer.snapshot(&load.segments).unwrap(), [None; 4]))
                });
                assert_eq!(stored.collect_vec(), *loads, "seed {seed}");
            }
            has_shared_a_file |= writer.manifest().segments().any(|entry| entry.part.is_some());
            assert!(seed % 2 == 1 || file_count(folder) <= 16);
        }
        assert!(has_shared_a_file, "seed {seed}");
    }
}

/// A store with one quad in each of 600 graphs.
fn large_store(folder: &Path) -> Writer {
    let mut writer = Writer::open(folder).unwrap();
    (0..600).for_each(|graph| load(&mut writer, graph, &[[0, 0, graph, graph]], true));
    writer.commit().unwrap();
    writer
}

#[test]
fn a_commit_to_a_large_store_appends_a_line_and_half_a_line_is_no_commit() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, path) = (folder.path(), manifest_path(folder.path()));
    let graphs = || Snapshot::open(folder).unwrap().graphs().count();
    let mut writer = large_store(folder);
    let before = fs::read(&path).unwrap();
    writer.clear_graph(&name(7));
    writer.commit().unwrap();
    drop(writer);
    let after = fs::read(&path).unwrap();
    assert!(after.starts_with(&before) && after.len() < before.len() + 200);
    assert_eq!(graphs(), 599);

    for cut in [1, 20] {
        fs::write(&path, &after[..after.len() - cut]).unwrap();
        assert_eq!(graphs(), 600);
        let mut writer = Writer::open(folder).unwrap();
        load(&mut writer, 600, &[[0, 0, 0, 600]], true);
        writer.commit().unwrap();
        assert_eq!(graphs(), 601);
    }
    fs::write(&path, [&after[..after.len() - 20], b"\n"].concat()).unwrap();
    assert!(Manifest::read(folder).unwrap_err().to_string().contains("damaged"));
}

#[test]
fn a_file_of_mostly_dead_quads_is_written_again() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = large_store(folder.path());
    (1..600).for_each(|graph| writer.clear_graph(&name(graph)));
    writer.commit().unwrap();
    let store = Snapshot::open(folder.path()).unwrap();
    assert_eq!(scan(&store, [None; 4]), [[0; 4]]);
    assert_eq!(store.id(&term(599)), None);
    let is_alone = |entry: &SegmentEntry| entry.part.is_some_and(|part| part.file_quads == 1);
    assert!(writer.manifest().segments().all(is_alone));
    assert_eq!(file_count(folder.path()), 1);
}

#[test]
fn a_copy_of_hard_links_stays_as_it_was() {
    let [folder, copy] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let mut writer = large_store(folder.path());
    fs::create_dir(copy.path().join(SEGMENTS_FOLDER)).unwrap();
    let files =
        writer.manifest().segments().map(|entry| format!("{SEGMENTS_FOLDER}/{}", entry.file));
    for file in files.unique().chain(["store.json".into()]) {
        fs::hard_link(folder.path().join(&file), copy.path().join(&file)).unwrap();
    }
    load(&mut writer, 600, &[[0, 0, 0, 600]], true);
    writer.commit().unwrap();
    let count = |folder: &Path| Snapshot::open(folder).unwrap().stream(None).count();
    assert_eq!([count(folder.path()), count(copy.path())], [601, 600]);
}

#[test]
fn a_dropped_graph_that_was_most_of_a_load_leaves_the_disk() {
    let folder = tempfile::tempdir().unwrap();
    let mut writer = Writer::open(folder.path()).unwrap();
    load(&mut writer, 0, &[[0; 4], [0, 0, 2, 1], [0, 0, 3, 1]], true);
    writer.clear_graph(&name(1));
    writer.commit().unwrap();
    let store = Snapshot::open(folder.path()).unwrap();
    assert_eq!((scan(&store, [None; 4]), store.id(&term(3))), (vec![[0; 4]], None));
}
