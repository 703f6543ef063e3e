"""`kgner bulk`"""

import logging
import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from kgner.base.errors import InputError, KgnerError
from kgner.base.extras import require_extra
from kgner.cli import options
from kgner.cli.shared import get_call_options, get_tagger_settings
from kgner.knowledge.source_specs import make_spec_absolute
from kgner.model.checkpoint import list_shipped_models
from kgner.tagging.loading import SPACY_PREFIX, open_tagger


def _resolve_path(path: str) -> str:
    """Make a local path absolute, because each worker has its own working directory."""
    return path if "://" in path else str(Path(path).resolve())


def _resolve_model(model: str) -> str:
    prefix = SPACY_PREFIX if model.startswith(SPACY_PREFIX) else ""
    directory = Path(model.removeprefix(prefix)).expanduser()
    is_local = model not in list_shipped_models() and any(
        (directory / name).exists() for name in ("config.json", "meta.json")
    )
    return prefix + _resolve_path(str(directory)) if is_local else str(model)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help="a file or directory that every machine can read")
    parser.add_argument("--out", required=True, metavar="DIR", help="a new directory that every machine can write")
    parser.add_argument("--model", **options.MODEL_OPTION)
    parser.add_argument("--column", default="text", help="the field with the text (default: %(default)s)")
    parser.add_argument("--workers", type=int, required=True, metavar="N", help="each uses one CPU")
    parser.add_argument("--gpu", action="store_true", help="give each worker a GPU")
    parser.add_argument("--address", default="auto", help="the cluster's address (default: this machine's cluster)")
    options.add_knowledge_options(parser)
    options.add_tagging_options(parser)
    options.add_call_options(parser)


def run(arguments: Namespace) -> None:
    require_extra("ray", "kgner bulk")
    if arguments.workers < 1:
        raise InputError(f"--workers must be at least 1, not {arguments.workers}.")
    source, output_directory = _resolve_path(arguments.source), _resolve_path(arguments.out)
    if "://" not in source and not Path(source).exists():
        raise InputError(f"{arguments.source}: no such file or directory. Pass JSON Lines or Parquet.")
    if Path(output_directory).exists():
        raise InputError(f"{arguments.out}: this path already exists. Choose a new directory for --out.")
    settings = get_tagger_settings(arguments)
    if settings.get("device", "cpu") != "cpu" and not arguments.gpu:
        raise InputError(f"--device {settings['device']} would put every worker on one GPU. Pass --gpu instead.")
    call_options = get_call_options(arguments)
    open_tagger(arguments.model, **settings).stream((), **call_options)  # reports errors once, not once per worker
    settings |= {kind: make_spec_absolute(settings[kind], kind) for kind in settings.keys() & {"graph", "search"}}

    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    import ray

    from kgner.tagging.cluster import tag_files

    if arguments.address == "local":
        raise InputError("kgner does not start a cluster. Start one with `ray start --head`, and pass its --address.")
    try:
        ray.init(arguments.address, logging_level=logging.WARNING)
    except (ConnectionError, ValueError) as error:
        raise InputError(
            f"no Ray cluster responds at {arguments.address}. Start one with `ray start --head`, or pass --address."
        ) from error
    try:
        cpu_count, gpu_count = (ray.cluster_resources().get(resource, 0) for resource in ("CPU", "GPU"))
        if cpu_count <= arguments.workers or gpu_count < arguments.workers * arguments.gpu:
            raise InputError(
                f"the cluster has {cpu_count:.0f} CPUs and {gpu_count:.0f} GPUs. "
                "Lower --workers: each uses one CPU, and one more CPU reads and writes."
            )
        tag_files(
            source,
            output_directory,
            _resolve_model(arguments.model),
            column=arguments.column,
            worker_count=arguments.workers,
            gpus_per_worker=int(arguments.gpu),
            **call_options,
            **settings,
        )
    except KgnerError as error:
        raise getattr(error, "cause", error) from None  # Ray wraps a worker's exception in its traceback
    except (ray.exceptions.RayError, ValueError) as error:
        cause = str(getattr(error, "cause", error)).strip().splitlines()[-1]
        raise InputError(f"{arguments.source}: the job failed ({cause}). Fix that, and choose a new --out.") from error
    finally:
        ray.shutdown()
