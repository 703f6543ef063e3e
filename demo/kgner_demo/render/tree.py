"""The sentence tree and the mask matrix. Both are rendered from the tree that the model received."""

import base64
import json
from typing import Any

import numpy as np
from pyvis.network import Network

from kgner.base.markup import Html, h
from kgner.inputs.tree import Branch, SentenceTree
from kgner.text.normalization import normalize_text
from kgner_demo.render.parts import render_card
from kgner_demo.render.tag_view import TagView
from kgner_demo.translation import Words

_VIS_OPTIONS = {
    "physics": False,
    "autoResize": False,
    "interaction": {"hover": True, "dragNodes": False, "dragView": False, "zoomView": False, "selectable": False},
    "nodes": {"chosen": False, "shapeProperties": {"borderRadius": 7}},
    "edges": {"chosen": False, "smooth": False, "arrows": {"to": {"scaleFactor": 0.45}}},
}


def _build_network(view: TagView) -> dict[str, Any]:
    """A node's id is its first token index. tree.js computes the layout, which depends on the page's width."""
    tree = view.window_input.tree
    network = Network(directed=True, cdn_resources="remote")
    network.set_options(json.dumps(_VIS_OPTIONS))
    colour_by_token = {
        tree.trunk[index]: view.palette[effect.span.label]
        for effect in view.effects
        if effect.outcome not in ("removed", "unfit")
        for index in view.window_input.get_character_range(effect.span)
    }
    head_tokens = {token for branch in tree.branches for token in branch.head}
    head_continuations = {token for branch in tree.branches for token in branch.head[1:]}

    def add_node(tokens: range, **properties: Any) -> None:
        first, last = tree.positions[tokens[0]], tree.positions[tokens[-1]]
        positions = str(first) if len(tokens) == 1 else f"{first}–{last}"
        label = "".join(tree.tokens[tokens.start : tokens.stop])
        network.add_node(tokens[0], label, shape="box", tokens=list(tokens), positions=positions, **properties)

    for index, token in enumerate(tree.trunk):
        role = "head" if token in head_tokens else "trunk"
        add_node(range(token, token + 1), role=role, label_color=colour_by_token.get(token))
        if index:
            width = {"width": 4} if token in head_continuations else {}
            network.add_edge(tree.trunk[index - 1], token, arrows="", **width)
    for branch in tree.branches:
        parent, fact = branch.head[-1], branch.fact
        properties = {
            "is_uncertain": fact in view.overruled_senses if fact.source else fact.guess,
            "linked_tokens": [*branch.head, *branch.tokens],
        }
        for role, tokens in _split_branch(branch):
            add_node(tokens, role=role, parent=parent, **properties)
            network.add_edge(parent, tokens[0])
            parent = tokens[0]
    nodes, edges, *_, options = network.get_network_data()
    return {"nodes": nodes, "edges": edges, "options": json.loads(options)}


def _split_branch(branch: Branch) -> list[tuple[str, range]]:
    """Return the tokens of the relation and of the tail. A branch that lacks part of either is one node."""
    relation_length = len(normalize_text(branch.fact.relation))
    is_complete = len(branch.tokens) == relation_length + len(normalize_text(branch.fact.tail))
    boundary = relation_length if is_complete else 0
    parts = ("relation", branch.tokens[:boundary]), ("tail", branch.tokens[boundary:])
    return [(role, tokens) for role, tokens in parts if tokens]


def render_tree_card(view: TagView, translate: Words) -> Html:
    title = translate("tree")
    network = h("div.network", data_network=_build_network(view), role="img", aria_label=title, tabindex=0)
    return render_card("tree", title, translate("tree_hint"), network)


def _render_axis(tree: SentenceTree, side: str) -> Html:
    branch_tokens = {token for branch in tree.branches for token in branch.tokens}
    ticks = (
        h(
            "span.tick.special" if len(token) > 1 else "span.tick.branch" if index in branch_tokens else "span.tick",
            h("b", token.strip("[]") if len(token) > 1 else token),
            h("i", str(position)),
            data_token=index,
        )
        for index, (token, position) in enumerate(zip(tree.tokens, tree.positions, strict=True))
    )
    return h(f"div.axis.{side}", ticks, lang="zh")


def render_mask_card(view: TagView, translate: Words) -> Html:
    tree, title = view.window_input.tree, translate("matrix")
    matrix = {
        "size": len(tree.tokens),
        "bits": base64.b64encode(np.packbits(tree.build_visibility_matrix()).tobytes()).decode(),
        "branches": [{"head": list(branch.head), "tokens": list(branch.tokens)} for branch in tree.branches],
        "captions": [translate("legend_hidden"), translate("visible")],  # by a cell's bit
    }
    cells = h("div.cells", h("canvas"), h("div.marks"))
    grid = h("div.grid", h("div.corner"), _render_axis(tree, "top"), _render_axis(tree, "left"), cells)
    legend = (h(f"span.key.{name}", translate(f"legend_{name}")) for name in ("trunk", "branch", "hidden"))
    minimap = h("canvas.minimap", title=translate("minimap"), hidden=True)
    return render_card(
        "mask",
        title,
        translate("matrix_hint"),
        h("div.matrix", grid, data_matrix=matrix, role="img", aria_label=title, tabindex=0),
        h("footer", minimap, h("div.legend", legend), h("output")),
    )
