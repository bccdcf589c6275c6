//! A river from a file: printed, and sent to OpenSearch beside a script that does the same.

use crate::files::write_triples;
use crate::measure::cost;
use crate::support::Project;
use crate::support::real::opensearch;
use serde_json::json;
use std::process::Command;

/// `write_triples` gives each subject so many.
const TRIPLES: usize = 10;

fn project(subjects: usize) -> Project {
    let project = Project::new();
    write_triples(&project, "data.nt", subjects * TRIPLES);
    // The commonest properties, so that many links are replaced by a label.
    let labels = ["http://example.org/p1", "http://example.org/p2"];
    project.write(
        "r.json",
        json!({"eeaRDF": {"uris": ["data.nt"], "uriDescription": labels}}).to_string(),
    );
    project
}

pub fn run(subjects: usize) {
    let mut tenth = None;
    for count in [subjects, 10 * subjects] {
        let own = cost(&project(count).command("river r.json --print"), &[0]);
        let ratios = format!("{:.0} documents/s; {}", count as f64 / own.wall, own.growth(tenth));
        tenth = Some(own.print(&format!("`river --print`, {count} subjects"), &ratios));
    }
    if std::env::var_os("QUADRAT_TEST_OPENSEARCH").is_none() {
        return;
    }
    let project = project(subjects);
    let (_server, url) = opensearch(&project);
    let send = || cost(&project.command(&format!("river r.json --to {url}")), &[0]);
    // The first run warms the server's compiler.
    send();
    let mut script = Command::new("python3");
    script.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/engine/benches/river_peer.py"),
        "data.nt",
        &url,
    ]);
    let peer =
        cost(script.current_dir(project.path("")), &[0]).print("rdflib and opensearch-py", "");
    project.write(
        "r.json",
        project.read("r.json").replace("}}", r#"}, "index": {"index": "timed"}}"#),
    );
    let own = send();
    own.print(
        &format!("`river --to`, {subjects} subjects"),
        &format!("{:.1}x as fast", peer.wall / own.wall),
    );
}
