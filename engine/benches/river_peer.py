"""Sends an N-Triples file to OpenSearch with rdflib and opensearch-py's bulk helper.

Usage: river_peer.py FILE URL

The benchmark compares `quadrat river` with this script. The script does less work: it looks up no
labels, makes no suggestions and keeps no state.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator

from opensearchpy import OpenSearch, helpers
from rdflib import Graph


def actions(graph: Graph) -> Iterator[dict[str, object]]:
    for subject in graph.subjects(unique=True):
        document: defaultdict[str, list[str]] = defaultdict(list)
        for predicate, value in graph.predicate_objects(subject):
            document[str(predicate)].append(str(value))
        yield {"_index": "peer", "_id": str(subject), "_source": document}


def main() -> None:
    file, url = sys.argv[1:]
    client = OpenSearch(url, timeout=600)
    client.indices.create(index="peer", body={"settings": {"mapping.total_fields.limit": 20_000}})
    helpers.bulk(client, actions(Graph().parse(file, format="nt")))
    client.indices.refresh(index="peer")


if __name__ == "__main__":
    main()
