//! Tests of the GraphQL API of `quadrat serve`: the built-in mappings, custom mappings, and the
//! limits on queries. A *mapping* is a GraphQL schema whose directives locate each field in the RDF
//! data.

use super::serve_trig;
use crate::support::{Project, ServeProcess};
use serde_json::{Value, json};

/// Sample data for the built-in schema of the Linked Data Aggregator, an older GraphQL service.
const BIOLOGY: &str = r#"PREFIX s: <http://schema.org/> PREFIX dwc: <http://rs.tdwg.org/dwc/terms/> PREFIX dwciri: <http://rs.tdwg.org/dwc/iri/>
    PREFIX tn: <http://rs.tdwg.org/ontology/voc/TaxonName#> PREFIX tp: <http://rs.tdwg.org/ontology/voc/Person#>
    :papers {
        :work a s:ScholarlyArticle ; s:name "On <i>Begonia</i> if a < b"@en, "Sobre"@es ; s:creator <https://orcid.org/0000-1> ; s:citation :older ;
            s:identifier [ s:propertyID "doi" ; s:value "10.1/x" ], [ s:propertyID "handle" ; s:value "h" ] ; s:datePublished "2001", "1999" ; s:volumeNumber 07 .
        :copy s:sameAs :work ; s:about :topic . :figure a s:ImageObject ; s:isPartOf :work ; s:description "Leaf" . :chapter s:isPartOf :work .
    }
    <https://orcid.org/0000-1> tp:forenames "Ada" ; s:familyName "Byron" ; s:affiliation :lab .
    :profile s:sameAs <https://orcid.org/0000-1>, <http://www.wikidata.org/entity/Q7>, <https://www.researchgate.net/profile/Ada> ; s:image [ s:contentUrl :face ] .
    :lab a s:Organization ; s:name "Lab" ; s:identifier [ s:propertyID "ROR" ; s:value "r1" ] .
    :sheet a dwc:PreservedSpecimen ; dwc:institutionCode "K" ; dwc:catalogNumber "12" ; dwciri:recordedBy :profile ; s:sameAs <https://gbif.org/occurrence/5> .
    :name a tn:TaxonName ; tn:nameComplete "Begonia" ; s:isBasedOn :work ; tn:hasBasionym :base . :other tn:hasBasionym :base ; s:isBasedOn :older .
    :taxon a s:Taxon ; s:name "Begonia" ; s:scientificName :name ; s:taxonRank "genus", :genus ; s:parentTaxon :family . :book s:about :taxon .
"#;

/// Sends `query`, asserts that it has no errors, and returns its `data`. A `:` at the start of a
/// string stands for `http://example.org/`.
#[track_caller]
fn query_data(server: &ServeProcess, query: &str) -> Value {
    let mut response = server.graphql(&query.replace("\":", "\"http://example.org/"), Value::Null);
    assert!(response.get("errors").is_none(), "{response}");
    response["data"].take()
}

#[test]
fn the_linked_data_aggregator_schema_answers_its_queries() {
    let (_project, server) = serve_trig(BIOLOGY, "");
    let cases = [
        ("{ hello none: work(id: \":none\") { id } }", json!({"hello": "Hello World!", "none": null})),
        (
            "{ work(id: \":work\") { titles { lang title } doi datePublished volumeNumber sameAs figures { id caption container { doi formattedCitation } }
                cites { id } cited_by { id } about { id type } scientificNames { name } } }",
            json!({"work": {"titles": [{"lang": "en", "title": "On Begonia if a < b"}, {"lang": "es", "title": "Sobre"}], "doi": "10.1/x",
                "datePublished": "1999", "volumeNumber": "07", "sameAs": [":copy"],
                "figures": [{"id": ":figure", "caption": "Leaf", "container": [{"doi": "10.1/x", "formattedCitation": null}]}],
                "cites": [{"id": ":older"}], "cited_by": [], "about": [{"id": ":taxon", "type": ["Taxon"]}, {"id": ":topic", "type": ["Thing"]}],
                "scientificNames": [{"name": ["Begonia"]}]}}),
        ),
        (
            "{ work(id: \":work\") { author { name givenName orcid wikidata researchgate thumbnailUrl affiliation { name } works { id } images { id }
                scientificNames { id } recorded { name } identified { id } } } }",
            json!({"work": {"author": [{"name": "Ada Byron", "givenName": "Ada", "orcid": "0000-1", "wikidata": "Q7", "researchgate": "Ada",
                "thumbnailUrl": ":face", "affiliation": [{"name": ["Lab"]}], "works": [{"id": ":work"}], "images": [{"id": ":figure"}],
                "scientificNames": [{"id": ":name"}], "recorded": [{"name": "K 12"}], "identified": []}]}}),
        ),
        (
            "{ specimen(id: \":sheet\") { name gbif } thing(id: \":sheet\") { type } organisation(id: \":lab\") { ror ringgold type } }",
            json!({"specimen": {"name": "K 12", "gbif": "5"}, "thing": {"type": ["Sample"]}, "organisation": {"ror": "r1", "ringgold": null, "type": ["Organization"]}}),
        ),
        (
            "{ taxon(id: \":taxon\") { taxonRank parentTaxon { childTaxon { name } } references { id } scientificName { alternateName { id } subjectOf { id } } } }",
            json!({"taxon": {"taxonRank": "genus", "parentTaxon": {"childTaxon": [{"name": "Begonia"}]}, "references": [{"id": ":book"}, {"id": ":work"}],
                "scientificName": {"alternateName": [{"id": ":base"}, {"id": ":other"}], "subjectOf": [{"id": ":older"}, {"id": ":work"}]}}}),
        ),
        (
            "{ search(query: \"Begonia\") { query results { id type score } } }",
            json!({"search": {"query": null, "results": [{"id": ":name", "type": ["TaxonName"], "score": null}, {"id": ":taxon", "type": ["Taxon"], "score": null}]}}),
        ),
    ];
    for (query, expected) in cases {
        assert_eq!(query_data(&server, query), expected);
    }
    let query =
        "query($text: String) { thing(id: $text) { id } search(query: $text) { results { id } } }";
    for text in [json!("x> ?p ?o } #"), json!("\" } UNION { ?value ?p ?o } #"), Value::Null] {
        let response = server.graphql(query, json!({"text": text}));
        assert!(
            response["data"]["thing"].is_null()
                && !response.to_string().contains("\"id\"")
                && response.get("errors").is_none(),
            "{response}"
        );
    }
    server.get("/graphql?query=%7Bhello%7D").assert_response(200, "Hello");
    server
        .send("POST /graphql", &[], "{\"query\": \"{hello}\", \"variables\": []}")
        .assert_response(200, "Hello");
    server.send("POST /graphql", &[], "{").assert_response(400, "errors");
    assert_eq!(
        server.graphql("{\n nothing }", Value::Null)["errors"][0]["locations"][0]["line"],
        2
    );
}

#[test]
fn depth_and_cost_are_limited() {
    let family: String = (0..200).map(|n| format!(":t{n} <http://schema.org/parentTaxon> :top ; <http://schema.org/name> 'x', 'y{n}' . ")).collect();
    let (_project, server) = serve_trig(&family, "");
    let nested = |times: usize| {
        format!(
            "{{ taxon(id: \"http://example.org/top\") {{ {} id {} }} }}",
            "childTaxon { parentTaxon { ".repeat(times),
            "} } ".repeat(times)
        )
    };
    let doubling: String =
        (0..30).map(|n| format!("fragment f{n} on Query {{ ...f{0} ...f{0} }} ", n + 1)).collect();
    for (query, text) in [
        (nested(6), "too deep"),
        (nested(4), "too expensive"),
        (format!("{{ ...f0 }} {doubling} fragment f30 on Query {{ hello }}"), "too large"),
    ] {
        let response = server.graphql(&query, Value::Null);
        assert!(
            response.get("data").is_none() && response.to_string().contains(text),
            "{response}"
        );
    }
    assert_eq!(
        query_data(&server, &nested(1))["taxon"]["childTaxon"].as_array().unwrap().len(),
        200
    );
    assert_eq!(
        query_data(&server, "{ search(query: \"x\") { results { name } } }")["search"]["results"]
            .as_array()
            .unwrap()
            .len(),
        10
    );
}

#[test]
fn the_index_schema_exposes_statistics_and_status() {
    let (project, endpoint) = (
        Project::new(),
        crate::support::MockServer::new(":a a :C ; :p 1, 2 . :b a :C . :c a :D ."),
    );
    project
        .write("list.txt", format!("{}\nhttp://127.0.0.1:1/sparql", endpoint.url))
        .quadrat("catalog status list.txt -o status.ttl")
        .succeeded();
    project.quadrat(&format!("run --endpoint {} --rate 500", endpoint.url)).succeeded();
    let server = project.serve("output/index.trig status.ttl");
    let data = query_data(
        &server,
        "{ datasets { endpoint verdict triples classes(limit: 1) { iri entities properties { triples } } status { online uptime7d } } }",
    );
    let expected = json!([
        {"endpoint": endpoint.url, "verdict": "complete", "triples": 5, "status": {"online": true, "uptime7d": 1.0},
            "classes": [{"iri": ":C", "entities": 2, "properties": [{"triples": 2}, {"triples": 2}]}]},
        {"endpoint": "http://127.0.0.1:1/sparql", "verdict": null, "triples": null, "classes": [], "status": {"online": false, "uptime7d": 0.0}},
    ]);
    assert_eq!(data["datasets"], expected);
    let query = format!(
        "{{ a: datasets(class: \":D\") {{ triples }} b: datasets(property: \"no IRI\") {{ triples }} dataset(endpoint: \"{}\") {{ properties(offset: 1) {{ iri }} }} }}",
        endpoint.url
    );
    assert_eq!(
        query_data(&server, &query),
        json!({"a": [{"triples": 5}], "b": [], "dataset": {"properties": [{"iri": ":p"}]}})
    );
}

#[test]
fn a_custom_mapping_is_served_and_validated() {
    let project = Project::new();
    let prefix_declaration =
        "\u{feff}extend schema @prefix(name: \"\", iri: \"http://example.org/\")\r\n";
    project.write_turtle("data.ttl", ":a :age 30 ; :knows :b . :b :age 7 ; :isYoung true .");
    project.write("m.graphql", format!("{prefix_declaration}type Query {{ older(than: Int = 10): [Person] @pattern(is: \"?value :age ?age FILTER(?age > ?than)\") }}
        type Person {{ id: ID age: Int isYoung: Boolean friends: [Person] @path(is: \":knows\") }}"));
    let data = query_data(
        &project.serve("data.ttl --mapping m.graphql"),
        "{ older { id friends { age isYoung } } all: older(than: 0) { age } }",
    );
    assert_eq!(
        data,
        json!({"older": [{"id": ":a", "friends": [{"age": 7, "isYoung": true}]}], "all": [{"age": 30}, {"age": 7}]})
    );
    for (field, text) in [
        ("a: String @path(is: \"x:y\")", "m.graphql:2: Query.a"),
        ("a: String @pattern(is: \"?s ?p ?o\")", "?value"),
        ("a: Nothing @self", "Nothing"),
    ] {
        project
            .write("m.graphql", format!("{prefix_declaration}type Query {{ {field} }}"))
            .quadrat("serve data.ttl --mapping m.graphql")
            .assert_exit(2, &[text]);
    }
}
