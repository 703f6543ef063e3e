from dataclasses import replace

import numpy as np
import pytest

import kgner
from helpers import DOCS
from kgner import Fact
from kgner.model.checkpoint import Checkpoint, list_shipped_models

TEXT = "这个品种的小麦怕虫，吡虫啉能防治稻纵卷叶螟，张炜喜欢研究生物。"
RARE_TERMS = ["吡虫啉", "稻纵卷叶螟", "张炜"]
AMBIGUOUS_TERMS = ["品种", "小麦", "虫", "究生"]  # two common words, a character, and parts of two words
TERMS = [*RARE_TERMS, *AMBIGUOUS_TERMS]


def write_terms(path, terms):
    path.write_text("word,type\n" + "".join(f"{term},作物\n" for term in terms), encoding="utf-8")
    return path


def get_heads(tagger, text=TEXT):
    return {fact.head for window in tagger.preprocess(text) for fact in window.evidence}


def get_unverified_heads(tagger):
    return {fact.head for window in tagger.preprocess(TEXT) for fact in window.unverified_facts}


@pytest.fixture
def large_list(tmp_path):
    return write_terms(tmp_path / "large.csv", TERMS)


@pytest.fixture
def tagger(taggers, large_list):
    return taggers["open"].using(labels="作物,人名", graph=large_list, filter_min_terms=len(TERMS))


def test_a_large_list_keeps_only_its_rare_whole_words(tagger):
    assert get_heads(tagger) == get_unverified_heads(tagger) == set(RARE_TERMS)


@pytest.mark.parametrize("min_terms", [0, len(TERMS) + 1])
def test_a_list_below_the_threshold_keeps_every_term(tagger, min_terms):
    tagger = tagger.using(filter_min_terms=min_terms)
    assert get_heads(tagger) == set(TERMS)
    assert not get_unverified_heads(tagger)


@pytest.mark.parametrize("spec", ["{small}+{large}", "{large}+{small}", "{large}+default+{small}"])
def test_a_small_list_is_exempt_when_joined_with_a_large_one(tagger, large_list, tmp_path, spec):
    small_list = write_terms(tmp_path / "small.csv", ["小麦", "张炜"])
    tagger = tagger.using(graph=spec.format(small=small_list, large=large_list))
    assert get_heads(tagger) & set(TERMS) == {*RARE_TERMS, "小麦"}
    assert get_unverified_heads(tagger) == {"吡虫啉", "稻纵卷叶螟"}


def test_a_large_list_is_filtered_when_joined_with_wikipedia(tagger, large_list, zhwiki):
    assert get_heads(tagger.using(graph=f"{large_list}+zhwiki")) & set(TERMS) == set(RARE_TERMS)


def test_asserted_facts_and_the_users_entries_are_exempt(tagger, large_list):
    assert get_heads(tagger.using(graph=f"{large_list}#stated")) == set(TERMS)
    tagger = tagger.knowing([Fact("小麦", "", "人名", guess=True), Fact("张炜", "", "人名", guess=True)])
    assert get_heads(tagger) == {*RARE_TERMS, "小麦"}
    assert "张炜" not in get_unverified_heads(tagger)


def test_an_unverified_match_scores_as_a_gazetteer_match_without_trust(tagger):
    (window,) = tagger.preprocess(TEXT)
    verified_window = replace(window, unverified_facts=frozenset())

    def compute_emissions(window_input, trust):
        return tagger.backend.forward([window_input], replace(tagger.config.options, trust=trust))[0].emissions

    expected = compute_emissions(verified_window, 0.0)
    np.testing.assert_allclose(compute_emissions(window, 5.0), expected, atol=1e-4)
    assert np.abs(compute_emissions(verified_window, 5.0) - expected).max() == pytest.approx(5.0, abs=1e-4)


def test_the_threshold_is_part_of_the_taggers_fingerprint(tagger):
    assert tagger.fingerprint != tagger.using(filter_min_terms=0).fingerprint


def test_only_general_open_enables_the_filter():
    settings = {name: Checkpoint.open(name).config.to_settings() for name in list_shipped_models()}
    assert settings.pop("general-open")["filter_min_terms"] == 10_000
    assert not any("filter_min_terms" in settings[name] for name in settings if not name.startswith("wiki-"))


def test_training_does_not_inherit_the_filter(tiny, tmp_path):
    from kgner.model.checkpoint import save_checkpoint

    start = Checkpoint.open(tiny["open"])
    save_checkpoint(
        tmp_path / "start", start.config.with_settings(filter_min_terms=1), start.load_weights(), start.steps
    )
    options = {"epochs": 1, "steps": 1, "listen": 0, "progress": False}
    checkpoint = kgner.train(DOCS[:8], tmp_path / "out", dev=DOCS[:2], start=tmp_path / "start", **options)
    assert "filter_min_terms" not in checkpoint.config.to_settings()


@pytest.fixture
def noisy_list(tmp_path):
    """10,000 terms, among them common words with a wrong type."""
    return write_terms(tmp_path / "noisy.csv", ["品种", "生物", *(f"term{index}" for index in range(10_000))])


def test_the_dictionary_matches_every_term_of_a_large_list(noisy_list):
    assert [span.text for span in kgner.load("dictionary", graph=noisy_list).tag(TEXT).entities] == ["品种", "生物"]


@pytest.mark.slow
def test_general_open_ignores_the_common_words_of_a_large_list(shipped, noisy_list):
    tagger = shipped("general-open").using(labels="作物,人名")
    expected = tagger.tag(TEXT).entities
    assert tagger.using(graph=noisy_list).tag(TEXT).entities == expected
    assert tagger.using(graph=noisy_list, filter_min_terms=0).tag(TEXT).entities != expected
