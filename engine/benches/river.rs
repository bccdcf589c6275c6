//! Benchmarks `quadrat river`, which turns RDF into one search document for each subject. It prints
//! the documents of a file at one size, the *baseline*, and at ten times that. If
//! `QUADRAT_TEST_OPENSEARCH` is set, it also sends them to OpenSearch, as does `river_peer.py`.

use crate::files::write_triples;
use crate::measure::measure;
use crate::support::Project;
use crate::support::real::opensearch;
use serde_json::json;
use std::process::Command;

/// The number of triples that [`write_triples`] writes for each subject.
const TRIPLES_PER_SUBJECT: usize = 10;

/// Returns a project with the data `data.nt`, and the river file `r.json` that reads it.
fn river_project(subjects: usize) -> Project {
    let project = Project::new();
    write_triples(&project, "data.nt", subjects * TRIPLES_PER_SUBJECT);
    // The commonest properties, so that many links are replaced by a label.
    let labels = ["http://example.org/p1", "http://example.org/p2"];
    project.write(
        "r.json",
        json!({"eeaRDF": {"uris": ["data.nt"], "uriDescription": labels}}).to_string(),
    );
    project
}

pub fn run(subjects: usize) {
    let mut baseline = None;
    for count in [subjects, 10 * subjects] {
        let quadrat = measure(&river_project(count).command("river r.json --print"), &[0]);
        let ratios =
            format!("{:.0} documents/s; {}", count as f64 / quadrat.wall, quadrat.growth(baseline));
        baseline = Some(quadrat.print_row(&format!("`river --print`, {count} subjects"), &ratios));
    }
    if std::env::var_os("QUADRAT_TEST_OPENSEARCH").is_none() {
        return;
    }
    let project = river_project(subjects);
    let (_server, url) = opensearch(&project);
    let send = || measure(&project.command(&format!("river r.json --to {url}")), &[0]);
    // The first run warms up the server's JIT compiler.
    send();
    let mut script = Command::new("python3");
    script.args([
        concat!(env!("CARGO_MANIFEST_DIR"), "/engine/benches/river_peer.py"),
        "data.nt",
        &url,
    ]);
    let peer = measure(script.current_dir(project.path("")), &[0])
        .print_row("rdflib and opensearch-py", "");
    project.write(
        "r.json",
        project.read("r.json").replace("}}", r#"}, "index": {"index": "timed"}}"#),
    );
    let quadrat = send();
    quadrat.print_row(
        &format!("`river --to`, {subjects} subjects"),
        &format!("{:.1}x as fast", peer.wall / quadrat.wall),
    );
}
