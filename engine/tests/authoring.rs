//! Tests the tools for rule authors (`rules new`, `check`, `explain`, `test` and `run --only`), and
//! applies them to the rule sets that ship in `rules/`.

use crate::support::{Project, action};
use std::path::Path;

const REPOSITORY: &str = env!("CARGO_MANIFEST_DIR");

#[test]
fn a_new_rule_set_passes_its_check_and_its_tests_and_runs() {
    let project = Project::new();
    project.quadrat("rules new mine").succeeded();
    project.quadrat("rules new mine").assert_exit(2, &["already there"]);
    project.quadrat("rules check mine").assert_exit(0, &["all well"]);
    project.quadrat("rules test mine").assert_exit(0, &["1 passed, 0 failed"]);
    assert!(project.quadrat("run --rules mine").succeeded().trig.contains("labels> 42"));

    project.write_turtle("mine/tests/trees.ttl", ":a rdfs:label 'one' .");
    project
        .quadrat("rules test mine")
        .assert_exit(1, &["FAILED  trees", "labels> 3 .\n+", "labels> 1 ."]);
    project.quadrat("rules test mine --bless").succeeded();
    project.quadrat("rules test mine").succeeded();
}

#[test]
fn expected_graphs_are_compared_up_to_blank_node_labels() {
    let project = Project::with_actions(&["INSERT DATA { _:a :p _:b . _:b :p _:a ; :q [ :r 1 ] }"]);
    project.write("rules/r/tests/t.ttl", "").write_turtle(
        "rules/r/tests/t.expected.trig",
        "_:z :r 1 . _:y :q _:z ; :p _:x . _:x :p _:y .",
    );
    project.quadrat("rules test rules/r").succeeded();
    project.write_turtle(
        "rules/r/tests/t.expected.trig",
        "_:z :r 1 . _:y :q _:z ; :p _:y . _:x :p _:y .",
    );
    project.quadrat("rules test rules/r").assert_exit(1, &["FAILED"]);
}

#[test]
fn check_gives_the_line_and_column_of_each_error() {
    let project = Project::new();
    project.write_turtle(
        "r/_manifest.ttl",
        r#"
<> a mf:Manifest ; mf:entries ( <gone.ttl> <broken.ttl>
  [ mf:action '''
    INSERT { ?s :p ?o } WHERE { ?s :q "\\"" ; ; ?o } ''' ]
  [ mf:action '''
    INSERT { ?s ex:p 1 } WHERE { ?s ?p ?o } ''' ]
  [ mf:action '''
    INSERT { ?s :p 1 } WHERE { ?s ?p ?o BIND(1 AS ?o) } ''' ]
  [ mf:action '''
    LOAD <file:///input/none.ttl> ''' ] ) ."#,
    );
    project.write_turtle("r/broken.ttl", "\n<> a kgi:TestQuery ;\n  kgi:query ] .");
    project.quadrat("rules check r").assert_exit(
        2,
        &[
            "r/_manifest.ttl:2:33: error",
            "r/_manifest.ttl:4:52: error",
            "WHERE { ?s :q",
            "r/_manifest.ttl:6:17: error",
            "add `PREFIX ex:",
            "r/_manifest.ttl:8:51: error",
            "already bound",
            "r/_manifest.ttl:10:11: error",
            "r/broken.ttl:3:13: error",
            "6 error(s), 0 warning(s)",
        ],
    );
}

#[test]
fn check_warns_of_likely_mistakes_in_valid_rules() {
    let project = Project::with_entries(&[
        "[ kgi:onSucess ( ) ]".into(),
        action("INSERT { ?s :a ?nmae } WHERE { ?s :late ?name }"),
        action("INSERT { :s :late ?v, ?w } WHERE { BIND(CONCAT(YEAR(NOW())) AS ?v) BIND(qd:rowcap() AS ?w) }"),
    ].concat().replace("[ kgi:onS", "[ a mf:ManifestEntry ; kgi:onS"));
    project.write_turtle("rules/r/orphan.ttl", ":a :b :c .");
    project.quadrat("rules check rules/r").assert_exit(
        0,
        &[
            "did you mean kgi:onSuccess?",
            "?nmae, which is never bound",
            "is ?name",
            "reads <http://example.org/late>",
            "Corese's dialect",
            "the nearest is qd:rowCap",
            "orphan.ttl:1:1: warning",
            "0 error(s), 6 warning(s)",
        ],
    );
}

#[test]
fn explain_shows_the_order_and_the_queries() {
    let project = Project::new();
    project.quadrat("rules new mine").succeeded();
    project.quadrat("rules explain mine").assert_exit(
        0,
        &[
            "[test] _manifest.ttl#has-labels",
            "on failure:",
            "| SELECT * WHERE { ?s rdfs:label ?label . }",
        ],
    );
    project
        .quadrat("rules explain mine --mermaid")
        .assert_exit(0, &["flowchart LR", "main1 -->|on success| main2"]);
}

#[test]
fn the_only_flag_runs_one_rule_and_the_rules_it_requires() {
    let project = Project::new();
    let run = project
        .write_turtle("d.ttl", ":a a :C ; :p 'x'@en .")
        .quadrat("run --endpoint d.ttl --only pairs.ttl");
    run.assert_exit(0, &["void:entities 1", "void:propertyPartition"]);
    assert!(!run.stdout.contains("language") && !project.path("output").exists());
    project.quadrat("run --only nonesuch").assert_exit(2, &["no rule is called"]);
    project.quadrat("run --only counts").assert_exit(2, &["several rules"]);
}

#[test]
fn every_shipped_rule_set_is_listed_checked_tested_and_built_in() {
    let project = Project::new();
    let listed = project.quadrat("rules list").succeeded().stdout;
    for entry in Path::new(REPOSITORY).join("rules").read_dir().unwrap() {
        let folder = entry.unwrap().path();
        let name = folder.file_name().unwrap().to_str().unwrap();
        assert!(listed.contains(name) && folder.join("README.md").exists(), "{name}");
        project
            .run_command(project.command("rules check").arg(&folder))
            .assert_exit(0, &["all well"]);
        project.run_command(project.command("rules test").arg(&folder)).succeeded();
        let run = project.quadrat(&format!("run --rules {name}"));
        run.assert_exit(0, &["4 complete, 1 partial"]);
        assert!(
            run.problem_kinds().is_empty() && run.summary["quads"].as_u64() > Some(0),
            "{name}: {}",
            run.summary
        );
    }
}

#[test]
fn check_shows_two_like_problems_of_one_file() {
    let project = Project::new();
    let action =
        |timeout| format!("[ kgi:timeout '{timeout}' ; mf:action 'INSERT DATA {{ :a :b :c }}' ]");
    let entry = format!(
        "<#e> a mf:ManifestEntry ; kgi:onSuccess ( {} {} ) .",
        action("soon"),
        action("never")
    );
    project.write_turtle(
        "r/_manifest.ttl",
        &format!("<> a mf:Manifest ; mf:entries ( <#e> ) . {entry}"),
    );
    let run = project.quadrat("rules check r");
    let printed = run.stdout + &run.stderr;
    assert!(printed.contains("soon") && printed.contains("never"), "{printed}");
    assert_eq!(printed.matches("ignored").count(), 2, "{printed}");
}
