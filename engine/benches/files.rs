//! Benchmarks `quadrat run` on an RDF file, and `quadrat catalog` on a list of URLs. Each runs at
//! one size, the *baseline*, and then at ten times that size. The other benchmarks use this RDF
//! too.

use crate::measure::{measure, medians};
use crate::support::Project;
use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;

/// Writes `count` N-Triples to the file `name`, ten for each resource. A few of the 100 classes and
/// 400 properties are very common.
pub fn write_triples(project: &Project, name: &str, count: usize) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(File::create(project.path(name)).unwrap());
    let resources = count / 10;
    let base = "http://example.org";
    for i in 0..count {
        let mut skewed = |limit: f64| limit.powf(random.f64()) as usize;
        let (class, property) = (skewed(100.0), skewed(400.0));
        let predicate_and_object = match i % 10 {
            0 => format!("<http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{base}/C{class}>"),
            1..5 => format!("<{base}/p{property}> <{base}/r{}>", random.usize(..resources)),
            5..8 => format!("<{base}/p{property}> \"text {}\"@en", random.usize(..resources)),
            _ => format!(
                "<{base}/p{property}> \"{}\"^^<http://www.w3.org/2001/XMLSchema#integer>",
                random.u16(..)
            ),
        };
        writeln!(file, "<{base}/r{}> {predicate_and_object} .", i / 10).unwrap();
    }
}

/// Times the rule set `index` on a file.
pub fn index(triples: usize) {
    let project = Project::new();
    let mut baseline = None;
    for count in [triples, 10 * triples] {
        write_triples(&project, "data.nt", count);
        let cost = measure(&project.command("run --quiet --strict --endpoint data.nt"), &[0]);
        baseline = Some(
            cost.print_row(&format!("`index`, a file of {count} triples"), &cost.growth(baseline)),
        );
    }
}

/// Times the rule sets `index`, `quality` and `summary` on `dump`, and the shell command `peer` on
/// the same file.
pub fn index_dump(dump: &Path, peer: Option<&str>) {
    let project = Project::new();
    let mut names = vec!["`index`", "`quality`", "`summary`"];
    let run = |name: &&str| {
        let mut command =
            project.command(&format!("run --quiet --rules {}", name.trim_matches('`')));
        command.arg("--endpoint").arg(dump);
        command
    };
    let mut commands: Vec<_> = names.iter().map(run).collect();
    if let Some(peer) = peer {
        let mut shell = Command::new("sh");
        shell.args(["-c", peer]).env("DUMP", dump);
        commands.push(shell);
        names.push("The peer");
    }
    let costs = medians(&commands);
    for (name, cost) in names.iter().zip(&costs) {
        let ratio = format!("{:.2}x the time of `index`", cost.wall / costs[0].wall);
        cost.print_row(&format!("{name}, {}", dump.file_name().unwrap().display()), &ratio);
    }
}

/// Times `catalog refresh` and `catalog list`.
pub fn catalogs() {
    let project = Project::new();
    let mut baselines = [None; 2];
    project.write_config(serde_json::json!({"sources": [{"kind": "list", "url": "list.txt"}]}));
    for count in [10_000, 100_000] {
        let url = |i| format!("https://h{}.example.org/{i}/sparql\n", i % 5000);
        project.write("list.txt", (0..count).map(url).collect::<String>());
        let commands = [format!("refresh -o {count}.ttl"), format!("list {count}.ttl")];
        for (command, baseline) in commands.iter().zip(&mut baselines) {
            let cost = measure(&project.command(&format!("catalog {command}")), &[0]);
            let name = command.split(' ').next().unwrap();
            *baseline = Some(cost.print_row(
                &format!("`catalog {name}`, {count} endpoints"),
                &cost.growth(*baseline),
            ));
        }
    }
}
