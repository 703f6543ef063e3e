"""Tags each argument, or each line of standard input, with the model in this directory, without torch."""

import json
import sys
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from kgner.inputs.config import ModelConfig
from kgner.inputs.tree import SentenceTree, build_tree
from kgner.knowledge.graph import FactSource, Graph, query_graphs
from kgner.knowledge.term_filter import TermFilter
from kgner.knowledge.word_boundaries import load_graph
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_with_offsets
from kgner.text.windows import split_into_windows


class OnnxTagger:
    def __init__(self, directory: Path = Path(__file__).parent) -> None:
        self.metadata = json.loads((directory / "tagger.json").read_bytes())
        self.config = ModelConfig.from_settings(**self.metadata["model"])
        self.graphs: list[FactSource] = [load_graph(directory / "graph")] if (directory / "graph").is_dir() else []
        if (directory / "term-filter").is_dir():
            self.graphs = [TermFilter.load(directory / "term-filter", self.graphs[0])]
        self.session = onnxruntime.InferenceSession(directory / "model.onnx", providers=["CPUExecutionProvider"])
        self.crf = [np.array(self.metadata["crf"][name]) for name in ("start", "transitions", "end")]

    def tag(self, text: str, facts: Sequence[tuple[str, str, str]] = ()) -> list[dict[str, Any]]:
        config, entities = self.config, list[dict[str, Any]]()
        user_facts = [Fact(*fact) for fact in facts]
        graphs = [Graph.from_facts(user_facts), *self.graphs] if user_facts else self.graphs
        for window in split_into_windows(text, config.window):
            sentence, offsets = normalize_with_offsets(text, window.start, window.end)
            if not sentence:
                continue
            matches = query_graphs(
                sentence, offsets, graphs, config.options.facts_per_head, layered=config.head != "plain"
            )
            mention_counts = Counter(fact for match in matches for fact in match.facts)
            roles = {fact: 2 for fact in user_facts if mention_counts[fact] == 1}
            if graphs and isinstance(graphs[-1], TermFilter):
                roles |= dict.fromkeys(graphs[-1].find_unverified_facts(sentence, matches), 3)
            inputs = self.build_inputs(build_tree(sentence, matches, config), roles)
            (scores,) = self.session.run(
                None, {node.name: inputs[node.name][None] for node in self.session.get_inputs()}
            )
            blocked_spans = {
                (match.start, match.end - 1) for match in matches if any(fact.is_non_entity for fact in match.facts)
            }
            for first, last, label in self.decode(scores[0]):
                start, end = offsets[first], offsets[last] + 1
                is_allowed = (first, last) not in blocked_spans and (not entities or entities[-1]["end"] <= start)
                if is_allowed and window.output_start <= start < window.output_end:
                    entities.append({"start": start, "end": end, "label": label, "text": text[start:end]})
        return entities

    def build_inputs(self, tree: SentenceTree, roles: Mapping[Fact, int]) -> dict[str, np.ndarray]:
        """Return one row of each network input, as described in README.md."""
        ids, shape = self.metadata["vocabulary"], (max(len(tree.branches), 1), len(tree.tokens))
        token_weights, head = np.zeros(shape, np.float32), np.zeros(shape, np.int64)
        role, label = np.zeros(shape[0], np.int64), np.zeros(shape[0], np.int64)
        for index, (fact, head_indices, tokens) in enumerate(tree.branches):
            token_weights[index, tokens], role[index] = 1 / len(tokens), roles.get(fact, fact.guess)
            if not fact.is_non_entity:
                head[index, list(head_indices)] = [1, *(2 for _ in head_indices[2:]), 3] if len(head_indices) > 1 else 4
                label_index = self.config.options.get_label_index(fact.tail)
                label[index] = -1 if label_index is None else label_index + 1
        return {
            "ids": np.array([ids.get(token, ids["[UNK]"]) for token in tree.tokens], np.int64),
            "positions": np.array(tree.positions, np.int64),
            "roles": np.array(tree.roles, np.int64),
            "visible": tree.build_visibility_matrix(),
            "trunk": np.array(tree.trunk, np.int64),
        } | {"branch_tokens": token_weights, "branch_head": head, "branch_role": role, "branch_label": label}

    def decode(self, scores: np.ndarray) -> Iterator[tuple[int, int, str]]:
        """Run Viterbi decoding, and yield each entity's first index, last index and label."""
        start, transitions, end = self.crf
        best_scores, backpointers = start + scores[0], []
        for row in scores[1:]:
            candidate_scores = best_scores[:, None] + transitions
            backpointers.append(candidate_scores.argmax(axis=0))
            best_scores = candidate_scores.max(axis=0) + row
        path = [(best_scores + end).argmax()]
        for previous_tags in reversed(backpointers):
            path.append(previous_tags[path[-1]])
        first = 0
        for index, tag in enumerate(self.metadata["tags"][tag_id] for tag_id in reversed(path)):
            if tag[0] in "BS":
                first = index
            if tag[0] in "ES":
                yield first, index, tag[2:]


if __name__ == "__main__":
    tagger = OnnxTagger()
    for text in sys.argv[1:] or (line.decode("utf-8-sig").rstrip("\r\n") for line in sys.stdin.buffer):
        record = json.dumps({"text": text, "entities": tagger.tag(text)}, ensure_ascii=False)
        sys.stdout.buffer.write(f"{record}\n".encode())
