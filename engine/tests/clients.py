"""Asks a server of the demo's index, at the URL given, with SPARQLWrapper and gql."""

import sys
from typing import Any

from gql import Client, gql
from gql.transport.requests import RequestsHTTPTransport
from rdflib import Graph
from SPARQLWrapper import GET, JSON, POST, POSTDIRECTLY, XML, SPARQLWrapper

PATTERN = "{ ?run <http://www.w3.org/ns/prov#used> ?e ; <urn:quadrat:verdict> ?verdict }"


def sparql_endpoints(url: str) -> set[str]:
    client = SPARQLWrapper(url, returnFormat=JSON)
    client.setQuery(f"SELECT ?e {PATTERN}")
    found = []
    for method in (GET, POST):
        client.setMethod(method)
        answer: Any = client.queryAndConvert()
        found.append({row["e"]["value"] for row in answer["results"]["bindings"]})
    client.setRequestMethod(POSTDIRECTLY)
    client.setReturnFormat(XML)
    client.setQuery(f"CONSTRUCT {{ ?e a <urn:Endpoint> }} {PATTERN}")
    graph = client.queryAndConvert()
    assert isinstance(graph, Graph)
    assert found == [{str(subject) for subject in graph.subjects()}] * 2
    return found[0]


def graphql_endpoints(url: str) -> set[str]:
    client = Client(transport=RequestsHTTPTransport(url), fetch_schema_from_transport=True)
    answer = client.execute(gql("{ hello datasets { endpoint } }"))
    assert client.schema is not None and "TaxonName" in client.schema.type_map
    return {dataset["endpoint"] for dataset in answer["datasets"]}


def main() -> None:
    endpoints = sparql_endpoints(f"{sys.argv[1]}/sparql")
    assert endpoints == graphql_endpoints(f"{sys.argv[1]}/graphql")
    print(f"{len(endpoints)} endpoints")


if __name__ == "__main__":
    main()
