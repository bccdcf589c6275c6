//! A randomized test of `quadrat follow`. It generates interests (graph patterns to replicate) and
//! changesets, and kills the program at random moments. After each completed run, the replica must
//! equal Oxigraph's result for `CONSTRUCT { bgp ogp } WHERE { bgp OPTIONAL { ogp } }` on the
//! source.

use super::EMBEDDED_TARGET;
use super::targets::endpoint_target;
use crate::load::canonical_quads;
use crate::support::{Delivery, IRAP, MockResponse, MockServer, PREFIXES, Project, n_triples};
use fastrand::Rng;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;
use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

/// The triples of the source dataset, each as a Turtle statement.
type SourceTriples = BTreeSet<String>;

/// The required or the optional part of an interest, as SPARQL text.
#[derive(Debug, Default)]
struct PatternGroup {
    patterns: String,
    filter: String,
}

fn random_resource(random: &mut Rng) -> String {
    // Low numbers are more likely, so that some resources have many links.
    let limit = random.usize(1..7);
    format!(":r{}", random.usize(..limit))
}

fn random_triple(random: &mut Rng) -> String {
    let object =
        if random.u8(..5) == 0 { random.u8(..4).to_string() } else { random_resource(random) };
    format!("{} :p{} {object} .", random_resource(random), random.u8(..4))
}

/// Generates patterns that form stars, chains, cycles and products, and adds their variables to
/// `variables`. Each optional pattern has a variable that the required patterns lack. Otherwise the
/// `CONSTRUCT` would invent its triple even when the optional part does not match.
fn random_group(random: &mut Rng, variables: &mut Vec<String>, is_optional: bool) -> PatternGroup {
    let mut patterns = String::new();
    let required = variables.len();
    for _ in 0..random.usize(1..if is_optional { 3 } else { 5 }) {
        // Picks a new variable, a resource, or an existing variable from `first_variable` on.
        let mut term =
            |new_variable_percent: u8, first_variable: usize, random: &mut Rng| match random
                .u8(..100)
            {
                chance if chance < new_variable_percent || variables.len() == first_variable => {
                    variables.push(format!("?v{}", variables.len()));
                    variables[variables.len() - 1].clone()
                }
                90.. if first_variable == 0 => random_resource(random),
                _ => variables[random.usize(first_variable..variables.len())].clone(),
            };
        let mut nodes =
            [term(5, 0, random), term(70, if is_optional { required } else { 0 }, random)];
        if random.u8(..4) == 0 {
            nodes.reverse();
        }
        let predicate = if random.u8(..12) == 0 {
            term(100, 0, random)
        } else {
            format!(":p{}", random.u8(..3))
        };
        patterns += &format!("{} {predicate} {} . ", nodes[0], nodes[1]);
    }
    let [a, b] = [(); 2].map(|()| &variables[random.usize(..variables.len())]);
    let filters =
        [format!("{a} != {b}"), format!("isIRI({a})"), format!("{a} > 1 || STR({a}) < STR({b})")];
    let filter = filters.get(random.usize(..8)).map(|filter| format!("FILTER({filter})"));
    PatternGroup { patterns, filter: filter.unwrap_or_default() }
}

/// Evaluates each interest, a required and an optional group, on `source`. Returns the union.
fn expected_replica(interests: &[[PatternGroup; 2]], source: &SourceTriples) -> Vec<String> {
    let store = Store::new().unwrap();
    store.load_from_slice(RdfFormat::NTriples, &n_triples(&source.iter().join("\n"))).unwrap();
    let results = interests.iter().map(|[required, optional]| {
        let PatternGroup { patterns: bgp, filter } = required;
        let PatternGroup { patterns: ogp, filter: condition } = optional;
        let query = format!("{PREFIXES} CONSTRUCT {{ {bgp} {ogp} }} WHERE {{ {bgp} {filter} OPTIONAL {{ {ogp} {condition} }} }}");
        let query = SparqlEvaluator::new().without_optimizations().parse_query(&query).unwrap();
        let QueryResults::Graph(graph) = query.on_store(&store).execute().unwrap() else { unreachable!() };
        graph.map(|triple| format!("{} .\n", triple.unwrap())).join("")
    });
    canonical_quads(&results.collect::<String>())
}

/// Changes `source` at random, and returns the kind and the Turtle of each file of that changeset.
fn random_changeset(random: &mut Rng, source: &mut SourceTriples) -> [(&'static str, String); 4] {
    let cleared = (random.u8(..3) == 0).then(|| random_resource(random) + " ");
    let is_cleared =
        |triple: &String| cleared.as_ref().is_some_and(|subject| triple.starts_with(subject));
    let cleared_triples = source.iter().filter(|triple| is_cleared(triple)).cloned().collect_vec();
    source.retain(|triple| !is_cleared(triple));
    let removed_percent = random.u8(..60);
    let mut removed =
        source.iter().filter(|_| random.u8(..100) < removed_percent).cloned().collect_vec();
    removed.push(random_triple(random));
    removed.iter().for_each(|triple| _ = source.remove(triple));
    let added = (0..random.usize(..25)).map(|_| random_triple(random)).collect_vec();
    let reinserted = cleared_triples.into_iter().filter(|_| random.bool()).collect_vec();
    source.extend(added.iter().chain(&reinserted).cloned());
    let clear = cleared.map(|subject| subject + "<http://dbpedia.org/delete> ' ?p ?o ' .");
    [
        ("clear", clear.unwrap_or_default()),
        ("removed", removed.join("\n")),
        ("added", added.join("\n")),
        ("reinserted", reinserted.join("\n")),
    ]
}

/// Whether the target endpoint hangs at its next update, before or after it executes the update.
#[derive(Clone, Copy, PartialEq)]
enum Hang {
    Off,
    BeforeUpdate,
    AfterUpdate,
    /// The endpoint has hung, so it is time to kill the program.
    Triggered,
}

/// Follows ten random changesets. `seed` also chooses the kind of target, the way that partial
/// matches are tracked, and whether an output feed or the partial matches are checked at the end.
fn check_random_case(seed: u64) {
    let (random, project) = (&mut Rng::with_seed(seed), Project::new());
    let is_remote = seed % 2 == 1;
    let is_live = seed % 3 == 2;
    let is_seeded = random.bool();
    let hang = Arc::new(Mutex::new(Hang::Off));
    let server_hang = hang.clone();
    let target = MockServer::with_handler("", move |request, data| {
        let mut hang = server_hang.lock().unwrap();
        if *hang == Hang::Off || !request.body.contains(" DATA") {
            return data.execute(request);
        } else if std::mem::replace(&mut *hang, Hang::Triggered) == Hang::AfterUpdate {
            data.execute(request);
        }
        MockResponse::new(204, "").delivered(Delivery::Never)
    });
    let source_endpoint = MockServer::new("");
    let interests = (0..random.usize(1..3)).map(|_| {
        let mut variables = Vec::new();
        let bgp = random_group(random, &mut variables, false);
        [
            bgp,
            if random.u8(..4) > 0 {
                random_group(random, &mut variables, true)
            } else {
                PatternGroup::default()
            },
        ]
    });
    let interests = interests.collect_vec();
    let method = if is_live { "LIVE_ON_SOURCE" } else { "LOCAL" };
    let mut file = format!(
        "{IRAP} :s {} ; i:piTrackingMethod '{method}' ; qd:outputFeed 'out' .",
        if is_remote { endpoint_target(&target) } else { EMBEDDED_TARGET.into() }
    );
    if seed % 4 > 1 {
        file = file.replace("qd:outputFeed 'out'", "i:piStoreBaseURI 'aside'");
    }
    for [required, optional] in &interests {
        let PatternGroup { patterns: bgp, filter } = required;
        let PatternGroup { patterns: ogp, filter: condition } = optional;
        file += &format!(
            "[] i:subscriber :s ; i:changesetBaseURI 'feed' ; i:sourceEndpoint '{}' ; i:bgp '{bgp}{filter}' ; i:ogp '{ogp}{condition}' .\n",
            source_endpoint.url
        );
    }
    let mut source: SourceTriples =
        (0..if is_seeded { 30 } else { 0 }).map(|_| random_triple(random)).collect();
    project.write_turtle("i.ttl", &file).write_turtle("seed.ttl", &source.iter().join("\n"));
    let flags = if is_seeded { "--seed seed.ttl" } else { "" };
    let replica = || {
        if is_remote {
            canonical_quads(&target.data().triples())
        } else {
            project.dump_store("replica")
        }
    };

    let mut last_run_time = Duration::from_millis(20);
    for number in 0..10 {
        let files = random_changeset(random, &mut source);
        project.publish_changeset(
            number,
            &files.each_ref().map(|(kind, text)| (*kind, text.as_str())),
        );
        source_endpoint.data().update(&format!(
            "{PREFIXES} CLEAR ALL ; INSERT DATA {{ {} }}",
            source.iter().join("\n")
        ));
        if random.bool() {
            *hang.lock().unwrap() =
                random.choice([Hang::Off, Hang::BeforeUpdate, Hang::AfterUpdate]).unwrap();
            let mut command = project.command(&format!("follow i.ttl --once --rate 5000 {flags}"));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let deadline = Instant::now() + last_run_time.mul_f64(random.f64() * 1.2);
            while Instant::now() < deadline && *hang.lock().unwrap() != Hang::Triggered {
                std::thread::sleep(Duration::from_micros(200));
            }
            child.kill().and_then(|()| child.wait()).unwrap();
            *hang.lock().unwrap() = Hang::Off;
        }
        // Sometimes skip this run, so that the next run has more to do than the killed one had.
        if number == 9 || random.u8(..5) > 0 {
            let started = Instant::now();
            project.follow(flags).succeeded();
            last_run_time = started.elapsed();
            assert_eq!(
                replica(),
                expected_replica(&interests, &source),
                "seed {seed}, changeset {number}: {file}"
            );
        }
    }
    if project.path("out").exists() {
        project.write_interest(
            "i:targetType 'TDB' ; i:targetEndpoint 'copy'",
            "i:bgp '?s ?p ?o' ; i:changesetBaseURI 'out'",
        );
        project.follow("").succeeded();
        assert_eq!(project.dump_store("copy"), replica(), "seed {seed}");
    } else if !is_live {
        // The replica and the partial matches together are the triples that match any one pattern.
        let single_patterns =
            interests.iter().flatten().flat_map(|group| group.patterns.split_inclusive(". "));
        let single_patterns = single_patterns
            .map(|pattern| {
                [
                    PatternGroup { patterns: pattern.into(), filter: String::new() },
                    PatternGroup::default(),
                ]
            })
            .collect_vec();
        let stored =
            replica().into_iter().chain(project.dump_store("aside")).sorted().collect_vec();
        assert_eq!(stored, expected_replica(&single_patterns, &source), "seed {seed}");
    }
}

#[test]
fn the_replica_equals_its_query_result_after_every_changeset() {
    let cases = std::env::var("PROPTEST_CASES").map_or(48, |count| count.parse().unwrap());
    std::thread::scope(|scope| {
        for first in 0..3 {
            scope.spawn(move || (first..cases).step_by(3).for_each(check_random_case));
        }
    });
}
