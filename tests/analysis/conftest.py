from dataclasses import dataclass, field, replace

import pytest

from kgner import Doc, Span, Tagger


@dataclass
class LookupTagger(Tagger):
    """A third-party tagger that implements only the abstract members and global facts."""

    names: dict
    tagged_texts: list = field(default_factory=list)

    @property
    def labels(self):
        return tuple(sorted(set(self.names.values())))

    @property
    def fingerprint(self):
        return "".join(f"{name}{label}" for name, label in self.names.items()).encode().hex()

    @property
    def capabilities(self):
        return frozenset({"facts"})

    def _tag_texts(self, texts):
        for text in texts:
            self.tagged_texts.append(text)
            matches = ((text.find(name), name, label) for name, label in self.names.items() if name in text)
            yield Doc(text, tuple(Span(start, start + len(name), label) for start, name, label in matches))

    def _add_global_facts(self, facts):
        return replace(self, names=self.names | {fact.head: fact.tail for fact in facts})


@pytest.fixture
def build_tagger(tmp_path, monkeypatch):
    monkeypatch.setenv("KGNER_HOME", str(tmp_path / "home"))
    return LookupTagger
