//! Tests `quadrat report`, which renders indexes and status files as a static web site. The tests
//! that use Chromium are ignored by default, as they need `chromedriver`, which `.ci/run` installs.

use crate::support::{Browser, MockDataset, MockResponse, MockServer, Project};
use itertools::Itertools;
use oxigraph::sparql::results::QueryResultsFormat;

/// Markup that every page has to show as text.
const SCRIPT: &str = "<script>alert(1)</script>";
/// A small dataset that describes itself.
const FOREST: &str = ":wood a void:Dataset ; dcterms:title 'Forêt' ; dcterms:description 'Trees, counted.'@en, 'Des arbres.'@fr ;
        dcterms:publisher [ rdfs:label 'A registry' ] .
    :oak a :Tree ; :near :ash ; :name 'oak'@en, 'chêne'@fr . :ash a :Tree ; :in :glade . :glade a :Place .";

/// A project with a report in the folder `site` on four endpoints: a good one, one with hostile
/// text, a partial one and an unreachable one.
fn project_with_report() -> Project {
    let hostile = format!(
        r#":d a void:Dataset ; dcterms:title '{SCRIPT}' ; dcterms:license <javascript:alert(2)> ;
            dcterms:description '"></p><img src=x onerror=alert(3)>' ; dcat:landingPage ' JavaScript://%0Aalert(4)' .
        <javascript:alert(5)> a <javascript:alert(6)>, '</script>{SCRIPT}', :Tree ."#
    );
    let servers = [
        MockServer::new(FOREST),
        MockServer::with_handler(&hostile, |request, data| MockResponse {
            headers: vec![("Server", SCRIPT.into())],
            ..data.answer(request)
        }),
        MockServer::with_handler(":a a :Place ; :name 'x'@de .", |request, data| {
            match request.query.contains("LANG(") {
                true => {
                    MockResponse::new(500, format!("timed out {SCRIPT}").replace("<script>", "<i>"))
                }
                false => data.answer(request),
            }
        }),
    ];
    let project = Project::new();
    let urls = servers.iter().map(|server| format!("{},", server.url)).join("\n");
    project.write("c.csv", format!("endpoint,title\n{urls}Slow\nhttp://127.0.0.1:1/sparql,Dead"));
    project.quadrat("catalog status c.csv -o s.ttl --rate 2000").succeeded();
    project.quadrat("run --catalog c.csv --rules index --rules quality --rate 2000").succeeded();
    project.quadrat("report s.ttl output/index.trig -o site").assert_exit(0, &["site/index.html"]);
    project
}

/// The sorted paths, relative to the project, of the endpoints' pages in the report folder `site`.
fn endpoint_pages(project: &Project, site: &str) -> Vec<String> {
    let files = project.path(&format!("{site}/endpoints")).read_dir().unwrap();
    files
        .map(|file| format!("{site}/endpoints/{}", file.unwrap().file_name().display()))
        .sorted()
        .collect()
}

#[test]
#[ignore = "needs chromedriver"]
fn the_table_is_sorted_and_searched_and_a_page_is_read_by_keyboard() {
    let project = project_with_report();
    let browser = Browser::new(1280);
    let titles = || browser.texts("tbody th a");
    browser.open(&project, "site/index.html");
    assert_eq!(titles(), ["Forêt", SCRIPT, "Slow", "Dead"]);
    assert_eq!(
        browser.texts("tbody tr:first-child td"),
        ["13", "3", "8", "complete", "online", "100%"]
    );
    assert_eq!(
        browser.texts("tbody tr:last-child td"),
        ["–", "–", "–", "unreachable", "offline: refused", "0%"]
    );
    browser.tab_to("Triples");
    browser.press("\n");
    assert_eq!(titles(), ["Slow", SCRIPT, "Forêt", "Dead"]);
    browser.tab_to("Verdict");
    browser.press("\n\n");
    assert_eq!(titles()[..2], ["Dead", "Slow"]);

    browser.open(&project, "site/index.html");
    browser.tab_to("state");
    browser.press("off");
    assert_eq!(titles(), ["Dead"]);
    browser.open(&project, "site/index.html");
    browser.tab_to("words");
    browser.press("FORET");
    assert_eq!((titles(), browser.texts("#shown")), (vec!["Forêt".into()], vec!["1 of 4".into()]));
    browser.tab_to("Forêt");
    browser.press("\n");
    assert_eq!(browser.texts(".card > p:not(.note)"), ["Trees, counted."]);
    assert!(browser.texts("dd").contains(&"A registry".into()));
    let bars = browser.texts(".bars li > *").join(" ");
    assert!(bars.starts_with("Tree 2 Place 1 ") && bars.ends_with("en 2 fr 2"), "{bars}");
    assert_eq!(
        (browser.texts(".diagram .box").len(), browser.texts(".diagram .link").len()),
        (3, 2)
    );
    assert_eq!(browser.texts(".scores summary").len(), 7);
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromedriver"]
fn the_search_finds_the_endpoints_that_use_a_term() {
    let project = project_with_report();
    let browser = Browser::new(1280);
    for (search, term, endpoints) in [
        ("tree", "http://example.org/Tree", &["Forêt", SCRIPT][..]),
        ("<https://example.org/name>", "http://example.org/name", &["Forêt", "Slow"]),
        ("dcat:landing", "http://www.w3.org/ns/dcat#landingPage", &[SCRIPT]),
        ("rdfs:", "http://www.w3.org/2000/01/rdf-schema#", &["Forêt"]),
    ] {
        browser.open(&project, "site/index.html");
        browser.open(&project, "site/terms.html");
        browser.tab_to("words");
        browser.press(search);
        assert_eq!(browser.texts("[open] .iri"), [term]);
        assert_eq!(browser.texts("[open] a"), endpoints);
    }
    assert!(browser.texts(".lead")[0].contains("1 of the 4"));
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromedriver"]
fn every_page_escapes_hostile_text_fits_a_phone_and_has_a_dark_theme() {
    let project = project_with_report();
    let browser = Browser::new(360);
    let mut all_text = String::new();
    for page in endpoint_pages(&project, "site")
        .into_iter()
        .chain(["site/index.html".into(), "site/terms.html".into()])
    {
        browser.open(&project, &page);
        all_text += &browser.texts("main").concat();
        let links =
            "[...document.links].every(a => ['file:', 'http:', 'https:'].includes(a.protocol))";
        assert_eq!(browser.evaluate(links), true, "{page}");
        let injected = "document.querySelectorAll('main img, main i, script:not([src])').length";
        assert_eq!(browser.evaluate(injected), 0, "{page}");
        assert_eq!(browser.evaluate("document.documentElement.scrollWidth"), 360, "{page}");
        let backgrounds = ["light", "dark"].map(|scheme| {
            browser.prefer_color_scheme(scheme);
            browser.evaluate("getComputedStyle(document.body).backgroundColor")
        });
        assert_ne!(backgrounds[0], backgrounds[1]);
    }
    for text in [
        SCRIPT,
        "javascript:alert(2)",
        "<img src=x",
        "javascript:alert(6)",
        "timed out <i>",
        "cannot connect",
    ] {
        assert!(all_text.contains(text), "{text}");
    }
    browser.assert_quiet();
}

#[test]
#[ignore = "needs chromedriver"]
fn a_thousand_endpoints_make_a_small_page_that_still_sorts_and_filters() {
    let project = Project::new();
    let service = |i: usize| {
        format!(
        "[] sd:endpoint <http://h{i}.example.org/> ; schema:serverStatus schema:Online ; qd:latency {i}.0 ;
            schema:dateModified '2026-01-01T00:00:00Z'^^xsd:dateTime ."
    )
    };
    project
        .write_turtle("s.ttl", &(0..1000).map(service).join("\n"))
        .quadrat("report s.ttl -o site")
        .succeeded();
    let browser = Browser::new(1280);
    browser.open(&project, "site/index.html");
    assert!(browser.evaluate("document.querySelectorAll('*').length").as_u64().unwrap() < 16_000);
    browser.tab_to("words");
    browser.press("h99");
    browser.tab_to("Latency");
    browser.press("\n");
    let shown = browser.texts("tbody th a");
    assert_eq!(
        (shown.len(), &*shown[0], &*shown[10]),
        (11, "http://h999.example.org/", "http://h99.example.org/")
    );
    browser.assert_quiet();
}

#[test]
fn the_example_queries_have_results_in_the_default_graph_and_in_a_named_one() {
    for trig in [FOREST.to_owned(), format!(":g {{ {FOREST} }}")] {
        let project = Project::new();
        let server = MockServer::new(&trig);
        let run = project.quadrat(&format!("run --report --rate 2000 --endpoint {}", server.url));
        assert!(run.stdout.contains("Report:  output/index.report/index.html\n"), "{}", run.stdout);
        let page = project.read(&endpoint_pages(&project, "output/index.report")[0]);
        let links = page
            .split(r#"class="button" href=""#)
            .skip(1)
            .map(|rest| rest.split('"').next().unwrap());
        let queries = links.map(|link| {
            url::Url::parse(link).unwrap().query_pairs().next().unwrap().1.into_owned()
        });
        let answers = queries
            .map(|query| MockDataset::new(&trig).answer_as(&query, 0, QueryResultsFormat::Csv));
        let rows = answers.map(|reply| String::from_utf8(reply.body).unwrap().lines().count() - 1);
        assert_eq!(rows.collect_vec(), [2, 2, 2]);
    }
}

#[test]
fn a_report_replaces_only_the_pages_that_it_generated() {
    let project = Project::new();
    project
        .write_turtle("a.ttl", FOREST)
        .write_turtle("b.ttl", FOREST)
        .write("site/endpoints/notes.html", "mine");
    for (flags, count) in [("--endpoint a.ttl --endpoint b.ttl", 3), ("--endpoint b.ttl", 2)] {
        project.quadrat(&format!("run {flags}")).succeeded();
        project.quadrat("report output/index.trig -o site --title <Mine>").succeeded();
        assert_eq!(endpoint_pages(&project, "site").len(), count);
    }
    assert!(
        !project.read("site/index.html").contains("<Mine>")
            && project.read("site/index.html").contains("Mine")
    );
    assert_eq!(project.read("site/endpoints/notes.html"), "mine");
    project
        .write("home/index.html", "mine")
        .quadrat("report output/index.trig -o home")
        .assert_exit(2, &["left as it is"]);
    assert_eq!(project.path("home").read_dir().unwrap().count(), 1);
    project.quadrat("report a.ttl -o other").assert_exit(2, &["tells of no endpoint"]);
    project
        .quadrat("report output/index.trig output/index.trig -o other")
        .assert_exit(2, &["in two of the indexes"]);
}
