//! Benchmarks the commands that query many hosts, `quadrat run` and `catalog status`, and those
//! that read a run's index.
//!
//! A run's time is compared with its *floor*: the least time that the rate limits allow for the
//! requests to the busiest host. A *baseline* is the cost of the same work on a tenth of the hosts.

use crate::measure::{Cost, measure};
use crate::mock_hosts::{HostLoad, MockHosts};
use crate::support::Project;
use crate::support::data::assert_exact;
use itertools::Itertools;
use std::path::Path;
use std::process::Command;

/// A working folder, and the mock endpoints that quadrat queries from it.
struct Testbed {
    project: Project,
    mock_hosts: MockHosts,
}

impl Testbed {
    fn new(hosts: usize, data: &str) -> Self {
        Self { project: Project::new(), mock_hosts: MockHosts::new(hosts, data, |_| false) }
    }

    fn quadrat(&self, arguments: &str) -> Cost {
        measure(self.project.command(arguments).arg("--quiet"), &[0])
    }

    /// Times `quadrat run` on `hosts` endpoints, and prints its row. An untimed run on one endpoint
    /// first fills the mock hosts' cache.
    fn time_run(&self, work: &str, hosts: usize, flags: &str, baseline: Option<Cost>) -> Cost {
        let run = |hosts| {
            let catalog = self.mock_hosts.write_catalog(&self.project, hosts);
            (
                self.quadrat(&format!("run --catalog {catalog} -o output/index.trig {flags}")),
                self.mock_hosts.take_load(),
            )
        };
        run(1);
        let (cost, HostLoad { requests, min_seconds: floor }) = run(hosts);
        let summary: serde_json::Value =
            serde_json::from_str(&self.project.read("output/index.summary.json")).unwrap();
        let endpoints = summary["endpoints"].as_array().unwrap().iter();
        let incomplete = endpoints.filter(|endpoint| endpoint["verdict"] != "complete").count();
        let problems = summary["problems"].as_array().unwrap().iter();
        let runaways = problems.filter(|problem| problem["kind"] == "runaway").count();
        let ratios = [
            format!("{:.2}x the floor of {requests} requests", cost.wall / floor),
            cost.growth(baseline),
            if incomplete > 0 { format!("{incomplete} not complete") } else { String::new() },
            if runaways > 0 { format!("{runaways} post rules stopped") } else { String::new() },
        ];
        cost.print_row(
            &format!("{work}, {hosts} host(s)"),
            &ratios.iter().filter(|ratio| !ratio.is_empty()).join("; "),
        )
    }

    /// Times another indexer's shell `command` in the same way, and compares it with quadrat.
    fn time_peer(&self, command: &str, hosts: usize, quadrat_cost: Cost) {
        let run = |hosts| {
            let mut peer = Command::new("sh");
            peer.args(["-c", command]).env("ENDPOINTS", self.mock_hosts.urls(hosts).join("\n"));
            peer.env(
                "CATALOG",
                self.project.path(&self.mock_hosts.write_catalog(&self.project, hosts)),
            );
            (measure(&peer, &[0]), self.mock_hosts.take_load().requests)
        };
        run(1);
        let (peer_cost, requests) = run(hosts);
        let ratio = format!(
            "{:.1}x quadrat's time, with {requests} requests",
            peer_cost.wall / quadrat_cost.wall
        );
        peer_cost.print_row(&format!("The peer, {hosts} host(s)"), &ratio);
    }
}

/// Times the rule set `index`, and then `report`, `merge` and `diff` on its output.
pub fn index(data: &str, peer: Option<&str>) {
    let testbed = Testbed::new(2000, data);
    assert_exact(
        &Project::new().quadrat(&format!("run --endpoint {}", testbed.mock_hosts.urls(1).join(""))),
        data,
    );
    for hosts in [1, 20] {
        let quadrat_cost = testbed.time_run("`index`", hosts, "", None);
        if let Some(peer) = peer {
            testbed.time_peer(peer, hosts, quadrat_cost);
        }
    }
    let mut run_baseline = None;
    let mut baselines = [None; 3];
    for hosts in [200, 2000] {
        run_baseline = Some(testbed.time_run("`index`", hosts, "", run_baseline));
        for shard in 0..2 {
            testbed
                .quadrat(&format!("run --catalog {hosts}.ttl --shard {shard}/2 -o {shard}.trig"));
        }
        let commands = [
            "report output/index.trig -o site",
            "merge 0.trig 1.trig -o all.trig",
            "diff output/index.trig all.trig",
        ];
        for (command, baseline) in commands.into_iter().zip(&mut baselines) {
            let cost = testbed.quadrat(command);
            let name = command.split(' ').next().unwrap();
            *baseline = Some(cost.print_row(&format!("`{name}` of that"), &cost.growth(*baseline)));
        }
    }
}

/// Times the rule sets in a `checkout` of IndeGx, the older indexer whose rules quadrat runs.
pub fn indegx(data: &str, checkout: &Path, is_large: bool) {
    let testbed = Testbed::new(100, data);
    let root = checkout.display();
    testbed.project.write_config(serde_json::json!({}));
    let config_flags = format!("--root {root} -c config/default.json");
    let main_rules = |file: &str| format!("{config_flags} --manifest {root}/rules/{file}");
    let all_phases = |set: &str| format!("{config_flags} --rules {set}");
    testbed.time_run(
        "IndeGx_original_rules, main",
        100,
        &main_rules("IndeGx_original_rules/manifest.ttl"),
        None,
    );
    testbed.time_run(
        "IndeGx_original_rules, with post",
        100,
        &all_phases("IndeGx_original_rules"),
        None,
    );
    testbed.time_run(
        "Dataset_summary, main",
        1,
        &main_rules("Dataset_summary/_manifest.ttl"),
        None,
    );
    testbed.time_run("Dataset_summary, with post", 1, &all_phases("Dataset_summary"), None);
    testbed.time_run(
        "holistic_indexing",
        if is_large { 20 } else { 1 },
        &all_phases("holistic_indexing"),
        None,
    );
    let check = testbed.project.command(&format!("rules check {root}/rules"));
    measure(&check, &[0, 2]).print_row("`rules check` of all IndeGx's rules", "");
}

/// Times `catalog status` on 1,000 hosts, of which a third never respond.
pub fn status(data: &str) {
    const TIMEOUT: f64 = 3.0;
    let testbed =
        Testbed { project: Project::new(), mock_hosts: MockHosts::new(1000, data, |i| i % 3 == 0) };
    let catalog = testbed.mock_hosts.write_catalog(&testbed.project, 1000);
    let cost =
        testbed.quadrat(&format!("catalog status {catalog} -o status.ttl --timeout {TIMEOUT}"));
    assert_eq!(testbed.project.catalog_column("status.ttl --status online", "url").len(), 666);
    cost.print_row(
        "`catalog status`, 1,000 hosts, a third hanging",
        &format!("{:.2}x the time-out", cost.wall / TIMEOUT),
    );
}
