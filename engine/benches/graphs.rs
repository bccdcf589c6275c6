//! Benchmarks `quadrat load`, `dump` and `query` at one size, the *baseline*, and at ten times
//! that. If `oxigraph` is on the `PATH`, also times `publish`, and compares `load` with Oxigraph's.

use crate::files::write_triples;
use crate::measure::{Cost, measure};
use crate::support::Project;
use std::net::TcpStream;
use std::process::{Command, Stdio};

const PORT: u16 = 17_878;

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
    let has_oxigraph = Command::new("oxigraph").arg("--version").output().is_ok();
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
                cost.print_row(&format!("`{name}`, {count} triples"), &cost.cpu_growth(*baseline)),
            );
        }
        if has_oxigraph {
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
