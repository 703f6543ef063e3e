"""Exports a model to ONNX, with an example program that runs it without torch. Requires the extra `onnx`."""

import json
import logging
import shutil
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.inputs.collator import BranchBatch, TokenBatch, collate_branches
from kgner.inputs.config import InferenceOptions, ModelConfig
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.inputs.tree import build_tree
from kgner.knowledge.graph import Graph
from kgner.knowledge.source_specs import list_wikipedia_parts
from kgner.knowledge.term_filter import TermFilter
from kgner.knowledge.word_boundaries import WordBoundaryGraph
from kgner.model.loading import load_plain_model
from kgner.model.ner_model import NerModel
from kgner.tagging.model_tagger import ModelTagger
from kgner.text.evidence import Fact, HeadMatch

FORMAT_VERSION = 1
REQUIREMENTS = ("numpy", "onnxruntime", "marisa-trie", "opencc-python-reimplemented", "platformdirs")
_BUNDLED_PACKAGES = ("base", "text", "knowledge", "inputs")  # the packages that example.py imports
_DYNAMIC_AXES = {
    "ids": "rows tokens",
    "positions": "rows tokens",
    "roles": "rows tokens",
    "visible": "rows tokens tokens",
    "trunk": "rows characters",
    "branch_tokens": "rows branches tokens",
    "branch_head": "rows branches tokens",
    "branch_role": "rows branches",
    "branch_label": "rows branches",
}


class _ExportableNetwork(nn.Module):
    """Wraps the network to take plain tensors, with the label description embeddings precomputed."""

    def __init__(self, model: NerModel, options: InferenceOptions) -> None:
        super().__init__()
        self.network, self.first_position, self.trust = model, model.collator.first_position, options.trust
        context = model.encode_texts(model.list_context_texts([], options))
        self.register_buffer("names", model.embed_labels(context, options))

    def forward(self, *inputs: Tensor) -> Tensor:
        ids, positions, roles, visible, trunk, *branch_inputs = inputs
        batch = TokenBatch(ids, positions + self.first_position, roles, visible[:, None], trunk)
        branches = BranchBatch(*branch_inputs) if branch_inputs else None
        return self.network(batch, branches, label_embeddings=self.names, trust=self.trust).emissions


def export_onnx(tagger: ModelTagger, output_directory: Path, int8: bool = False) -> None:
    """Write the network, its graph and `example.py` to a directory, atomically.

    Args:
        tagger: A `kgner` or `bert` model with a local graph, if any.
        output_directory: Must be absent or empty.
        int8: Whether to quantise the linear layers to 8 bits.

    Raises:
        InputError: `output_directory` has files, or the model cannot be exported.
    """
    if output_directory.exists() and (not output_directory.is_dir() or any(output_directory.iterdir())):
        raise InputError(f"{output_directory}: this path already exists. Choose a new or empty directory.")
    with write_atomically(output_directory.resolve()) as temporary_directory:
        temporary_directory.mkdir()
        _write_export(tagger, temporary_directory, int8)
        if output_directory.exists():
            output_directory.resolve().rmdir()


def _write_export(tagger: ModelTagger, directory: Path, int8: bool) -> None:
    config = tagger.config
    if config.knowledge_kind == "search":
        raise InputError("a fusion model needs its search, which ONNX cannot hold. Export a kgner or bert model.")
    graph = tagger.source.source if tagger.source else None
    if isinstance(graph, Graph | WordBoundaryGraph):
        (directory / "graph").mkdir()
        graph.save(directory / "graph")
    elif list_wikipedia_parts(config.options.graph, "graph"):
        raise InputError("an ONNX export cannot hold Wikipedia's index. Name another --graph, or none.")
    elif graph is not None:
        raise InputError(
            f"{config.options.graph} is a live source, which cannot be exported. Name a local --graph, or none."
        )
    preprocessor = tagger.preprocessor
    if isinstance(preprocessor, GraphPreprocessor) and isinstance(preprocessor.filtered_graph, TermFilter):
        preprocessor.filtered_graph.save(directory / "term-filter")
    model = load_plain_model(tagger.backend.checkpoint)
    _write_network(model, config, directory / "model.onnx", int8)
    crf = model.get_crf(config.options)
    tables = {"start": crf.start_transitions, "transitions": crf.transitions, "end": crf.end_transitions}
    portable_settings = {"backbone": Path(config.backbone).name, "helper": "none", "scout": "none"}
    portable_settings["graph"] = "./graph" if config.has_literal_types else "none"  # a path restores that flag
    metadata = {
        "format_version": FORMAT_VERSION,
        "model": config.to_settings() | portable_settings,
        "tags": ["O", *(f"{prefix}-{label}" for label in config.labels for prefix in "BIES")],
        "crf": {name: table.tolist() for name, table in tables.items()},
        "vocabulary": {
            token: token_id
            for token, token_id in model.collator.vocabulary.items()
            if len(token) == 1 or token in ("[CLS]", "[SEP]", "[UNK]")
        },
    }
    (directory / "tagger.json").write_text(json.dumps(metadata, ensure_ascii=False), encoding="utf-8")
    _write_example(directory)


def _write_network(model: NerModel, config: ModelConfig, path: Path, int8: bool) -> None:
    facts = [
        HeadMatch(0, 2, (Fact("杭州", "类别", "城市"), Fact("杭州", "类别", "省会"), Fact("杭州", "类别", "古都")))
    ]
    trees = [build_tree("杭州很美丽", facts, config), build_tree("北京", (), config)]
    batch = model.collator.collate_trees(trees, model.device)
    inputs = [batch.ids, batch.positions - model.collator.first_position, batch.roles, batch.visible[:, 0], batch.trunk]
    inputs += collate_branches(trees, config.options, model.device) if model.named else ()
    names = list(_DYNAMIC_AXES)[: len(inputs)]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            _ExportableNetwork(model, config.options).eval(),
            tuple(inputs),
            input_names=names,
            output_names=["scores"],
            dynamic_shapes=(tuple(dict(enumerate(_DYNAMIC_AXES[name].split())) for name in names),),
            dynamo=True,
            verbose=False,
        )
    assert program
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # they contain local paths
    if not int8:
        program.save(path)
        return
    from onnxruntime.quantization import matmul_nbits_quantizer as nbits

    # Block-wise weight quantisation. Dynamic quantisation is faster, but makes a text's result depend on its batch.
    nbits.logger.setLevel(logging.ERROR)
    quantiser = nbits.MatMulNBitsQuantizer(program.model_proto, bits=8, block_size=128, accuracy_level=4)
    quantiser.process()
    quantiser.model.save_model_to_file(str(path))


def _write_example(directory: Path) -> None:
    template_directory = Path(__file__).parent
    shutil.copyfile(template_directory / "onnx_example.py", directory / "example.py")
    shutil.copyfile(template_directory / "onnx_readme.md", directory / "README.md")
    (directory / "requirements.txt").write_text("\n".join(REQUIREMENTS) + "\n")
    for package in _BUNDLED_PACKAGES:
        shutil.copytree(
            template_directory.parents[1] / package,
            directory / "kgner" / package,
            ignore=shutil.ignore_patterns("__pycache__", "wikipedia"),
        )
    (directory / "kgner" / "__init__.py").touch()
