//! The index against Virtuoso and Oxigraph's server. `.ci/run` installs both and runs these.

use crate::index_rules::{in_graphs, index};
use crate::support::data::{assert_exact, dataset, numbers};
use crate::support::{PREFIXES, Project};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

struct Running(Child);

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// They lie below those that other tests' connections are given, which might take them meanwhile.
fn free_ports() -> [u16; 2] {
    let ports = std::iter::repeat_with(|| fastrand::u16(10_000..30_000));
    let mut free = ports.filter(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok());
    [(); 2].map(|()| free.next().unwrap())
}

fn command(project: &Project, line: &str) -> Command {
    let mut words = line.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command.args(words).current_dir(project.path("")).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Virtuoso now and then crashes as it starts, so a server that dies is started again.
fn start(project: &Project, line: &str, ports: &[u16]) -> Running {
    let spawn = || {
        Running(command(project, line).spawn().unwrap_or_else(|error| panic!("{line}: {error}")))
    };
    let (mut server, mut deaths) = (spawn(), 0);
    for _ in 0..1200 {
        std::thread::sleep(std::time::Duration::from_millis(100));
        if let Some(status) = server.0.try_wait().unwrap() {
            deaths += 1;
            assert!(deaths < 3, "{line} ended with {status}");
            for file in ["v.db", "v.lck", "v.trx", "t.db"] {
                let _ = std::fs::remove_file(project.path(file));
            }
            server = spawn();
        } else if ports.iter().all(|&port| TcpStream::connect(("127.0.0.1", port)).is_ok()) {
            return server;
        }
    }
    panic!("{line} did not start")
}

#[test]
#[ignore = "needs virtuoso-t and isql-vt"]
fn virtuoso_with_a_row_cap_and_a_sort_limit() {
    let (project, [sql, http]) = (Project::new(), free_ports());
    project.write("virtuoso.ini", format!(
        "[Database]\nDatabaseFile=v.db\nErrorLogFile=v.log\nLockFile=v.lck\nTransactionFile=v.trx\nxa_persistent_file=v.pxa\nTempStorage=Temp\n\
        [Temp]\nDatabaseFile=t.db\nTransactionFile=t.trx\n[Parameters]\nServerPort=127.0.0.1:{sql}\nDirsAllowed=.\nMaxSortedTopRows=200\n\
        [HTTPServer]\nServerPort=127.0.0.1:{http}\nServerThreads=10\n[SPARQL]\nResultSetMaxRows=100\n"
    ));
    let _server = start(&project, "virtuoso-t +foreground +configfile virtuoso.ini", &[sql, http]);
    let load = |turtle: &str, graph: &str| {
        project.write(
            "data.ttl",
            PREFIXES.replace("PREFIX", "@prefix").replace("> ", "> .\n") + turtle,
        );
        let mut isql = command(&project, &format!("isql-vt 127.0.0.1:{sql} dba dba"));
        assert!(
            isql.arg(format!(
                "exec=DB.DBA.TTLP(file_to_string_output('data.ttl'), '', '{graph}');"
            ))
            .status()
            .unwrap()
            .success()
        );
    };
    let url = format!("http://127.0.0.1:{http}/sparql");
    assert_exact(&index(&url), "");
    let turtle = dataset(400, 6);
    load(&turtle, "urn:one");
    let run = index(&url);
    assert_exact(&run, &turtle);
    assert_eq!(run.summary["endpoints"][0]["rowCap"], 100);

    let shared: String =
        turtle.split_inclusive('\n').filter(|line| !line.contains("_:")).take(500).collect();
    load(&(shared + &numbers(50)), "urn:two");
    assert_exact(&index(&url), &(turtle.clone() + &numbers(50)));

    let copy = Project::with_actions(&[
        "INSERT { ?s ?p ?o } WHERE { SERVICE $rawEndpointUrl { GRAPH <urn:one> { ?s ?p ?o } } }",
    ])
    .run(&url);
    assert_exact(
        &project
            .turtle(
                "copy.trig",
                &format!(
                    "PREFIX rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> {}",
                    copy.content()
                ),
            )
            .quadrat("run --endpoint copy.trig"),
        &turtle,
    );
}

#[test]
#[ignore = "needs Oxigraph's server"]
fn oxigraph_with_overlapping_graphs() {
    let (project, [port, _], trig) = (Project::new(), free_ports(), in_graphs(&dataset(400, 7)));
    assert!(
        command(project.turtle("data.trig", &trig), "oxigraph load -l store -f data.trig")
            .status()
            .unwrap()
            .success()
    );
    let _server =
        start(&project, &format!("oxigraph serve-read-only -l store -b 127.0.0.1:{port}"), &[port]);
    assert_exact(&index(&format!("http://127.0.0.1:{port}/query")), &trig);
}
