import random
from pathlib import Path

import pytest

import kgner
from kgner.inputs.factory import open_preprocessor
from kgner.knowledge.wikipedia import open_wikipedia_index
from kgner.knowledge.wikipedia.articles import RawArticle, parse_article
from kgner.model.checkpoint import Checkpoint


@pytest.fixture(autouse=True)
def recipe_imports(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "recipes")


@pytest.mark.parametrize(
    ("title", "lead", "expected"),
    [
        ("青禾", "青禾是一支成立于杭州的摇滚乐队。", "乐队"),
        ("林晚", "林晚，杭州人，中国歌手、演员。", "歌手"),
        ("白鹭 (电影)", "《白鹭》是一部作品。", "电影"),
        ("雨季", "《雨季》是林晚的第一张专辑。", "专辑"),
        ("桌子", "桌子是一种产品。", "概念"),
        ("星澜", "星澜是一个说不清的东西。", None),
    ],
)
def test_an_article_is_labelled_by_the_noun_of_its_definition(title, lead, expected):
    from wiki_classifiers import label_article

    assert label_article(parse_article(RawArticle("1", "", title, lead)), common_words={"桌子"}) == expected


def test_a_widened_adapter_gives_the_same_scores(tiny, tmp_path):
    from wiki_models import LORA_RANK, widen_adapter

    widened = widen_adapter(Checkpoint.open(tiny["open"]), tmp_path / "widened")
    before, after = (kgner.load(path, precision="fp32").tag("李明在杭州") for path in (tiny["open"], widened.directory))
    assert widened.config.lora_rank == LORA_RANK
    assert after.entities == before.entities != ()
    assert [span.score for span in after.entities] == pytest.approx([span.score for span in before.entities], abs=1e-4)


@pytest.mark.slow
@pytest.mark.parametrize("arch", ["kgner", "fusion"])
def test_episodes_carry_evidence_and_omit_the_evaluated_names(arch, zhwiki, backbone):
    from wiki_corpora import TrainingCorpus
    from wiki_episodes import EpisodeSampler
    from wiki_models import build_config
    from wiki_sentences import CATEGORY_BY_TYPE, PHRASES, SentenceGenerator

    index, rng = open_wikipedia_index("zhwiki"), random.Random(0)
    generator = SentenceGenerator(index, {"飞书", "steam"}, rng)
    docs = [generator.generate_sentence() for _ in range(500)]
    names = {span.text for doc in docs for span in doc.entities}
    assert names & {*PHRASES["names"]["应用"].split()}
    assert names.isdisjoint({"飞书", "Steam"})
    assert {"飞书", "Steam"}.isdisjoint(generator.names["应用"])
    docs += [kgner.Doc("刺猬在杭州演出", (kgner.Span(0, 2, "乐队"),))] * 200
    corpus = TrainingCorpus("generated", {name: [name] for name in CATEGORY_BY_TYPE}, CATEGORY_BY_TYPE, docs)
    sampler = EpisodeSampler(corpus, open_preprocessor(build_config(arch, "zhwiki", backbone)), index, rng)
    for examples in (list(sampler.draw_coarse_episode()), list(sampler.draw_type_episode())):
        assert any(example.input.evidence for example in examples)
        assert all(len(example.tags) == len(example.input.sentence) for example in examples)
