//! Loading, reading and publishing a graph, beside Oxigraph's program if that is on the `PATH`.

use crate::files::write_triples;
use crate::measure::{Cost, cost};
use crate::support::Project;
use std::net::TcpStream;
use std::process::{Command, Stdio};

const PORT: u16 = 17_878;

fn shell(project: &Project, line: &str) -> Cost {
    cost(Command::new("sh").args(["-ec", line]).current_dir(project.path("")), &[0])
}

/// What `work` costs with an empty Oxigraph server.
fn served(project: &Project, work: impl FnOnce() -> Cost) -> Cost {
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

fn publish(project: &Project, count: usize) {
    project.write("to.yaml", format!("maker: oxigraph\nurl: http://127.0.0.1:{PORT}"));
    shell(project, "split -l 500000 data.nt chunk-");
    let post = format!(
        "for chunk in chunk-*; do curl -fsS -H Content-Type:application/n-triples \
            --data-binary @$chunk 'http://127.0.0.1:{PORT}/store?graph=urn:g'; done"
    );
    let peer = served(project, || shell(project, &post)).print("Posting it in chunks", "");
    let own = served(project, || {
        cost(&project.command("publish data.nt --graph urn:g --to to.yaml"), &[0])
    });
    own.print(
        &format!("`publish`, {count} triples"),
        &format!("{:.2}x the time of posting", own.wall / peer.wall),
    );
}

pub fn run(triples: usize) {
    let has_peer = Command::new("oxigraph").arg("--version").output().is_ok();
    let mut tenths = [None; 3];
    for count in [triples, 10 * triples] {
        let project = Project::new();
        write_triples(&project, "data.nt", count);
        project.write(
            "q.rq",
            "SELECT ?c (COUNT(*) AS ?n) { ?s a ?c ; <http://example.org/p9> ?o } GROUP BY ?c",
        );
        let commands = ["load data.nt --graph urn:g", "dump -o out.nq", "query --query-file q.rq"];
        for (command, tenth) in commands.iter().zip(&mut tenths) {
            let (cost, name) =
                (cost(&project.command(command), &[0]), command.split(' ').next().unwrap());
            *tenth = Some(cost.print(&format!("`{name}`, {count} triples"), &cost.growth(*tenth)));
        }
        if has_peer {
            let peer = shell(&project, "oxigraph load -l peer -f data.nt --graph urn:g");
            peer.print(
                "`oxigraph load`",
                &format!("{:.1}x the time of `load`", peer.wall / tenths[0].unwrap().wall),
            );
            if count == triples {
                publish(&project, count);
            }
        }
    }
}
