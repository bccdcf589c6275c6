//! Tests interrupted runs, `run --resume` and `run --replay`. Both flags read the *journal*, the
//! file in which a run records every response. `--resume` sends the requests that are missing from
//! it, and `--replay` sends none.

use crate::failures::project_with_rules;
use crate::support::{Delivery, MockResponse, MockServer, Project, data};
use itertools::Itertools;
use std::process::{Child, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

/// Starts the program in the background, and discards its output.
fn start(project: &Project, arguments: &str) -> Child {
    project.command(arguments).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
}

/// Polls `condition` until it is true. Panics after about a minute.
fn wait_until(condition: impl Fn() -> bool) {
    for _ in 0..60_000 {
        if condition() {
            return;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    panic!("it did not happen within a minute");
}

#[test]
fn a_run_killed_at_fifty_moments_resumes_to_the_same_index() {
    let server = MockServer::with_handler(&data::numbers(60), |request, data| {
        data.answer(request).capped(7)
    });
    let project = Project::with_actions(&[
        "INSERT { ?s :out ?o } WHERE { SERVICE $rawEndpointUrl { ?s :p ?o } }",
        "INSERT { [] :twice ?n } WHERE { ?s :out ?o SERVICE $rawEndpointUrl { ?s :p ?o BIND(2 * ?o AS ?n) } }",
    ]);
    let arguments = format!("run --rules r --rate 2000 --endpoint {}", server.url);
    let uninterrupted = project.quadrat(&arguments).succeeded();
    let needed = server.requests().len();
    let mut random = fastrand::Rng::with_seed(50);
    for _ in 0..50 {
        let before = server.requests().len();
        let mut child = start(&project, &arguments);
        let moment = before + random.usize(1..=needed);
        wait_until(|| server.requests().len() >= moment);
        std::thread::sleep(Duration::from_micros(random.u64(0..3000)));
        child.kill().and_then(|()| child.wait()).unwrap();
        // `--version` writes nothing, so this reads the index that the killed run left.
        assert_eq!(
            project.quadrat("--version").stable_content(),
            uninterrupted.stable_content(),
            "the earlier output is intact"
        );
        assert_eq!(
            project.quadrat(&format!("{arguments} --resume")).succeeded().stable_content(),
            uninterrupted.stable_content()
        );
        let sent = server.requests().len() - before;
        assert!(sent <= needed + 8, "{sent} requests, where {needed} are needed");
    }
}

#[test]
fn resume_resends_only_failed_requests_and_keeps_the_start_time() {
    let is_down = Arc::new(AtomicBool::new(true));
    let down = is_down.clone();
    let server =
        MockServer::with_handler(":a :p 1 .", move |request, data| match request.query.as_str() {
            query if query.contains("?rule1") && down.load(Ordering::SeqCst) => {
                MockResponse::new(504, "")
            }
            query if query.contains("?rule2") => MockResponse::new(400, "unsupported"),
            _ => data.answer(request),
        });
    let project = project_with_rules(4);
    let test =
        "[ a kgi:TestQuery ; kgi:query 'ASK { SERVICE $rawEndpointUrl { ?rule2test ?p ?o } }' ]";
    project.write(
        "rules/r/_manifest.ttl",
        project
            .read("rules/r/_manifest.ttl")
            .replace("mf:entries (", &format!("mf:entries ( {test}")),
    );
    let first = project.run_rules(&server.url);
    let before = server.requests().len();
    is_down.store(false, Ordering::SeqCst);
    // A record that a crash tore in half is dropped.
    let journal = project.path("output/index.run/journal");
    std::fs::write(
        &journal,
        [std::fs::read(&journal).unwrap(), b"{\"key\":\"1\",\"bytes\":999}\nhalf".to_vec()]
            .concat(),
    )
    .unwrap();
    let second = project.run_rules(&format!("{} --resume", server.url));
    assert_eq!((first.out_values().len(), second.out_values().len()), (2, 3));
    let resent_rules = server.requests()[before..]
        .iter()
        .filter_map(|request| Some(request.query.split_once("?rule")?.1[..1].to_owned()))
        .sorted()
        .collect_vec();
    assert_eq!((resent_rules.join(" ").as_str(), server.requests().len() - before), ("1 2", 2));
    assert_eq!(first.summary["started"], second.summary["started"]);
}

#[test]
fn changed_rules_are_refused_by_resume_and_run_by_replay() {
    let server = MockServer::with_handler(&data::numbers(20), |request, data| {
        data.answer(request).capped(7)
    });
    let copy = |property| {
        format!("INSERT {{ ?s {property} ?o }} WHERE {{ SERVICE $rawEndpointUrl {{ ?s :p ?o }} }}")
    };
    let project = Project::with_actions(&[&copy(":old")]);
    let arguments = format!("run --rules r --endpoint {}", server.url);
    project.quadrat(&format!("{arguments} --replay")).assert_exit(2, &["no recorded run"]);
    project.run_rules(&server.url);
    let sent = server.requests().len();
    let changed = Project::with_actions(&[
        &copy(":out"),
        "INSERT { ?s :new ?o } WHERE { SERVICE $rawEndpointUrl { ?s :q ?o } }",
    ]);
    project.write("rules/r/_manifest.ttl", changed.read("rules/r/_manifest.ttl"));
    project
        .quadrat(&format!("{arguments} --resume"))
        .assert_exit(2, &["the rules changed", "_manifest.ttl"]);
    // A run that fails before it starts leaves the journal unchanged.
    project.quadrat("run --manifest missing.ttl").assert_exit(2, &[]);
    let run = project.quadrat(&format!("{arguments} --replay")).succeeded();
    assert_eq!(
        (run.out_values().len(), run.verdict().as_str(), server.requests().len()),
        (20, "partial not-recorded", sent)
    );
}

#[test]
fn a_concurrent_run_is_refused_and_ctrl_c_keeps_the_previous_output() {
    let server =
        MockServer::with_handler("", |_, _| MockResponse::new(200, "").delivered(Delivery::Never));
    let project = project_with_rules(1);
    project.write("output/index.trig", "# the last good one");
    let mut first = start(&project, &format!("run --rules r --endpoint {}", server.url));
    wait_until(|| !server.requests().is_empty());
    project.quadrat("run").assert_exit(1, &["another run"]);
    std::process::Command::new("sh")
        .args(["-c", &format!("kill -INT {}", first.id())])
        .status()
        .unwrap();
    assert_eq!(first.wait().unwrap().code(), Some(1));
    assert_eq!(project.read("output/index.trig"), "# the last good one");
}

#[test]
fn a_full_disk_keeps_the_previous_output() {
    let server = MockServer::new(&data::random_dataset(300, 1));
    let project = Project::with_actions(&[
        "INSERT { ?s ?p ?o } WHERE { SERVICE $rawEndpointUrl { ?s ?p ?o } }",
    ]);
    let uninterrupted = project.run_rules(&server.url);
    // `ulimit -f` limits the size of files: 4 blocks are too few for the journal, and 60 for the index.
    for (blocks, file) in [(4, "journal"), (60, "index.trig")] {
        let script = format!(
            "trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" run --rules r --endpoint {}",
            server.url
        );
        let mut limited = std::process::Command::new("sh");
        let run = project.run_command(
            limited
                .args(["-c", &script, env!("CARGO_BIN_EXE_quadrat")])
                .current_dir(project.path("")),
        );
        run.assert_exit(1, &["cannot write", file]);
        assert_eq!(run.summary, uninterrupted.summary);
        assert_eq!(run.trig, uninterrupted.trig);
    }
    assert_eq!(
        project.run_rules(&format!("{} --resume", server.url)).stable_content(),
        uninterrupted.stable_content()
    );
}

#[test]
fn a_journal_in_an_unknown_format_is_refused() {
    let project = project_with_rules(1);
    project.run_locally();
    project.write("output/index.run/journal", "quadrat journal 99\n");
    project
        .quadrat("run --rules r --endpoint empty.ttl --resume")
        .assert_exit(1, &["journal", "later version"]);
}

#[test]
fn a_row_cap_that_is_lowered_before_a_resume_is_detected() {
    let is_later = std::sync::Arc::new(std::sync::atomic::AtomicBool::new(false));
    let flag = is_later.clone();
    let data: String = (0..50).map(|n| format!(":a :p {n} ; :q {n} . ")).collect();
    let server = MockServer::with_handler(&data, move |request, data| {
        match flag.load(std::sync::atomic::Ordering::Relaxed) {
            true => data.answer(request).capped(20),
            false if request.query.contains(":q") => MockResponse::new(502, ""),
            false => data.answer(request),
        }
    });
    let copy = |name| {
        format!(
            "INSERT {{ :{name} :out ?o }} WHERE {{ SERVICE $rawEndpointUrl {{ ?s :{name} ?o }} }}"
        )
    };
    let project = Project::with_actions(&[&copy("p"), &copy("q")]);
    assert_eq!(
        project
            .write_config(serde_json::json!({"retries": 0}))
            .run_rules(&server.url)
            .out_values()
            .len(),
        50
    );
    is_later.store(true, std::sync::atomic::Ordering::Relaxed);
    for flag in ["--resume", "--replay"] {
        assert_eq!(project.run_rules(&format!("{} {flag}", server.url)).out_values().len(), 100);
    }
}
