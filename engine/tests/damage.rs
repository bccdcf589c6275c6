//! Tests that damage to a store's files is never taken for data, and spoils no other graph.

use crate::support::Project;
use itertools::Itertools;
use std::fs;
use std::path::{Path, PathBuf};

const LOAD_A: &str = "load a.nt --graph urn:a --no-provenance";
const READ_A: &str = "query --format csv -q SELECT*{GRAPH<urn:a>{?s?p?o}}";

/// A store with two graphs, and the file of the graph `urn:a`, which has several blocks.
fn store_of_two_graphs() -> (Project, PathBuf) {
    let project = Project::new();
    let triple = |n| format!("<urn:s{n}> <urn:p{}> \"value {n}\" .\n", n % 3);
    project.write("a.nt", (0..600).map(triple).join("")).quadrat(LOAD_A).succeeded();
    let segment = project
        .path("output/store/segments")
        .read_dir()
        .unwrap()
        .exactly_one()
        .unwrap()
        .unwrap()
        .path();
    project.write("b.nt", triple(1)).quadrat("load b.nt --graph urn:b --no-provenance").succeeded();
    (project, segment)
}

fn assert_other_graph_is_readable(project: &Project) {
    project.quadrat("dump --graph urn:b").assert_exit(0, &["value 1"]);
    project
        .quadrat("query -q SELECT*{GRAPH<urn:b>{?s<urn:p1>?o;?p?v}}")
        .assert_exit(0, &["value 1"]);
}

#[test]
fn a_flipped_bit_gives_the_right_answer_or_an_error_and_loading_again_repairs_it() {
    let (project, segment) = store_of_two_graphs();
    let intact = fs::read(&segment).unwrap();
    let commands =
        ["dump", READ_A, "query -q SELECT*{?s<urn:p1>?o}", "query -q SELECT*{<urn:s7>?p?o}"];
    let expected = commands.map(|command| project.quadrat(command).succeeded().stdout);
    let mut random = fastrand::Rng::with_seed(1);
    let mut errors = 0;
    for position in (14..intact.len()).step_by(intact.len() / 12).chain([intact.len() - 1]) {
        let mut damaged = intact.clone();
        damaged[position] ^= 1 << random.u8(..8);
        fs::write(&segment, damaged).unwrap();
        for (command, expected) in commands.iter().zip(&expected) {
            let run = project.quadrat(command);
            if run.status != 0 || run.stdout != *expected {
                run.assert_exit(1, &["urn:a", "damaged", "load or mirror"]);
                errors += 1;
            }
        }
        assert_other_graph_is_readable(&project);
    }
    assert!(errors > 20, "{errors}");
    project.quadrat(LOAD_A).assert_exit(0, &["loaded 600"]);
    assert_eq!(project.quadrat(READ_A).succeeded().stdout, expected[1]);
    project.quadrat(LOAD_A).assert_exit(0, &["unchanged"]);
}

#[test]
fn a_truncated_or_missing_file_spoils_only_its_graph() {
    for length in [Some(1000), Some(0), None] {
        let (project, segment) = store_of_two_graphs();
        match length {
            Some(length) => {
                fs::File::options().write(true).open(&segment).unwrap().set_len(length).unwrap()
            }
            None => fs::remove_file(&segment).unwrap(),
        }
        for command in [READ_A, "dump --graph urn:a", "dump -o out.nq"] {
            project.quadrat(command).assert_exit(1, &["urn:a", "damaged"]);
        }
        assert!(!project.path("out.nq").exists());
        assert_other_graph_is_readable(&project);
        let run = project.quadrat("run --endpoint output/store --endpoint b.nt").succeeded();
        assert_eq!(run.summary["endpoints"][0]["verdict"], "unreachable");
        assert_eq!(run.summary["endpoints"][1]["verdict"], "complete");
        match length {
            Some(0) => project.quadrat("drop urn:a").succeeded(),
            _ => project.quadrat(LOAD_A).succeeded(),
        };
        project.quadrat("dump").succeeded();
    }
}

#[test]
fn damage_to_a_file_that_graphs_share_is_never_taken_for_data_and_loading_again_repairs_it() {
    let project = Project::new();
    for graph in 0..40 {
        let triples = (0..50).map(|n| format!("<urn:s{graph}> <urn:p> \"{graph} {n}\" .\n"));
        project.write(&format!("data/{graph}.nt"), triples.collect::<String>());
    }
    let load = "load data --no-provenance";
    project.quadrat(load).succeeded();
    let dump = || project.quadrat("dump --format nquads");
    let lines = |text: String| text.lines().map(String::from).sorted().collect_vec();
    let expected = lines(dump().succeeded().stdout);
    for percent in [5, 25] {
        let files = project.path("output/store/segments").read_dir().unwrap();
        let files = files.map(|file| file.unwrap().path()).collect_vec();
        assert!(files.len() <= 16, "{}", files.len());
        let largest = files.iter().max_by_key(|file| file.metadata().unwrap().len()).unwrap();
        let mut bytes = fs::read(largest).unwrap();
        let position = bytes.len() * percent / 100;
        bytes[position] ^= 1;
        fs::write(largest, bytes).unwrap();
        dump().assert_exit(1, &["data/", "damaged", "load or mirror"]);
        project.quadrat(load).assert_exit(0, &["loaded 50"]);
        assert_eq!(lines(dump().succeeded().stdout), expected);
    }
}

#[test]
fn a_damaged_file_without_checksums_is_not_merged_with_others() {
    let old_store = Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/engine/tests/stores/1"));
    let old_files = old_store.join("segments").read_dir().unwrap();
    let old_files = old_files.map(|file| file.unwrap().file_name()).collect_vec();
    // The last byte is in a key, and the other one in a hash.
    for position in [None, Some(60)] {
        let project = Project::new();
        let copy = |name: &Path| {
            let mut bytes = fs::read(old_store.join(name)).unwrap();
            if name.ends_with(&old_files[0]) {
                let position = position.unwrap_or(bytes.len() - 1);
                bytes[position] ^= 0x40;
            }
            project.write(&format!("output/store/{}", name.display()), bytes);
        };
        copy("store.json".as_ref());
        old_files.iter().for_each(|name| copy(&Path::new("segments").join(name)));
        for graph in 0..20 {
            project.write(&format!("data/{graph}.nt"), "<urn:s> <urn:new> <urn:o> .");
        }
        project.quadrat("load data").succeeded();
        let is_left = |name: &&_| project.path("output/store/segments").join(name).exists();
        assert_eq!(old_files.iter().filter(is_left).collect_vec(), [&old_files[0]]);
    }
}

#[test]
fn a_heavy_query_on_an_intact_graph_is_not_spoilt_by_another() {
    let (project, segment) = store_of_two_graphs();
    project.write("c.nt", (0..25_000).map(|n| format!("<urn:s{n}> <urn:p> \"v\" .\n")).join(""));
    project.quadrat("load c.nt --graph urn:c").succeeded();
    project.write("q.rq", "SELECT (COUNT(DISTINCT ?s) AS ?n) { GRAPH <urn:c> { ?s <urn:p> ?o } }");
    let mut bytes = fs::read(&segment).unwrap();
    let in_keys = bytes.len() * 4 / 5;
    bytes[in_keys] ^= 1;
    fs::write(&segment, bytes).unwrap();
    project.quadrat("query --query-file q.rq --format csv").assert_exit(0, &["25000"]);
}
