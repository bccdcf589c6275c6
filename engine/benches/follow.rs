//! Benchmarks `quadrat follow`, which applies a feed of changesets to a replica of the triples that
//! match some patterns. It runs with one size of replica, the *baseline*, and with ten times that.

use crate::measure::{Cost, measure};
use crate::support::{PREFIXES, Project};
use std::fmt::Write;

const REQUIRED_PATTERNS: &str = "?a a :Athlete ; :goals ?n ; :team ?t . ?t :country ?c";
const OPTIONAL_PATTERNS: &str = "?a :page ?p";
/// The number of changesets that one run applies together.
const BATCHED_CHANGESETS: usize = 200;
/// The triples in one changeset, of which a hundredth match a pattern.
const CHANGESET_TRIPLES: usize = 10_000;
/// The number of further changesets, each of which is applied by a separate run.
const SINGLE_CHANGESETS: usize = 50;
const BASE: &str = "http://example.org";

/// Returns the four N-Triples lines about athlete `n`, all of which match a pattern.
fn athlete(n: usize) -> [String; 4] {
    [
        format!("<http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{BASE}/Athlete>"),
        format!("<{BASE}/goals> \"{}\"^^<http://www.w3.org/2001/XMLSchema#integer>", n % 300),
        format!("<{BASE}/team> <{BASE}/t{}>", n % 100),
        format!("<{BASE}/page> <https://example.com/{n}>"),
    ]
    .map(|predicate_and_object| format!("<{BASE}/a{n}> {predicate_and_object} .\n"))
}

/// Adds a random changeset to the feed of a dataset that started with `athletes` athletes.
fn publish_changeset(
    project: &Project,
    number: usize,
    athletes: usize,
    random: &mut fastrand::Rng,
) {
    let files = ["removed", "added"].map(|kind| {
        let mut text = String::new();
        for line in 0..CHANGESET_TRIPLES / 2 {
            // Half of the additions are about athletes who are new.
            let n = random.usize(..if kind == "added" { 2 * athletes } else { athletes });
            let (property, value) = (random.usize(..400), random.u32(..));
            match line % 400 {
                0 if kind == "added" => text += &athlete(n).concat(),
                0..4 if kind == "added" => {}
                0..4 => text += &athlete(n)[random.usize(..4)],
                _ => {
                    writeln!(text, "<{BASE}/r{n}> <{BASE}/p{property}> \"Some text, {value}\"@en .")
                        .unwrap()
                }
            }
        }
        (kind, text)
    });
    project.write_changeset("feed", &format!("2015-01-01-00-{number:06}"), &files);
}

pub fn run(triples: usize) {
    let mut batched_baseline = None;
    let mut single_baseline = None;
    for count in [triples, 10 * triples] {
        let project = Project::new();
        let athletes = count / 4;
        let random = &mut fastrand::Rng::with_seed(1);
        let teams =
            (0..100).map(|n| format!("<{BASE}/t{n}> <{BASE}/country> <{BASE}/c{}> .\n", n % 7));
        project.write("seed.nt", (0..athletes).flat_map(athlete).chain(teams).collect::<String>());
        project.write_interest(
            "i:targetType 'TDB' ; i:targetEndpoint 'replica' ; i:piStoreBaseURI 'aside'",
            &format!("i:bgp '{REQUIRED_PATTERNS}' ; i:ogp '{OPTIONAL_PATTERNS}'"),
        );
        let quadrat = |arguments: &str| measure(&project.command(arguments), &[0]);
        publish_changeset(&project, 0, athletes, random);
        quadrat("follow i.ttl --once --seed seed.nt")
            .print_row(&format!("`follow --seed`, {count} triples"), "");

        project.write(
            "q.rq",
            format!(
                "{PREFIXES} CONSTRUCT {{ {REQUIRED_PATTERNS} . {OPTIONAL_PATTERNS} }} WHERE {{ {REQUIRED_PATTERNS} OPTIONAL {{ {OPTIONAL_PATTERNS} }} }}"
            ),
        );
        let full_query = quadrat("query --store replica --query-file q.rq --format nt")
            .print_row("Evaluating the interest once, with `query`", "");
        (1..=BATCHED_CHANGESETS)
            .for_each(|number| publish_changeset(&project, number, athletes, random));
        let batch = quadrat("follow i.ttl --once");
        let singles = (1..=SINGLE_CHANGESETS).map(|number| {
            publish_changeset(&project, BATCHED_CHANGESETS + number, athletes, random);
            quadrat("follow i.ttl --once")
        });
        let singles = singles.reduce(Cost::plus).unwrap();
        let batched_seconds = batch.wall / BATCHED_CHANGESETS as f64;
        let single_seconds = singles.wall / SINGLE_CHANGESETS as f64;
        // Both arguments are the seconds for one changeset.
        let ratios = |seconds: f64, baseline: Option<f64>| {
            let growth = baseline.map(|baseline| {
                format!("; {:.2}x the time with a tenth of the replica", seconds / baseline)
            });
            format!(
                "{:.0} triples/s; {:.0}x the speed of evaluating again{}",
                CHANGESET_TRIPLES as f64 / seconds,
                full_query.wall / seconds,
                growth.unwrap_or_default()
            )
        };
        batch.print_row(
            &format!("`follow`, {BATCHED_CHANGESETS} changesets in one run"),
            &ratios(batched_seconds, batched_baseline),
        );
        singles.print_row(
            &format!("`follow`, {SINGLE_CHANGESETS} changesets in a run each"),
            &ratios(single_seconds, single_baseline),
        );
        batched_baseline = Some(batched_seconds);
        single_baseline = Some(single_seconds);
    }
}
