//! Random interests and changesets, with crashes, against Oxigraph's answer to the defining query.

use super::STORE;
use super::targets::endpoint;
use crate::load::triples;
use crate::support::{Delivery, IRAP, PREFIXES, Project, Reply, Server, n_triples};
use fastrand::Rng;
use itertools::Itertools;
use oxigraph::io::RdfFormat;
use oxigraph::sparql::{QueryResults, SparqlEvaluator};
use oxigraph::store::Store;
use std::collections::BTreeSet;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

type Source = BTreeSet<String>;

/// Triple patterns, and a filter.
#[derive(Debug, Default)]
struct Group(String, String);

fn resource(random: &mut Rng) -> String {
    // A few are common, so that some have many links.
    let limit = random.usize(1..7);
    format!(":r{}", random.usize(..limit))
}

fn triple(random: &mut Rng) -> String {
    let object = if random.u8(..5) == 0 { random.u8(..4).to_string() } else { resource(random) };
    format!("{} :p{} {object} .", resource(random), random.u8(..4))
}

/// Stars, chains, cycles and products. Each optional pattern has a variable of its own, since the
/// query would make up the triples of any other.
fn group(random: &mut Rng, variables: &mut Vec<String>, is_optional: bool) -> Group {
    let (mut patterns, required) = (String::new(), variables.len());
    for _ in 0..random.usize(1..if is_optional { 3 } else { 5 }) {
        let mut place = |fresh: u8, from: usize, random: &mut Rng| match random.u8(..100) {
            chance if chance < fresh || variables.len() == from => {
                variables.push(format!("?v{}", variables.len()));
                variables[variables.len() - 1].clone()
            }
            90.. if from == 0 => resource(random),
            _ => variables[random.usize(from..variables.len())].clone(),
        };
        let mut ends =
            [place(5, 0, random), place(70, if is_optional { required } else { 0 }, random)];
        if random.u8(..4) == 0 {
            ends.reverse();
        }
        let predicate = if random.u8(..12) == 0 {
            place(100, 0, random)
        } else {
            format!(":p{}", random.u8(..3))
        };
        patterns += &format!("{} {predicate} {} . ", ends[0], ends[1]);
    }
    let [a, b] = [(); 2].map(|()| &variables[random.usize(..variables.len())]);
    let filters =
        [format!("{a} != {b}"), format!("isIRI({a})"), format!("{a} > 1 || STR({a}) < STR({b})")];
    Group(
        patterns,
        filters.get(random.usize(..8)).map(|own| format!("FILTER({own})")).unwrap_or_default(),
    )
}

fn expected(interests: &[[Group; 2]], source: &Source) -> Vec<String> {
    let store = Store::new().unwrap();
    store.load_from_slice(RdfFormat::NTriples, &n_triples(&source.iter().join("\n"))).unwrap();
    let answers = interests.iter().map(|[Group(bgp, filter), Group(ogp, condition)]| {
        let query = format!("{PREFIXES} CONSTRUCT {{ {bgp} {ogp} }} WHERE {{ {bgp} {filter} OPTIONAL {{ {ogp} {condition} }} }}");
        let query = SparqlEvaluator::new().without_optimizations().parse_query(&query).unwrap();
        let QueryResults::Graph(found) = query.on_store(&store).execute().unwrap() else { unreachable!() };
        found.map(|triple| format!("{} .\n", triple.unwrap())).join("")
    });
    triples(&answers.collect::<String>())
}

/// Changes `source`, and gives the changeset's files.
fn change(random: &mut Rng, source: &mut Source) -> [(&'static str, String); 4] {
    let cleared = (random.u8(..3) == 0).then(|| resource(random) + " ");
    let is_lost = |own: &String| cleared.as_ref().is_some_and(|subject| own.starts_with(subject));
    let lost = source.iter().filter(|own| is_lost(own)).cloned().collect_vec();
    source.retain(|own| !is_lost(own));
    let share = random.u8(..60);
    let mut removed = source.iter().filter(|_| random.u8(..100) < share).cloned().collect_vec();
    removed.push(triple(random));
    removed.iter().for_each(|own| _ = source.remove(own));
    let added = (0..random.usize(..25)).map(|_| triple(random)).collect_vec();
    let reinserted = lost.into_iter().filter(|_| random.bool()).collect_vec();
    source.extend(added.iter().chain(&reinserted).cloned());
    let clear = cleared.map(|subject| subject + "<http://dbpedia.org/delete> ' ?p ?o ' .");
    [
        ("clear", clear.unwrap_or_default()),
        ("removed", removed.join("\n")),
        ("added", added.join("\n")),
        ("reinserted", reinserted.join("\n")),
    ]
}

/// Whether the target is to hang at its next update, before or after it has carried that out.
#[derive(Clone, Copy, PartialEq)]
enum Trap {
    Off,
    Before,
    After,
    Sprung,
}

fn check(seed: u64) {
    let (random, project) = (&mut Rng::with_seed(seed), Project::new());
    let (is_remote, is_live, is_seeded) = (seed % 2 == 1, seed % 3 == 2, random.bool());
    let trap = Arc::new(Mutex::new(Trap::Off));
    let shared = trap.clone();
    let target = Server::with("", move |request, data| {
        let mut trap = shared.lock().unwrap();
        if *trap == Trap::Off || !request.body.contains(" DATA") {
            return data.obey(request);
        } else if std::mem::replace(&mut *trap, Trap::Sprung) == Trap::After {
            data.obey(request);
        }
        Reply::new(204, "").delivered(Delivery::Never)
    });
    let origin = Server::new("");
    let interests = (0..random.usize(1..3)).map(|_| {
        let mut variables = Vec::new();
        let bgp = group(random, &mut variables, false);
        [
            bgp,
            if random.u8(..4) > 0 { group(random, &mut variables, true) } else { Group::default() },
        ]
    });
    let interests = interests.collect_vec();
    let method = if is_live { "LIVE_ON_SOURCE" } else { "LOCAL" };
    let mut file = format!(
        "{IRAP} :s {} ; i:piTrackingMethod '{method}' ; qd:outputFeed 'out' .",
        if is_remote { endpoint(&target) } else { STORE.into() }
    );
    if seed % 4 > 1 {
        file = file.replace("qd:outputFeed 'out'", "i:piStoreBaseURI 'aside'");
    }
    for [Group(bgp, filter), Group(ogp, condition)] in &interests {
        file += &format!(
            "[] i:subscriber :s ; i:changesetBaseURI 'feed' ; i:sourceEndpoint '{}' ; i:bgp '{bgp}{filter}' ; i:ogp '{ogp}{condition}' .\n",
            origin.url
        );
    }
    let mut source: Source = (0..if is_seeded { 30 } else { 0 }).map(|_| triple(random)).collect();
    project.turtle("i.ttl", &file).turtle("seed.ttl", &source.iter().join("\n"));
    let flags = if is_seeded { "--seed seed.ttl" } else { "" };
    let held =
        || if is_remote { triples(&target.data().triples()) } else { project.held("replica") };

    let mut usual = Duration::from_millis(20);
    for number in 0..10 {
        let files = change(random, &mut source);
        project.publish(number, &files.each_ref().map(|(kind, text)| (*kind, text.as_str())));
        origin.data().update(&format!(
            "{PREFIXES} CLEAR ALL ; INSERT DATA {{ {} }}",
            source.iter().join("\n")
        ));
        if random.bool() {
            *trap.lock().unwrap() = random.choice([Trap::Off, Trap::Before, Trap::After]).unwrap();
            let mut command = project.command(&format!("follow i.ttl --once --rate 5000 {flags}"));
            let mut child = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
            let end = Instant::now() + usual.mul_f64(random.f64() * 1.2);
            while Instant::now() < end && *trap.lock().unwrap() != Trap::Sprung {
                std::thread::sleep(Duration::from_micros(200));
            }
            child.kill().and_then(|()| child.wait()).unwrap();
            *trap.lock().unwrap() = Trap::Off;
        }
        // Now and then the next run has more to do than the one that was killed.
        if number == 9 || random.u8(..5) > 0 {
            let started = Instant::now();
            project.follow(flags).succeeded();
            usual = started.elapsed();
            assert_eq!(
                held(),
                expected(&interests, &source),
                "seed {seed}, changeset {number}: {file}"
            );
        }
    }
    if project.path("out").exists() {
        project.interest(
            "i:targetType 'TDB' ; i:targetEndpoint 'copy'",
            "i:bgp '?s ?p ?o' ; i:changesetBaseURI 'out'",
        );
        project.follow("").succeeded();
        assert_eq!(project.held("copy"), held(), "seed {seed}");
    } else if !is_live {
        let fitting = interests.iter().flatten().flat_map(|own| own.0.split_inclusive(". "));
        let fitting =
            fitting.map(|own| [Group(own.into(), String::new()), Group::default()]).collect_vec();
        let both = held().into_iter().chain(project.held("aside")).sorted().collect_vec();
        assert_eq!(both, expected(&fitting, &source), "seed {seed}");
    }
}

#[test]
fn the_replica_is_the_answer_to_its_query_after_every_changeset() {
    let cases = std::env::var("PROPTEST_CASES").map_or(48, |own| own.parse().unwrap());
    std::thread::scope(|scope| {
        for first in 0..3 {
            scope.spawn(move || (first..cases).step_by(3).for_each(check));
        }
    });
}
