"""A checkpoint's configuration: what defines its weights, and what a call may change.

Field names are the keys of `config.json`, which stores both parts as one flat object.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any, Literal, get_args

from kgner.base.errors import InputError
from kgner.base.paths import format_explicit_path
from kgner.inputs.label_descriptions import get_default_description, parse_chinese_labels
from kgner.text.evidence import Fact
from kgner.text.normalization import normalize_text

Arch = Literal["bert", "kgner", "fusion"]
BranchContent = Literal["tail", "relation", "both"]
FusionType = Literal["attention", "paper", "linear"]
HeadType = Literal["plain", "named", "both"]

DEFAULT_MODEL = "general-kgner"
OPEN_MODEL = "general-open"
DEFAULT_BACKBONE = "google-bert/bert-base-chinese"
MAX_K = 10
MAX_TEXT_LENGTH = 2_000_000  # characters

_CHOICES = {"arch": Arch, "inject": BranchContent, "fusion": FusionType, "head": HeadType}
_RANGES = {
    "p": (0, 1),
    "doubt": (0, 1),
    "trust": (-20, 20),
    "k": (0, MAX_K),
    "window": (20, 400),
    "layers": (0, 48),
    "lora_rank": (0, 256),
    "facts_per_head": (1, 20),
    "filter_min_terms": (0, 10**9),
}
# A model that lacks one of these options behaves as with this value, and so accepts it.
_DISABLED_VALUES = {"graph": "none", "search": "none", "doubt": 0, "consistent": False}
# The fingerprint by which a training run resumes depends on this order.
_STORED_KEYS = (
    *("arch", "labels", "meanings", "head", "backbone", "layers", "lora_rank", "window", "crf"),
    *("graph", "inject", "facts_per_head", "mask", "positions", "inline", "marks", "trust"),
    *("search", "fusion", "k", "p", "consistent", "helper", "scout", "doubt"),
)
_OPTIONAL_KEYS = ("filter_min_terms",)  # stored only when enabled, so that they do not change that fingerprint


def check_field_types(settings: Any) -> None:
    """Raise `InputError` unless each field of the dataclass `settings` has the type of its default."""
    for setting in fields(settings):
        value, default_type = getattr(settings, setting.name), type(setting.default)
        expected_type = {int: Integral, float: Real}.get(default_type, default_type)
        if not isinstance(value, expected_type) or isinstance(value, bool) != (default_type is bool):
            raise InputError(
                "{setting_name} cannot be {value:.40}. Give a value such as {default}.",
                setting_name=setting.name,
                value=repr(value),
                default=repr(setting.default),
            )


def _validate_fields(settings: Any) -> None:
    check_field_types(settings)
    for name, value in vars(settings).items():
        if name in _CHOICES and value not in get_args(_CHOICES[name]):
            raise InputError(
                '{name} cannot be "{value}". Choose {args}.',
                name=name,
                value=value,
                args=", ".join(get_args(_CHOICES[name])),
            )
        if name in _RANGES and not _RANGES[name][0] <= value <= _RANGES[name][1]:
            raise InputError(
                "{name} cannot be {value}. Choose from {minimum} to {maximum}.",
                name=name,
                value=value,
                minimum=_RANGES[name][0],
                maximum=_RANGES[name][1],
            )


@dataclass(frozen=True)
class InferenceOptions:
    """What a call may change without other weights. A checkpoint stores its defaults."""

    labels: tuple[str, ...] = ()  # fixed, unless the head is `named`
    meanings: tuple[str, ...] = ()  # each label's description

    graph: str = "none"
    inject: BranchContent = "both"
    facts_per_head: int = 2
    mask: bool = True  # false: every token attends to every other
    positions: bool = True  # false: position ids are sequential, also in branches
    trust: float = 0.0  # added to the score of a gazetteer match, in a named head
    filter_min_terms: int = 0  # a term list of at least this size goes through `TermFilter`; 0 disables the filter

    search: str = "none"
    k: int = 3  # passages for each window
    p: float = 0.5  # the weight of the sentence against its passages

    consistent: bool = False  # a confident name becomes a fact for its other mentions in the text
    doubt: float = 0.1  # a cascade's uncertainty threshold; 0 runs the fallback model alone

    def __post_init__(self) -> None:
        object.__setattr__(self, "labels", tuple(self.labels))
        object.__setattr__(self, "meanings", tuple(self.meanings) or tuple(map(get_default_description, self.labels)))
        _validate_fields(self)

    @cached_property
    def _label_indices(self) -> dict[str, int]:
        return {
            normalize_text(name): index for names in (self.meanings, self.labels) for index, name in enumerate(names)
        }

    def get_label_index(self, tail: str) -> int | None:
        """Return the index of the label whose name or description is `tail`, if there is one."""
        return self._label_indices.get(normalize_text(tail))


_OPTION_NAMES = frozenset(option.name for option in fields(InferenceOptions))


@dataclass(frozen=True)
class ModelConfig:
    """What defines a model's weights, and the `options` that it runs with."""

    arch: Arch = "bert"
    head: HeadType = "plain"  # the output layer has weights for each label, embeds label descriptions, or does both
    backbone: str = DEFAULT_BACKBONE
    layers: int = 0  # the number of the backbone's layers that are kept; 0 keeps all
    lora_rank: int = 8  # 0 trains and stores every weight
    window: int = 200  # characters
    crf: bool = True  # false: a loss for each character, and no learned transitions
    inline: bool = False  # K-BERT's layout: each branch directly follows its head
    marks: bool = True  # a learned embedding tells branch tokens, asserted or gazetteer, from the sentence's
    fusion: FusionType = "attention"
    helper: str = "none"  # the fallback model, if this is a cascade's draft model
    scout: str = "none"  # the draft model, if this is a cascade's fallback model

    options: InferenceOptions = field(default=InferenceOptions(), kw_only=True)
    # A plain head that was trained with a user's gazetteer has learnt its types as they are written. Not stored.
    has_literal_types: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        _validate_fields(self)
        if self.helper != "none" and self.scout != "none":
            raise InputError("a model has a helper or a scout, and not both. Leave one out.")

    @classmethod
    def from_settings(cls, **settings: Any) -> ModelConfig:
        """Build a config from the flat settings of `config.json`.

        Raises:
            InputError: A value has the wrong type or is out of range.
            TypeError: A key is unknown.
        """
        options = InferenceOptions(**{name: settings.pop(name) for name in _OPTION_NAMES & settings.keys()})
        is_file = "/" in options.graph or "\\" in options.graph
        return cls(**settings, options=options, has_literal_types=is_file and settings.get("head", "plain") == "plain")

    def to_settings(self) -> dict[str, Any]:
        """Return the flat settings of `config.json`."""
        names = (*_STORED_KEYS, *(name for name in _OPTIONAL_KEYS if getattr(self.options, name)))
        return {name: getattr(self.options if name in _OPTION_NAMES else self, name) for name in names}

    def with_settings(self, **settings: Any) -> ModelConfig:
        """Return the config of another checkpoint. For the same weights, use `apply_options`."""
        return self.from_settings(**self.to_settings() | settings)

    def with_labels(self, descriptions: Mapping[str, str]) -> ModelConfig:
        options = replace(self.options, labels=tuple(descriptions), meanings=tuple(descriptions.values()))
        return replace(self, options=options)

    def apply_options(self, options: Mapping[str, Any]) -> ModelConfig:
        """Return the config for the same weights with other inference options.

        Args:
            options: Values for any of `option_names`. None keeps the current value.

        Raises:
            InputError: A name is not in `option_names`, or a value is invalid.
        """
        changes = {name: value for name, value in options.items() if value is not None}
        changes |= {name: format_explicit_path(value) for name, value in changes.items() if isinstance(value, Path)}
        for name in sorted(changes.keys() - self.option_names):
            if name not in _DISABLED_VALUES or changes.pop(name) != _DISABLED_VALUES[name]:
                self._reject_option(name)
        if self.fusion == "linear" and replace(self.options, **changes).k > self.options.k:
            raise InputError(
                "this model's linear fusion has room for {k} passages. Choose a k up to that.", k=self.options.k
            )
        config = self.with_labels(parse_chinese_labels(changes.pop("labels"))) if "labels" in changes else self
        return replace(config, options=replace(config.options, **changes))

    def _reject_option(self, name: str) -> None:
        if name == "labels":
            raise InputError(
                "this model's labels are fixed: {labels}. For your own, use {open_model}.",
                labels=", ".join(self.labels),
                open_model=OPEN_MODEL,
            )
        if name in ("graph", "search"):
            self.require_knowledge_kind(name)
        choices = ", ".join(sorted(self.option_names)) or "none"
        if name in _OPTION_NAMES:
            raise InputError(
                '"{name}" has no effect on this model. Leave it out. Its settings are: {choices}.',
                name=name,
                choices=choices,
            )
        if name in _STORED_KEYS:
            raise InputError(
                '"{name}" cannot be changed after training. These can: {choices}.', name=name, choices=choices
            )
        raise InputError(
            'there is no setting "{name:.40}". The settings of this model are: {choices}.', name=name, choices=choices
        )

    @property
    def option_names(self) -> frozenset[str]:
        """The inference options that have an effect on this model."""
        has_effect = {
            "labels": self.takes_labels,
            "doubt": self.is_cascade,
            "consistent": self.arch != "bert",
            "trust": self.arch == "kgner" and self.head != "plain",
            "filter_min_terms": self.arch == "kgner" and self.takes_labels,
            "p": self.arch == "fusion" and self.fusion != "linear",
        }
        has_effect |= dict.fromkeys(("graph", "mask", "positions", "inject", "facts_per_head"), self.arch == "kgner")
        has_effect |= dict.fromkeys(("search", "k"), self.arch == "fusion")
        return frozenset(filter(has_effect.get, has_effect))

    @property
    def labels(self) -> tuple[str, ...]:
        return self.options.labels

    @property
    def label_descriptions(self) -> dict[str, str]:
        return dict(zip(self.options.labels, self.options.meanings, strict=True))

    @property
    def knowledge_kind(self) -> str | None:
        """The option that names this architecture's knowledge source: graph, search or None."""
        return {"kgner": "graph", "fusion": "search"}.get(self.arch)

    @property
    def knowledge_source(self) -> str:
        """The value of the option `knowledge_kind`."""
        return getattr(self.options, self.knowledge_kind) if self.knowledge_kind else "none"

    @property
    def takes_labels(self) -> bool:
        """Whether the labels can be given at inference time."""
        return self.head == "named"

    @property
    def is_cascade(self) -> bool:
        return self.helper != "none" or self.scout != "none"

    def require_knowledge_kind(self, kind: str) -> None:
        """Raise `InputError` unless the model reads a source of this `kind`."""
        if self.knowledge_kind != kind:
            arch = "kgner" if kind == "graph" else "fusion"
            raise InputError(
                "a {arch} model reads no {kind}. Use a {other_arch} model, such as general-{other_arch}.",
                arch=self.arch,
                kind=kind,
                other_arch=arch,
            )

    def describe_tail(self, fact: Fact) -> str:
        """Return the text that the encoder reads for the tail of `fact`: a label becomes its description."""
        if fact.guess and self.has_literal_types:
            return fact.tail
        if (index := self.options.get_label_index(fact.tail)) is not None:
            return self.options.meanings[index]
        return get_default_description(fact.tail) if self.head == "plain" else fact.tail
