import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

import kgner
from helpers import DOCS, triples
from kgner import Doc, Fact, InputError, KgnerError, Span
from kgner.inputs.config import ModelConfig
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.knowledge.graph import Graph
from kgner.model.cascade import CONTEXT_LENGTH, expand_to_segments, extract_segments
from kgner.text.normalization import normalize_text

TEXTS = [doc.text for doc in DOCS]
NO_LEARNING = {"layers": 1, "epochs": 1, "lr": 1e-9, "head_lr": 1e-9, "progress": False}


@given(st.text("山水，,。", min_size=1, max_size=90), st.data())
def test_each_uncertain_index_is_refined_once_with_only_its_context(sentence, data):
    uncertain = sorted(data.draw(st.sets(st.integers(0, len(sentence) - 1), max_size=5)))
    refined = expand_to_segments(sentence, uncertain)
    assert list(refined) == sorted(set(refined))
    assert set(uncertain) <= set(refined) <= set(range(len(sentence)))
    assert all(min(abs(index - other) for other in uncertain) <= CONTEXT_LENGTH for index in refined)


def test_a_segment_ends_with_the_sentence():
    assert expand_to_segments(normalize_text("真热！今天，在杭州；你呢"), [7, 8]) == (3, 4, 5, 6, 7, 8, 9)


def test_segments_keep_their_positions_and_only_their_facts():
    config, facts = ModelConfig("kgner"), [Fact(head, "", "地", guess=True) for head in ("北京", "杭州")]
    (window_input,) = GraphPreprocessor(config, graph=Graph.from_facts(facts)).preprocess("北京 到杭州了")
    segments = extract_segments(window_input, [1, 3, 4], config)
    assert segments.tree.tokens == ("[CLS]", *"京杭州", "[SEP]", "地")
    assert (segments.tree.positions, segments.offsets) == ((0, 2, 4, 5, 7, 6), (1, 4, 5))
    assert segments.evidence == (facts[1],)


def test_the_fallback_model_decides_where_the_draft_is_uncertain(tiny, taggers, backbone, tmp_path):
    def train_without_learning(name, data=DOCS, **options):
        return kgner.train(data, tmp_path / name, dev=data, backbone=backbone, **NO_LEARNING | options)

    helper = str(tiny["bert"])
    uncertain_tagger = kgner.load(train_without_learning("0", helper=helper, doubt=0.01).directory)
    assert uncertain_tagger.backend.draft.model.encoder.config.num_hidden_layers == 1
    assert uncertain_tagger.tag_many(TEXTS) == taggers["bert"].tag_many(TEXTS) == DOCS
    assert not any(doc.entities for doc in uncertain_tagger.using(doubt=1).tag_many(TEXTS))
    assert train_without_learning("further", start=tmp_path / "0").config.helper == "none"
    with pytest.raises(KgnerError, match="other labels"):
        train_without_learning("other", [Doc("杭州", (Span(0, 2, "X"),))], helper=helper)
    with pytest.raises(KgnerError, match="overrule"):
        train_without_learning("deaf", arch="kgner", graph="none", helper=helper)


@pytest.fixture(scope="module")
def gazetteer_model(tmp_path_factory, backbone):
    """A model whose term list lies in its own directory."""
    directory = tmp_path_factory.mktemp("gazetteer")
    (directory / "terms.csv").write_text("杭州,地名\n华为,机构\n", encoding="utf-8")
    options = {"backbone": backbone, "epochs": 8, "lr": 1e-2, "head_lr": 5e-2, "listen": 0, "progress": False}
    return kgner.train(DOCS, directory, dev=DOCS, arch="kgner", graph=directory / "terms.csv", **options).directory


def test_user_evidence_always_goes_to_the_fallback_model(gazetteer_model, tmp_path):
    kgner.train(None, tmp_path / "out", start=gazetteer_model, distil=TEXTS, **NO_LEARNING)
    (tmp_path / "other.csv").write_text("北京,地名\n", encoding="utf-8")
    confident_tagger, text = kgner.load(tmp_path / "out", doubt=1), "李明在北京的华为"
    assert (confident_tagger.tag(text).entities, confident_tagger.tag(text).readings[0].refined_indices) == ((), ())
    for doc in (
        confident_tagger.tag(text, facts=[("李明", "类别", "人")]),
        confident_tagger.tag(text, facts=[Fact("李明", "", "人", guess=True)]),
        confident_tagger.using(graph=tmp_path / "other.csv").tag(text),
        confident_tagger.using(doubt=0).tag(text),
    ):
        assert triples(doc) == [("李明", "PER"), ("北京", "LOC"), ("华为", "ORG")]
    effects = confident_tagger.explain(confident_tagger.tag(text, facts=[("李明", "类别", "人")]))
    assert {(effect.outcome, effect.causes[0].evidence.head) for effect in effects} == {("found", "李明")}
    copied = confident_tagger.using(graph=shutil.copy(gazetteer_model / "terms.csv", tmp_path))
    assert copied.tag(text) != confident_tagger.tag(text) and copied.fingerprint != confident_tagger.fingerprint


@pytest.mark.parametrize("kind", ["gazetteer", "bert", "fusion"])
def test_a_distilled_model_agrees_with_fewer_fallback_tokens(tiny, gazetteer_model, tmp_path, kind):
    teacher = shutil.copytree(tiny.get(kind, gazetteer_model), tmp_path / "teacher")
    options = {"epochs": 15, "lr": 1e-2, "head_lr": 5e-2, "progress": False}
    checkpoint = kgner.train(None, tmp_path / "out", start=teacher, distil=TEXTS, **options)
    shutil.rmtree(teacher)
    docs = kgner.load(checkpoint.directory.rename(tmp_path / "moved")).tag_many(TEXTS)
    assert docs == DOCS
    assert sum(doc.readings[0].refined_indices is not None for doc in docs) > len(docs) / 2
    assert checkpoint.last_step["pairing"]["agreement"] >= 98
    assert (
        kgner.train(DOCS, tmp_path / "next", start=tmp_path / "moved", epochs=1, progress=False).config.scout == "none"
    )


def test_what_cannot_be_distilled(tiny, tmp_path):
    for arguments, message in (
        ({"start": tiny["open"], "distil": TEXTS}, "labels by name"),
        ({"start": tiny["bert"], "distil": TEXTS[:3]}, "too few"),
        ({"distil": TEXTS}, "with --from"),
    ):
        with pytest.raises(InputError, match=message):
            kgner.train(None, tmp_path, **arguments)


def test_with_doubt_0_the_draft_model_is_not_loaded(gazetteer_model, tmp_path):
    kgner.train(None, tmp_path, start=gazetteer_model, distil=TEXTS, **NO_LEARNING)
    tagger = kgner.load(tmp_path, doubt=0)
    assert tagger.tag_many(TEXTS) == DOCS
    assert tagger.backend.loaded_models == [tagger.backend.fallback.model]
    tagger.using(doubt=0.1).tag(TEXTS[0])
    assert len(tagger.backend.loaded_models) == 2
