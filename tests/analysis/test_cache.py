import pytest

from helpers import DOCS
from kgner.analysis.prediction_cache import PredictionCache, predict_cached
from kgner.tagging.loading import open_tagger

TEXTS = [doc.text for doc in DOCS]


def test_predictions_are_cached_by_model_knowledge_and_text(tiny, tmp_path):
    predictions = predict_cached(open_tagger(tiny["kgner"]), TEXTS, explain=True, cache_directory=tmp_path)
    reopened_tagger = open_tagger(tiny["kgner"])
    assert predict_cached(reopened_tagger, TEXTS[::-1], cache_directory=tmp_path) == predictions[::-1]
    assert "model" not in vars(reopened_tagger.backend)
    assert any(prediction.citations for prediction in predictions)
    assert not any(
        prediction.citations
        for prediction in predict_cached(reopened_tagger.using(graph="none"), TEXTS, cache_directory=tmp_path)
    )
    PredictionCache(tmp_path, reopened_tagger.fingerprint).path.write_bytes(b"damaged" * 100)
    assert [prediction.doc for prediction in predict_cached(reopened_tagger, TEXTS, cache_directory=tmp_path)] == [
        prediction.doc for prediction in predictions
    ]


@pytest.mark.parametrize("override", [{"precision": "bf16"}, {"k": 1}, {"search": "shuffled:{}"}])
def test_a_different_setting_changes_the_fingerprint(tiny, override):
    tagger = open_tagger(tiny["fusion"], precision="fp32")
    settings = {
        name: v.format(tagger.config.options.search) if isinstance(v, str) else v for name, v in override.items()
    }
    assert open_tagger(tiny["fusion"], **{"precision": "fp32"} | settings).fingerprint != tagger.fingerprint


def test_editing_a_corpus_directory_invalidates_the_cache(tiny, tmp_path):
    (tmp_path / "corpus").mkdir()
    for passage in ("杭州是一座城市", "杭州是一家公司"):
        (tmp_path / "corpus" / "a.txt").write_text(passage, "utf-8")
        (prediction,) = predict_cached(
            open_tagger(tiny["fusion"], search=tmp_path / "corpus"), ["我在杭州"], cache_directory=tmp_path
        )
        assert [cited.evidence.text for cited in prediction.citations] == [passage]


def test_predictions_are_not_cached_if_the_knowledge_changes_during_the_run(build_tagger):
    tagger = build_tagger({"杭州": "LOC"})
    predict_cached(tagger, ["我在杭州"], progress=lambda *_: tagger.names.update(杭州="ORG"))
    (prediction,) = predict_cached(build_tagger({"杭州": "LOC"}), ["我在杭州"])
    assert prediction.doc.entities[0].label == "LOC"
