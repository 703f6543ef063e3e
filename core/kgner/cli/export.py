"""`kgner export`"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from kgner.base.errors import InputError
from kgner.base.extras import require_extra
from kgner.cli import options
from kgner.cli.shared import get_tagger_settings

_FORMAT_BY_OPTION = {"int8": "onnx", "public": "hub"}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("target", metavar="TARGET", help="a new directory; for the Hub, OWNER/NAME")
    parser.add_argument("--to", required=True, choices=("onnx", "hub"))
    parser.add_argument("--model", **options.MODEL_OPTION)
    parser.add_argument("--int8", action="store_true", help="onnx: quantise the linear layers to 8 bits")
    parser.add_argument("--public", action="store_true", help="hub: make the repository public")
    options.add_labels_option(parser)
    options.add_knowledge_options(parser)
    options.add_runtime_options(parser, "facts_per_head=1")


def run(arguments: Namespace) -> None:
    from kgner.tagging.loading import open_tagger
    from kgner.tagging.model_tagger import ModelTagger

    for option, export_format in _FORMAT_BY_OPTION.items():
        if getattr(arguments, option) and export_format != arguments.to:
            raise InputError(f"--{option} applies only to --to {export_format}. Remove it.")
    if arguments.to == "onnx":
        require_extra("onnx", "kgner export --to onnx")
    tagger = open_tagger(arguments.model, **get_tagger_settings(arguments) | {"precision": "fp32"})
    if not isinstance(tagger, ModelTagger):
        raise InputError(f"{arguments.model} is not a kgner checkpoint. Choose a shipped or a trained model.")
    if arguments.to == "hub":
        from kgner.tagging.export.to_hub import upload_checkpoint

        include_external = bool(arguments.graph or arguments.search)
        checkpoint = tagger.backend.checkpoint
        print(upload_checkpoint(checkpoint, tagger.config, arguments.target, arguments.public, include_external))
        return

    from kgner.tagging.export.to_onnx import export_onnx

    if tagger.config.scout != "none":  # the full model is exported without its draft model
        tagger = tagger.using(doubt=0.0)
    export_onnx(tagger, Path(arguments.target), arguments.int8)
    message = f"The model is in {arguments.target}. Its README.md explains how to run example.py."
    if tagger.config.helper != "none":
        message += f" Its fallback model, {tagger.config.helper}, is not included: export that one for its accuracy."
    if tagger.config.options.consistent:
        message += " It makes one pass over each text, as with consistent=false."
    print(message)
