"""Writes a co-occurrence graph for other tools: GraphML, and the CSV files of `neo4j-admin database import`."""

import io
import re
from typing import Any

from kgner.analysis.cooccurrence import CooccurrenceEdge, CooccurrenceGraph
from kgner.analysis.entities import EntityGroup
from kgner.data.formats.tables import to_csv

NEO4J_NODES_FILE, NEO4J_RELATIONSHIPS_FILE = "nodes.csv", "relationships.csv"
# XML forbids most of these, and Neo4j's importer rejects a line break in a field by default.
_UNSAFE_CHARACTERS = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]+")
_NEO4J_NODE_FIELDS = (
    "name", "type", "aliases:string[]", "mentions:int", "documents:int", "link_id", "link_name", "url", "definition",
)  # fmt: skip


def _sanitize_values(attributes: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _UNSAFE_CHARACTERS.sub(" ", value) if isinstance(value, str) else value
        for key, value in attributes.items()
    }


def _get_node_attributes(entity: EntityGroup) -> dict[str, Any]:
    link = entity.link
    return _sanitize_values(
        {
            "name": entity.text,
            "type": entity.label,
            "aliases": ";".join(alias.replace(";", "；") for alias in entity.aliases),
            "mentions": len(entity.mentions),
            "documents": len(entity.document_ids),
            "link_id": link.id if link else "",
            "link_name": link.name if link else "",
            "url": (link and link.url) or "",
            "definition": entity.definition,
        }
    )


def _get_edge_attributes(edge: CooccurrenceEdge) -> dict[str, Any]:
    return _sanitize_values({"weight": edge.sentence_count, "example": "".join(edge.examples[0].split_at_mentions())})


def render_graphml(graph: CooccurrenceGraph) -> str:
    """Return the whole undirected graph as GraphML. An edge's `weight` is its number of sentences."""
    import networkx

    network = networkx.Graph()
    for index, entity in enumerate(graph.entities):
        attributes = _get_node_attributes(entity)
        network.add_node(f"e{index}", label=attributes["name"], **attributes)  # Gephi and yEd display `label`
    network.add_edges_from((f"e{edge.source}", f"e{edge.target}", _get_edge_attributes(edge)) for edge in graph.edges)
    buffer = io.BytesIO()
    networkx.write_graphml(network, buffer, named_key_ids=True)
    return buffer.getvalue().decode()


def render_neo4j_files(graph: CooccurrenceGraph) -> dict[str, str]:
    """Return the content of the nodes file and of the relationships file, by file name."""
    nodes = (
        [f"e{index}", *_get_node_attributes(entity).values(), "Entity"] for index, entity in enumerate(graph.entities)
    )
    relationships = (
        [f"e{edge.source}", f"e{edge.target}", *_get_edge_attributes(edge).values(), "CO_OCCURS_WITH"]
        for edge in graph.edges
    )
    tables = {
        NEO4J_NODES_FILE: [["entity_id:ID", *_NEO4J_NODE_FIELDS, ":LABEL"], *nodes],
        NEO4J_RELATIONSHIPS_FILE: [[":START_ID", ":END_ID", "weight:int", "example", ":TYPE"], *relationships],
    }
    return {name: to_csv(rows).removeprefix("\ufeff") for name, rows in tables.items()}
