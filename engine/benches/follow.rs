//! Following a feed, with a replica of one size and of ten times that.

use crate::measure::{Cost, cost};
use crate::support::{PREFIXES, Project};
use std::fmt::Write;

const BGP: &str = "?a a :Athlete ; :goals ?n ; :team ?t . ?t :country ?c";
const OGP: &str = "?a :page ?p";
const CHANGESETS: usize = 200;
/// Triples in one changeset, of which a hundredth fit a pattern.
const SIZE: usize = 10_000;
/// Of the changesets, so many more get a run each.
const SINGLES: usize = 50;
const E: &str = "http://example.org";

/// Four triples, all of interest.
fn athlete(n: usize) -> [String; 4] {
    [
        format!("<http://www.w3.org/1999/02/22-rdf-syntax-ns#type> <{E}/Athlete>"),
        format!("<{E}/goals> \"{}\"^^<http://www.w3.org/2001/XMLSchema#integer>", n % 300),
        format!("<{E}/team> <{E}/t{}>", n % 100),
        format!("<{E}/page> <https://example.com/{n}>"),
    ]
    .map(|rest| format!("<{E}/a{n}> {rest} .\n"))
}

fn publish(project: &Project, number: usize, athletes: usize, random: &mut fastrand::Rng) {
    let files = ["removed", "added"].map(|kind| {
        let mut text = String::new();
        for line in 0..SIZE / 2 {
            // Half of the additions are about athletes who are new.
            let n = random.usize(..if kind == "added" { 2 * athletes } else { athletes });
            let (property, value) = (random.usize(..400), random.u32(..));
            match line % 400 {
                0 if kind == "added" => text += &athlete(n).concat(),
                0..4 if kind == "added" => {}
                0..4 => text += &athlete(n)[random.usize(..4)],
                _ => writeln!(text, "<{E}/r{n}> <{E}/p{property}> \"Some text, {value}\"@en .")
                    .unwrap(),
            }
        }
        (kind, text)
    });
    project.changeset("feed", &format!("2015-01-01-00-{number:06}"), &files);
}

pub fn run(triples: usize) {
    let mut tenth: Option<[f64; 2]> = None;
    for count in [triples, 10 * triples] {
        let (project, athletes, random) =
            (Project::new(), count / 4, &mut fastrand::Rng::with_seed(1));
        let teams = (0..100).map(|n| format!("<{E}/t{n}> <{E}/country> <{E}/c{}> .\n", n % 7));
        project.write("seed.nt", (0..athletes).flat_map(athlete).chain(teams).collect::<String>());
        project.interest(
            "i:targetType 'TDB' ; i:targetEndpoint 'replica' ; i:piStoreBaseURI 'aside'",
            &format!("i:bgp '{BGP}' ; i:ogp '{OGP}'"),
        );
        let quadrat = |arguments: &str| cost(&project.command(arguments), &[0]);
        publish(&project, 0, athletes, random);
        quadrat("follow i.ttl --once --seed seed.nt")
            .print(&format!("`follow --seed`, {count} triples"), "");

        project.write(
            "q.rq",
            format!(
                "{PREFIXES} CONSTRUCT {{ {BGP} . {OGP} }} WHERE {{ {BGP} OPTIONAL {{ {OGP} }} }}"
            ),
        );
        let again = quadrat("query --store replica --query-file q.rq --format nt")
            .print("Evaluating the interest once, with `query`", "");
        (1..=CHANGESETS).for_each(|number| publish(&project, number, athletes, random));
        let batch = quadrat("follow i.ttl --once");
        let singles = (1..=SINGLES).map(|number| {
            publish(&project, CHANGESETS + number, athletes, random);
            quadrat("follow i.ttl --once")
        });
        let singles = singles.reduce(Cost::and).unwrap();
        let each = [batch.wall / CHANGESETS as f64, singles.wall / SINGLES as f64];
        let ratios = |at: usize| {
            let growth = tenth.map(|tenth| {
                format!("; {:.2}x the time with a tenth of the replica", each[at] / tenth[at])
            });
            format!(
                "{:.0} triples/s; {:.0}x the speed of evaluating again{}",
                SIZE as f64 / each[at],
                again.wall / each[at],
                growth.unwrap_or_default()
            )
        };
        batch.print(&format!("`follow`, {CHANGESETS} changesets in one run"), &ratios(0));
        singles.print(&format!("`follow`, {SINGLES} changesets in a run each"), &ratios(1));
        tenth = Some(each);
    }
}
