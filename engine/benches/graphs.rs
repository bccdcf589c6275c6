//! Benchmarks `quadrat load`, `dump` and `query` at one size, the *baseline*, and at ten times
//! that. If `oxigraph` is on the `PATH`, also times `publish`, and compares `load` with Oxigraph's.

use crate::files::write_triples;
use crate::measure::{Cost, measure, medians};
use crate::support::Project;
use std::net::TcpStream;
use std::path::Path;
use std::process::{Command, Stdio};

const PORT: u16 = 17_878;

/// Queries that aggregate over a whole store, each after what it counts.
const AGGREGATES: [(&str, &str); 5] = [
    ("Triples for each property", "SELECT ?p (COUNT(*) AS ?n) { ?s ?p ?o } GROUP BY ?p"),
    ("Distinct objects", "SELECT (COUNT(DISTINCT ?o) AS ?n) { ?s ?p ?o }"),
    (
        "Distinct subjects for each class and property",
        "SELECT ?c ?p (COUNT(DISTINCT ?s) AS ?n) { ?s a ?c ; ?p ?o } GROUP BY ?c ?p",
    ),
    (
        "Links for each pair of classes",
        "SELECT ?c ?d (COUNT(*) AS ?n) { ?s a ?c ; ?p ?o . ?o a ?d } GROUP BY ?c ?d",
    ),
    (
        "Literals for each language",
        "SELECT ?l (COUNT(*) AS ?n) { ?s ?p ?o FILTER(isLiteral(?o)) } GROUP BY (LANG(?o) AS ?l)",
    ),
];

fn has_oxigraph() -> bool {
    Command::new("oxigraph").arg("--version").output().is_ok()
}

fn measure_shell(project: &Project, line: &str) -> Cost {
    measure(Command::new("sh").args(["-ec", line]).current_dir(project.path("")), &[0])
}

/// Runs `work` while an empty Oxigraph server listens on [`PORT`], and returns its cost.
fn with_oxigraph_server(project: &Project, work: impl FnOnce() -> Cost) -> Cost {
    let folder = tempfile::tempdir_in(project.path("")).unwrap();
    let mut server = Command::new("oxigraph");
    server.args(["serve", "-b", &format!("127.0.0.1:{PORT}"), "-l"]).arg(folder.path());
    let mut server = server.stderr(Stdio::null()).spawn().unwrap();
    while TcpStream::connect(("127.0.0.1", PORT)).is_err() {
        assert!(server.try_wait().unwrap().is_none(), "Oxigraph did not start");
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    let cost = work();
    server.kill().and_then(|()| server.wait()).unwrap();
    cost
}

/// Times `publish` of `data.nt`, and compares it with posting the same file in chunks with curl.
fn publish(project: &Project, count: usize) {
    project.write("to.yaml", format!("maker: oxigraph\nurl: http://127.0.0.1:{PORT}"));
    measure_shell(project, "split -l 500000 data.nt chunk-");
    let post = format!(
        "for chunk in chunk-*; do curl -fsS -H Content-Type:application/n-triples \
            --data-binary @$chunk 'http://127.0.0.1:{PORT}/store?graph=urn:g'; done"
    );
    let peer = with_oxigraph_server(project, || measure_shell(project, &post))
        .print_row("Posting it in chunks", "");
    let quadrat = with_oxigraph_server(project, || {
        measure(&project.command("publish data.nt --graph urn:g --to to.yaml"), &[0])
    });
    quadrat.print_row(
        &format!("`publish`, {count} triples"),
        &format!("{:.2}x the time of posting", quadrat.wall / peer.wall),
    );
}

pub fn run(triples: usize) {
    let mut baselines = [None; 3];
    for count in [triples, 10 * triples] {
        let project = Project::new();
        write_triples(&project, "data.nt", count);
        project.write(
            "q.rq",
            "SELECT ?c (COUNT(*) AS ?n) { ?s a ?c ; <http://example.org/p9> ?o } GROUP BY ?c",
        );
        let commands = ["load data.nt --graph urn:g", "dump -o out.nq", "query --query-file q.rq"];
        for (command, baseline) in commands.iter().zip(&mut baselines) {
            let cost = measure(&project.command(command), &[0]);
            let name = command.split(' ').next().unwrap();
            *baseline = Some(
                cost.print_row(&format!("`{name}`, {count} triples"), &cost.growth(*baseline)),
            );
        }
        if has_oxigraph() {
            let [load, ..] = baselines;
            let peer = measure_shell(&project, "oxigraph load -l peer -f data.nt --graph urn:g");
            peer.print_row(
                "`oxigraph load`",
                &format!("{:.1}x the time of `load`", peer.wall / load.unwrap().wall),
            );
            if count == triples {
                publish(&project, count);
            }
        }
    }
}

/// Times `load` of a folder of 1,000 and of 10,000 small files, each into its own graph.
pub fn many_graphs() {
    let mut baseline = None;
    for count in [1000, 10_000] {
        let project = Project::new();
        for graph in 0..count {
            project.write(&format!("data/{graph}.nt"), format!("<urn:s{graph}> <urn:p> <urn:o> ."));
        }
        let cost = measure(&project.command("load data --quiet"), &[0]);
        baseline = Some(cost.print_row(&format!("`load`, {count} graphs"), &cost.growth(baseline)));
    }
}

/// Times the [`AGGREGATES`] on a store of `dump`, and on Oxigraph's store of it.
pub fn aggregates(dump: &Path) {
    if !has_oxigraph() {
        return;
    }
    let project = Project::new();
    let oxigraph = |arguments: &str| {
        let mut command = Command::new("oxigraph");
        command.args(arguments.split(' ')).current_dir(project.path(""));
        command
    };
    measure(project.command("load --graph urn:g").arg(dump), &[0]);
    measure(oxigraph("load -l peer -f").arg(dump), &[0]);
    measure(&oxigraph("optimize -l peer"), &[0]);
    for (name, query) in AGGREGATES {
        project.write("q.rq", query);
        let costs = medians(&[
            project.command("query --query-file q.rq --format tsv"),
            oxigraph("query -l peer --query-file q.rq --results-format tsv"),
        ]);
        let ratio = format!("`oxigraph query` takes {:.1}x as long", costs[1].wall / costs[0].wall);
        costs[0].print_row(&format!("{name}, {}", dump.file_name().unwrap().display()), &ratio);
    }
}
