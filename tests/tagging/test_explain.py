"""Excluding evidence gives the result of never having added it, and explanations describe that difference."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import kgner
from helpers import DOCS
from kgner import Fact, Passage
from kgner.tagging.what_if import EvidenceEdits, tag_with_edits
from kgner.text.evidence import NON_ENTITY_TAIL

TEXTS = st.lists(
    st.sampled_from(["李明在杭州的华为", "华为真热", "王芳去北京", "今天杭州真热"]), min_size=1, max_size=3
).map("\n".join)
FACTS = st.builds(
    Fact,
    st.sampled_from(["杭州", "杭州的华为", "华为", "真热", "李明"]),
    st.just("是"),
    st.sampled_from(["人名", "机构", NON_ENTITY_TAIL]),
    st.booleans(),
    source=st.sampled_from(["", "杭州市"]),
    url=st.just(""),
)
PASSAGES = st.sampled_from(["杭州很美", "华为在杭州", "李明是人", "成都", "北京真热"])


@pytest.fixture(scope="module")
def models(taggers, tiny, backbone, tmp_path_factory):
    """In each cascade the draft model is untrained, so the result shows which model ran."""
    options = {"layers": 1, "epochs": 1, "lr": 1e-9, "head_lr": 1e-9, "progress": False}
    models = {name: taggers[name] for name in ("kgner", "open", "fusion")}
    for arch in ("kgner", "fusion"):
        models[f"{arch} consistent"] = taggers[arch].using(consistent=True)
        directory = tmp_path_factory.mktemp("cascade")
        kgner.train(None, directory, start=tiny[arch], distil=[doc.text for doc in DOCS], **options)
        models[f"{arch} cascade"] = kgner.load(directory, doubt=1)
    return models


def describe_doc(doc):
    return doc.to_dict(), [window.evidence for window in doc.readings]


def assert_explained(tagger, doc, doc_without, evidence):
    """In the windows that were given `evidence`, it is the cause of exactly the entities that differ."""
    windows = [window.window for window in doc.readings if evidence in window.evidence]
    changed = {
        span
        for span in set(doc.entities) ^ set(doc_without.entities)
        if any(window.output_start <= span.start < window.output_end for window in windows)
    }
    causes = {
        effect.span: (effect.outcome, cause.without)
        for effect in tagger.explain(doc)
        for cause in effect.causes
        if cause.evidence == evidence and effect.outcome != "unfit"
    }
    assert causes.keys() == changed
    assert all(causes[span][0] == ("found" if span in doc.entities else "removed") for span in changed)
    for span in changed.intersection(doc_without.entities):
        score = doc_without.entities[doc_without.entities.index(span)].score
        assert causes[span][1] == pytest.approx(score, abs=1e-4)


@pytest.mark.parametrize("name", ["kgner", "open", "kgner consistent", "kgner cascade"])
@settings(max_examples=25)
@given(TEXTS, st.lists(FACTS, min_size=1, max_size=3, unique_by=lambda fact: fact[:3]))
def test_an_excluded_fact_was_never_added(models, name, text, facts):
    tagger, (fact, *other_facts) = models[name], facts
    expected = tagger.tag(text, facts=other_facts)
    assert describe_doc(tagger.tag(text, facts=facts, without=[fact])) == describe_doc(expected)
    assert describe_doc(tag_with_edits(tagger, text, EvidenceEdits(tuple(facts), off=(fact,))).doc) == describe_doc(
        expected
    )
    assert_explained(tagger, tagger.tag(text, facts=facts), expected, fact)


@pytest.mark.parametrize("name", ["fusion", "fusion consistent", "fusion cascade"])
@settings(max_examples=15)
@given(TEXTS, st.lists(PASSAGES, min_size=1, max_size=4, unique=True))
def test_an_excluded_passage_was_never_added(models, name, text, passages):
    tagger, (passage, *other_passages) = models[name].using(k=2), passages
    doc = tagger.tag(text, passages=passages, without=[Passage(passage)])
    assert describe_doc(doc) == describe_doc(tagger.tag(text, passages=other_passages))
    expected = tag_with_edits(tagger, text, EvidenceEdits(passages=tuple(other_passages))).doc
    assert describe_doc(
        tag_with_edits(tagger, text, EvidenceEdits(passages=tuple(passages), off=(passage,))).doc
    ) == describe_doc(expected)
    doc = tag_with_edits(tagger, text, EvidenceEdits(passages=tuple(passages))).doc
    for evidence in {item for window in doc.readings for item in window.evidence if item.text == passage}:
        assert_explained(tagger, doc, expected, evidence)


def test_an_excluded_fact_of_a_graph_makes_room_for_the_next(taggers, tmp_path):
    rows = ["杭州\t类别\t城市\n", "杭州\t位于\t中国\n", "杭州的华为\t类别\t机构\n"]
    for name, content in {"all.tsv": rows, "rest.tsv": rows[1:2]}.items():
        (tmp_path / name).write_text("".join(content), encoding="utf-8")
    complete, reduced = (
        taggers["kgner"].using(graph=tmp_path / name, facts_per_head=1) for name in ("all.tsv", "rest.tsv")
    )
    doc = complete.tag("在杭州的华为", without=[("杭州", "类别", "城市"), ("杭州的华为", "类别", "机构")])
    assert describe_doc(doc) == describe_doc(reduced.tag(doc.text))
    assert doc.readings[0].evidence == (Fact("杭州", "位于", "中国"),)
