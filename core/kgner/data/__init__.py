"""Loads a data set from a file, or by a public set's name and split, such as `weibo:test`."""

import random
import zipfile
from collections.abc import Collection, Sequence
from pathlib import Path

from kgner.base.errors import InputError
from kgner.base.files import decode_text
from kgner.data import formats
from kgner.data.catalog import get_catalog_entry, list_catalog_names
from kgner.data.formats import Dataset
from kgner.data.formats.context import DECODING_RULES
from kgner.data.formats.offsets import CODE_POINTS, OFFSET_CONVENTIONS
from kgner.text.doc import Doc
from kgner.text.normalization import normalize_text

SPLITS = ("train", "dev", "test")
_MULTICONER_DEV_SIZE = 1000

__all__ = ["DECODING_RULES", "SPLITS", "load_data", "load_predictions"]


def load_data(
    spec: str | Path, *, rule: str = DECODING_RULES[0], offsets: str | None = None, allow_unlabelled: bool = False
) -> Dataset:
    """Load a labelled data set.

    Args:
        spec: A path, or `NAME:SPLIT` of a public set. `weibo:train:400` selects the split's first 400 sentences.
        rule: `conlleval` (default) or `strict`; decodes ill-formed tags in a file with gold and predicted columns.
        offsets: The file's offset convention: `code-points`, `utf-16`, `crlf`, `inclusive` or `from-one`. By default
            it is inferred.
        allow_unlabelled: Also accept a file in which no text is labelled.

    Returns:
        The finished texts in `docs`, every text in `entries`, and a message for each repair in `notes`.

    Raises:
        InputError: `spec` does not exist, or the file is malformed or ambiguous.
        SourceError: A public set cannot be downloaded.
    """
    _check_choice("rule", rule, DECODING_RULES)
    _check_choice("offsets", offsets or CODE_POINTS, OFFSET_CONVENTIONS)
    if _is_file_spec(spec):
        return formats.read_dataset(spec, allow_unlabelled, rule=rule, offsets=offsets)
    name, split, limit = [*str(spec).split(":", 2), "", ""][:3]
    if split not in SPLITS or (limit and not limit.isdecimal()):
        raise InputError(
            '"{spec}" names no split. Write {name}:train, {name}:dev or {name}:test.', spec=spec, name=name
        )
    load_split = {"msra": _load_msra, "multiconer2": _load_multiconer}.get(name)
    dataset = load_split(split) if load_split else _load_public_split(name, split)
    return Dataset(dataset.name, dataset.docs[: int(limit)], dataset.notes) if limit else dataset


def load_predictions(spec: str | Path, rule: str = DECODING_RULES[0], gold: Sequence[Doc] = ()) -> Dataset:
    """Load another tool's predictions.

    Args:
        spec: A path, or `NAME:SPLIT` of a public set.
        rule: `conlleval` or `strict`; decodes ill-formed tags.
        gold: Supplies the text, by id or else by index, of each prediction that has none, as in UIE's output.

    Returns:
        One document per prediction, in `docs`.

    Raises:
        InputError: `spec` does not exist, or the file is malformed or does not match `gold`.
    """
    _check_choice("rule", rule, DECODING_RULES)
    if not _is_file_spec(spec):
        return load_data(spec)
    return formats.read_dataset(spec, is_prediction=True, rule=rule, gold=gold)


def _check_choice(name: str, value: str, choices: Collection[str]) -> None:
    if value not in choices:
        raise InputError(
            'there is no {name} "{value}". Choose from: {choices}.', name=name, value=value, choices=", ".join(choices)
        )


def _is_file_spec(spec: str | Path) -> bool:
    """Return False if `spec` names a public set. Raises `InputError` if it is neither that nor an existing path."""
    if str(spec).partition(":")[0] in list_catalog_names("labelled") and not Path(spec).is_file():
        return False
    if not Path(spec).exists():
        raise InputError(
            "{spec}: there is no such file. Give a file, or a set and its split such as weibo:test. "
            "The sets are {catalog_names}.",
            spec=spec,
            catalog_names=", ".join(list_catalog_names("labelled")),
        )
    return True


def _load_public_split(name: str, split: str) -> Dataset:
    for path in get_catalog_entry(name).fetch():
        if split in path.name.split("."):
            return formats.parse_dataset(decode_text(path.read_bytes(), path.name), f"{name}:{split}")
    raise InputError(
        "{name} has no {split} split that is public. Use msra:train, from which it was drawn.", name=name, split=split
    )


def _load_msra(split: str) -> Dataset:
    """People's Daily is a sample of MSRA's train split, so it is removed from that and used as the dev split."""
    if split == "dev":
        return _load_public_split("peoples-daily", "dev")
    member = {"train": "MSRA/train.txt", "test": "MSRA/test_with_label.txt"}[split]
    with zipfile.ZipFile(get_catalog_entry("msra").fetch()[0]) as archive:
        dataset = formats.parse_dataset(decode_text(archive.read(member), member), f"msra:{split}")
    if split == "train":
        # Compare normalized texts, since the two copies write digits and letters in different widths.
        held_out = {
            normalize_text(doc.text)
            for name in ("dev", "test")
            for doc in _load_public_split("peoples-daily", name).docs
        }
        return Dataset(
            dataset.name, [doc for doc in dataset.docs if normalize_text(doc.text) not in held_out], dataset.notes
        )
    return dataset


def _load_multiconer(split: str) -> Dataset:
    """The test file is not public, so the dev file serves as test, and dev is held out of the training file."""
    train_path, test_path = get_catalog_entry("multiconer2").fetch()
    path = test_path if split == "test" else train_path
    dataset = formats.parse_dataset(decode_text(path.read_bytes(), path.name), f"multiconer2:{split}")
    if split == "test":
        return dataset
    dev_indices = set(random.Random(0).sample(range(len(dataset.docs)), _MULTICONER_DEV_SIZE))
    docs = [doc for index, doc in enumerate(dataset.docs) if (index in dev_indices) == (split == "dev")]
    return Dataset(dataset.name, docs, dataset.notes)
