"""The entity report: one HTML file, which needs no network, with the co-occurrence graph and the entity table."""

import json
import math
from collections.abc import Mapping
from importlib.resources import files
from pathlib import Path
from typing import Any

from kgner.analysis.cooccurrence import MAX_EXAMPLES, CooccurrenceGraph
from kgner.analysis.entities import MAX_CONTEXTS, EntityGroup
from kgner.base.markup import Child, Html, h
from kgner.knowledge.wikipedia.snapshots import CREDIT, LICENSE_NAME, LICENSE_URL
from kgner.text.palette import assign_colours

MAX_REPORT_ROWS = 2000
_NETWORK_OPTIONS = {
    "layout": {"randomSeed": 1},
    "physics": {
        "solver": "forceAtlas2Based",
        "forceAtlas2Based": {"avoidOverlap": 1, "centralGravity": 0.02, "springLength": 70},
        "stabilization": {"iterations": 400},
    },
    "interaction": {"hover": True, "selectConnectedEdges": False},
    "nodes": {"borderWidth": 0},
    "edges": {"smooth": False, "color": {"color": "#8888", "highlight": "#e0245e", "hover": "#e0245e"}},
}


def build_network_data(graph: CooccurrenceGraph, palette: Mapping[str, str]) -> dict[str, Any]:
    """Return the `nodes`, `edges` and `options` that vis-network draws, for `graph.select_main_edges()`.

    A node's id is its entity's index. Each edge has its `sentence_count`, and `examples` with the `document` id and
    the `parts` that `CooccurrenceExample.split_at_mentions` returns. `palette` has a colour for each label.
    """
    from pyvis.network import Network

    network, edges = Network(cdn_resources="remote"), graph.select_main_edges()
    network.set_options(json.dumps(_NETWORK_OPTIONS))
    for index in sorted({index for edge in edges for index in (edge.source, edge.target)}):
        entity = graph.entities[index]
        size = 7 + 17 * math.sqrt(len(entity.mentions) / len(graph.entities[0].mentions))
        network.add_node(index, entity.text, color=palette[entity.label], size=round(size, 1))
    for edge in edges:
        network.add_edge(
            edge.source,
            edge.target,
            width=round(1.5 + 5 * math.sqrt(edge.sentence_count / edges[0].sentence_count), 1),
            sentence_count=edge.sentence_count,
            examples=[
                {"document": item.first.document_id, "parts": item.split_at_mentions()} for item in edge.examples
            ],
        )
    nodes, network_edges, *_, options = network.get_network_data()
    return {"nodes": nodes, "edges": network_edges, "options": json.loads(options)}


def render_entity_report(graph: CooccurrenceGraph) -> str:
    """Return the report as a complete HTML document. Its table has the first `MAX_REPORT_ROWS` entities."""
    entities = graph.entities
    palette = assign_colours([entity.label for entity in entities])
    document_count = len({document_id for entity in entities for document_id in entity.document_ids})
    summary = (
        f"{len(entities):,} entities, {sum(entity.link is not None for entity in entities):,} of them linked · "
        f"{sum(len(entity.mentions) for entity in entities):,} mentions in {document_count:,} documents"
    )
    vis_script = files("pyvis").joinpath("templates/lib/vis-9.1.2/vis-network.min.js").read_text(encoding="utf-8")
    head = h(
        "head",
        Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'),
        h("title", "Entities"),
        h("style", _read_asset(".css")),
    )
    body = h(
        "body",
        h("h1", "Entities"),
        h("p.note", summary),
        _render_graph(graph, palette),
        _render_table(graph, palette),
        _render_attribution(graph),
        h("script", Html(vis_script)),
        h("script", _read_asset(".js")),
    )
    return f"<!doctype html>{h('html', head, body, lang='en')}\n"


def _read_asset(suffix: str) -> Html:
    return Html(Path(__file__).with_suffix(suffix).read_text(encoding="utf-8"))


def _render_label(label: str, palette: Mapping[str, str]) -> Html:
    return h("span.label", label, style=f"--colour:{palette[label]}")


def _render_graph(graph: CooccurrenceGraph, palette: Mapping[str, str]) -> Child:
    data = build_network_data(graph, palette)
    if not data["edges"]:
        return h("h2", "Co-occurrence"), h("p.note", "No two of the most mentioned entities share a sentence.")
    labels = dict.fromkeys(graph.entities[node["id"]].label for node in data["nodes"])
    note = (
        f"An edge joins two entities that share a sentence. The {len(data['edges']):,} strongest edges among the most "
        f"mentioned entities are drawn, of {len(graph.edges):,} in all. "
    )
    hint = h("p.note", f"Click an edge to read up to {MAX_EXAMPLES} of its sentences, or an entity to list its edges.")
    return (
        h("h2", "Co-occurrence"),
        h("p.note", note, (_render_label(label, palette) for label in labels)),
        h("div.graph", h("div", id="network", data_network=data), h("aside", hint, id="sentences", aria_live="polite")),
    )


def _render_table(graph: CooccurrenceGraph, palette: Mapping[str, str]) -> Child:
    entities = graph.entities[:MAX_REPORT_ROWS]
    header = (h("th", "Entity"), h("th", "Link and definition"), h("th.count", "Mentions"), h("th.count", "Documents"))
    note = f"The {len(entities):,} most mentioned are listed. The CSV, GraphML and Neo4j exports have all."
    return (
        h("h2", "Table"),
        h("p.note", note) if len(entities) < len(graph.entities) else None,
        h("input", id="filter", type="search", placeholder="Filter by name, label or link", aria_label="Filter"),
        h("table", h("thead", h("tr", header)), h("tbody", (_render_row(entity, palette) for entity in entities))),
    )


def _render_row(entity: EntityGroup, palette: Mapping[str, str]) -> Html:
    contexts = []
    for mention in entity.mentions[:MAX_CONTEXTS]:
        prefix, text, suffix = mention.get_context(30)
        contexts.append(h("p", prefix, h("mark", text), suffix, h("cite", mention.document_id)))
    name = h(
        "summary", h("b", entity.text), _render_label(entity.label, palette), h("span.note", "、".join(entity.aliases))
    )
    link_cell: Child = None
    if link := entity.link:
        title = h("a", link.name, href=link.web_url, rel="noreferrer") if link.web_url else f"{link.name} ({link.id})"
        link_cell = title, h("div.note", entity.definition)
    return h(
        "tr",
        h("td", h("details", name, contexts), lang="zh"),
        h("td", link_cell, lang="zh"),
        h("td.count", f"{len(entity.mentions):,}"),
        h("td.count", f"{len(entity.document_ids):,}"),
        data_search=" ".join([entity.text, entity.label, *entity.aliases, link.name if link else ""]).lower(),
    )


def _render_attribution(graph: CooccurrenceGraph) -> Child:
    if not any(entity.definition and entity.link and entity.link.is_wikipedia for entity in graph.entities):
        return None
    return h(
        "p.note", f"Definitions of linked articles are by {CREDIT}, under ", h("a", LICENSE_NAME, href=LICENSE_URL), "."
    )
