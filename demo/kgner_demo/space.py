"""Writes the app as the files of a Hugging Face Space, and uploads them."""

import logging
import re
import shutil
from importlib.metadata import metadata, requires
from pathlib import Path
from tempfile import TemporaryDirectory

import kgner
from kgner.base.errors import InputError, SourceError
from kgner.base.paths import get_bundled_directory
from kgner.knowledge.wikipedia import is_wikipedia_indexed, open_wikipedia_index
from kgner.knowledge.wikipedia.snapshots import CREDIT, LICENSE_NAME, LICENSE_URL
from kgner_demo.backport import backport_directory
from kgner_demo.wikipedia_fetcher import DEFAULT_SNAPSHOT, is_automatic_fetch_enabled

ZERO_GPU_HARDWARE = "zero-a10g"
# The newest versions that ZeroGPU supports.
ZERO_GPU_PYTHON_VERSION, ZERO_GPU_TORCH_VERSION = "3.12.12", "2.13.0"
CPU_PYTHON_VERSION = "3.14"

_HOME_DIRECTORY = "kgner_home"
_APP_SOURCE = f"""import os
from pathlib import Path

from kgner.cli import main
from kgner_demo.server import serve

os.environ.setdefault("KGNER_HOME", str(Path(__file__).resolve().with_name("{_HOME_DIRECTORY}")))
raise SystemExit(main(["serve"], serve=serve))
"""
_README_BODY = f"""
Chinese named-entity recognition with a knowledge graph or a search. The code is under the MIT
licence; each directory in `kgner/checkpoints` has a model card with the terms of its training data.
The source `zhwiki` holds excerpts of [Chinese Wikipedia](https://zh.wikipedia.org), by {CREDIT},
under [{LICENSE_NAME}]({LICENSE_URL}).
"""


def write(output_directory: Path, zero_gpu: bool = False) -> None:
    """Copy the installed packages beside an `app.py`, since a Space installs only `requirements.txt`.

    The index of `zhwiki` is copied too, and is fetched first unless `KGNER_FETCH_WIKIPEDIA` is 0.

    Args:
        output_directory: A new or empty directory.
        zero_gpu: Convert the source and the requirements to ZeroGPU's versions of Python and torch.

    Raises:
        InputError: `output_directory` is not empty.
    """
    if output_directory.exists() and any(output_directory.iterdir()):
        raise InputError(f"{output_directory}: the directory is not empty. Name a new one.")
    source_directories = {"kgner": Path(kgner.__file__).parent, "kgner_demo": Path(__file__).parent}
    source_directories |= {f"kgner/{name}": get_bundled_directory(name) for name in ("checkpoints", "examples")}
    ignore = shutil.ignore_patterns("__pycache__", ".*")
    for name, source_directory in source_directories.items():
        shutil.copytree(source_directory, output_directory / name, ignore=ignore, dirs_exist_ok=True)
    if zero_gpu:
        backport_directory(output_directory)
    _copy_wikipedia_index(output_directory / _HOME_DIRECTORY / "indexes")
    contents = {
        "README.md": _render_readme(ZERO_GPU_PYTHON_VERSION if zero_gpu else CPU_PYTHON_VERSION),
        "requirements.txt": _render_requirements(zero_gpu),
        "app.py": _APP_SOURCE,
    }
    for name, content in contents.items():
        (output_directory / name).write_text(content, encoding="utf-8")


def _copy_wikipedia_index(index_root: Path) -> None:
    """A Space's disk is wiped at each restart, so only an index among its files exists from the start."""
    if not is_automatic_fetch_enabled() and not is_wikipedia_indexed(DEFAULT_SNAPSHOT):
        return
    try:
        directory = open_wikipedia_index(DEFAULT_SNAPSHOT).directory
    except SourceError as error:
        logging.getLogger("kgner").warning("%s Without the index, the Space fetches it at each start.", error)
    else:
        shutil.copytree(directory, index_root / directory.name, ignore=shutil.ignore_patterns("*.lock"))


def _render_readme(python_version: str) -> str:
    front_matter = metadata("kgner")["Description"].split("---")[1]
    front_matter = re.sub("(?m)^python_version:.*", f'python_version: "{python_version}"', front_matter)
    return f"---{front_matter}---\n{_README_BODY}"


def _render_requirements(zero_gpu: bool) -> str:
    # A Space also installs gradio[mcp], whose upper bound on pydantic is below our lower bound.
    overrides = {"pydantic": "pydantic"} | ({"torch": f"torch=={ZERO_GPU_TORCH_VERSION}"} if zero_gpu else {})
    requirements = [line for line in requires("kgner") or () if "extra ==" not in line]
    requirements += ["spaces>=0.53"] if zero_gpu else []
    return "".join(overrides.get(re.split(r"[^\w.-]", line)[0], line) + "\n" for line in requirements)


def upload(repository: str, zero_gpu: bool) -> str:
    """Create or update a Space, and return its URL.

    Args:
        repository: `OWNER/NAME`.
        zero_gpu: Move the Space to ZeroGPU. Otherwise an existing Space keeps its hardware, and gets files for it.

    Raises:
        SourceError: The Hub rejected a request or is unreachable.
    """
    from huggingface_hub import HfApi

    try:
        hub = HfApi()
        hardware = ZERO_GPU_HARDWARE if zero_gpu else None
        url = hub.create_repo(repository, repo_type="space", space_sdk="gradio", space_hardware=hardware, exist_ok=True)
        runtime = hub.get_space_runtime(url.repo_id)
        is_on_zero_gpu = (runtime.requested_hardware or runtime.hardware or "").startswith("zero")
        if zero_gpu and not is_on_zero_gpu:  # before the upload, so that a rejection leaves the Space unchanged
            hub.request_space_hardware(url.repo_id, ZERO_GPU_HARDWARE)
        with TemporaryDirectory() as directory:
            write(Path(directory), zero_gpu or is_on_zero_gpu)
            hub.upload_folder(
                repo_id=url.repo_id, repo_type="space", folder_path=directory, delete_patterns="kgner*/**"
            )
    except Exception as error:  # the Hub's client raises the exceptions of several libraries
        raise SourceError(
            f"{repository}: the upload failed ({' '.join(str(error).split())[-200:]}). "
            "Log in with `hf auth login`. A Space on CPU needs a paid plan; a free account can use --zero-gpu."
        ) from error
    return str(url)
