//! Jobs that ask hosts, each against its floor: the time that the limits on its busiest host demand.

use crate::fleet::Fleet;
use crate::measure::{Cost, cost};
use crate::support::Project;
use crate::support::data::assert_exact;
use itertools::Itertools;
use std::path::Path;
use std::process::Command;

struct Bench {
    project: Project,
    fleet: Fleet,
}

impl Bench {
    fn new(hosts: usize, data: &str) -> Self {
        Self { project: Project::new(), fleet: Fleet::new(hosts, data, |_| false) }
    }

    fn quadrat(&self, arguments: &str) -> Cost {
        cost(self.project.command(arguments).arg("--quiet"), &[0])
    }

    /// Times a run on `hosts`, after one on a single host has warmed the fleet.
    fn run(&self, work: &str, hosts: usize, flags: &str, tenth: Option<Cost>) -> Cost {
        let run = |hosts| {
            let catalog = self.fleet.catalog(&self.project, hosts);
            (
                self.quadrat(&format!("run --catalog {catalog} -o output/index.trig {flags}")),
                self.fleet.take_load(),
            )
        };
        run(1);
        let (cost, (requests, floor)) = run(hosts);
        let summary: serde_json::Value =
            serde_json::from_str(&self.project.read("output/index.summary.json")).unwrap();
        let endpoints = summary["endpoints"].as_array().unwrap().iter();
        let flawed = endpoints.filter(|endpoint| endpoint["verdict"] != "complete").count();
        let problems = summary["problems"].as_array().unwrap().iter();
        let runaways = problems.filter(|problem| problem["kind"] == "runaway").count();
        let ratios = [
            format!("{:.2}x the floor of {requests} requests", cost.wall / floor),
            cost.growth(tenth),
            if flawed > 0 { format!("{flawed} not complete") } else { String::new() },
            if runaways > 0 { format!("{runaways} post rules stopped") } else { String::new() },
        ];
        cost.print(
            &format!("{work}, {hosts} host(s)"),
            &ratios.iter().filter(|own| !own.is_empty()).join("; "),
        )
    }

    fn peer(&self, command: &str, hosts: usize, ours: Cost) {
        let run = |hosts| {
            let mut peer = Command::new("sh");
            peer.args(["-c", command]).env("ENDPOINTS", self.fleet.urls(hosts).join("\n"));
            peer.env("CATALOG", self.project.path(&self.fleet.catalog(&self.project, hosts)));
            (cost(&peer, &[0]), self.fleet.take_load().0)
        };
        run(1);
        let (theirs, requests) = run(hosts);
        let ratio =
            format!("{:.1}x quadrat's time, with {requests} requests", theirs.wall / ours.wall);
        theirs.print(&format!("The peer, {hosts} host(s)"), &ratio);
    }
}

/// `index`, and the commands that read what it writes.
pub fn index(data: &str, peer: Option<&str>) {
    let bench = Bench::new(1000, data);
    assert_exact(
        &Project::new().quadrat(&format!("run --endpoint {}", bench.fleet.urls(1).join(""))),
        data,
    );
    for hosts in [1, 20] {
        let ours = bench.run("`index`", hosts, "", None);
        peer.into_iter().for_each(|peer| bench.peer(peer, hosts, ours));
    }
    let mut tenths = [None; 4];
    for hosts in [100, 1000] {
        let run = bench.run("`index`", hosts, "", tenths[0]);
        tenths[0] = Some(run);
        for shard in 0..2 {
            bench.quadrat(&format!("run --catalog {hosts}.ttl --shard {shard}/2 -o {shard}.trig"));
        }
        let commands = [
            "report output/index.trig -o site",
            "merge 0.trig 1.trig -o all.trig",
            "diff output/index.trig all.trig",
        ];
        for (command, tenth) in commands.into_iter().zip(&mut tenths[1..]) {
            let (cost, name) = (bench.quadrat(command), command.split(' ').next().unwrap());
            *tenth = Some(cost.print(&format!("`{name}` of that"), &cost.growth(*tenth)));
        }
    }
}

pub fn indegx(data: &str, checkout: &Path, is_large: bool) {
    let (bench, root) = (Bench::new(100, data), checkout.display());
    bench.project.config(serde_json::json!({}));
    let place = format!("--root {root} -c config/default.json");
    let main = |file: &str| format!("{place} --manifest {root}/rules/{file}");
    let all = |set: &str| format!("{place} --rules {set}");
    bench.run(
        "IndeGx_original_rules, main",
        100,
        &main("IndeGx_original_rules/manifest.ttl"),
        None,
    );
    bench.run("IndeGx_original_rules, with post", 100, &all("IndeGx_original_rules"), None);
    bench.run("Dataset_summary, main", 1, &main("Dataset_summary/_manifest.ttl"), None);
    bench.run("Dataset_summary, with post", 1, &all("Dataset_summary"), None);
    bench.run("holistic_indexing", if is_large { 20 } else { 1 }, &all("holistic_indexing"), None);
    let check = bench.project.command(&format!("rules check {root}/rules"));
    cost(&check, &[0, 2]).print("`rules check` of all IndeGx's rules", "");
}

pub fn status(data: &str) {
    const TIMEOUT: f64 = 3.0;
    let bench = Bench { project: Project::new(), fleet: Fleet::new(1000, data, |i| i % 3 == 0) };
    let catalog = bench.fleet.catalog(&bench.project, 1000);
    let cost =
        bench.quadrat(&format!("catalog status {catalog} -o status.ttl --timeout {TIMEOUT}"));
    assert_eq!(bench.project.listed("status.ttl --status online", "url").len(), 666);
    cost.print(
        "`catalog status`, 1,000 hosts, a third hanging",
        &format!("{:.2}x the time-out", cost.wall / TIMEOUT),
    );
}
