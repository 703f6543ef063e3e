from math import exp, log

import pytest
import torch

import kgner
from helpers import DOCS
from kgner.inputs.collator import PassageBatch
from kgner.inputs.config import ModelConfig
from kgner.model.fusion import AttentionFusion, LinearFusion, PaperFusion

CHARACTER_MASK = torch.tensor([[True]])


def make_passages(states, sentence, passage):
    return PassageBatch(
        torch.tensor([states]), torch.tensor([[len(passage)]]), torch.tensor([sentence]), torch.tensor([passage])
    )


def test_the_papers_formula_against_numbers_worked_by_hand():
    # Over √4, the two scores are ln 3 and 0. So the weights are 3/4 and 1/4, and the padding gets none.
    states = torch.tensor([[[2.0, 0, 0, 0]]])
    external = make_passages([[log(3), 4, 0, 0], [0, 0, 8, 0], [9, 9, 9, 9]], [1], [2, 3, 0])
    fused, weights = PaperFusion()(states, CHARACTER_MASK, external, 0.2)
    assert weights[0, 0].tolist() == pytest.approx([0.75, 0.25, 0])
    assert fused[0, 0].tolist() == pytest.approx([0.4 + 0.6 * log(3), 2.4, 1.6, 0])


def test_our_attention_against_numbers_worked_by_hand():
    # Untrained, a character's own score is 0, the same character's in a passage is -5, and another's is -9.
    states, total = torch.tensor([[[1.0, 0]]]), 1 + exp(-5) + exp(-9)
    fused, weights = AttentionFusion(2)(
        states, CHARACTER_MASK, make_passages([[0.0, 100], [0, 1000]], [7], [7, 8]), 0.25
    )
    assert weights[0, 0].tolist() == pytest.approx([exp(-5) / total, exp(-9) / total])
    assert fused[0, 0].tolist() == pytest.approx([0.25 + 0.75 / total, 0.75 * (100 * exp(-5) + 1000 * exp(-9)) / total])


def test_a_shared_pair_draws_as_much_as_the_character_itself():
    external = make_passages([[1.0, 0], [1, 0]], [7, 8], [7, 8])
    _, weights = AttentionFusion(2)(torch.zeros(1, 2, 2), CHARACTER_MASK.repeat(1, 2), external, 0.5)
    assert weights[0].diagonal().tolist() == pytest.approx([1 / (2 + exp(-9))] * 2)


def test_without_passages_the_papers_layer_changes_nothing():
    states = torch.tensor([[[2.0, 1]]])
    assert PaperFusion()(states, CHARACTER_MASK, make_passages([[5.0, 5]], [1], [0]), 0.3)[0].allclose(states)


def test_linear_fusion_starts_by_passing_the_sentence_on():
    states, layer = torch.tensor([[[2.0, 1], [3, 4]]]), LinearFusion(ModelConfig.from_settings(arch="fusion", k=1))
    assert layer(states, CHARACTER_MASK.repeat(1, 2), make_passages([[5.0, 5]], [1, 2], [3]), 0.5)[0].allclose(states)


def test_linear_fusion_reads_the_end_of_a_passage_longer_than_its_window(backbone, tmp_path):
    options = {"arch": "fusion", "fusion": "linear", "window": 20, "search": "none", "listen": 0, "epochs": 1}
    tagger = kgner.load(kgner.train(DOCS, tmp_path, dev=DOCS, backbone=backbone, progress=False, **options).directory)
    tagger.backend.model.fusion.mix.weight.fill_(0.1)  # trained without passages, it gives them no weight
    first, second = (tagger.tag("我在杭州", passages=["杭州" * 30 + end]) for end in ("北京", "成都"))
    assert first.confidence != second.confidence


def test_a_fusion_model_can_take_labels_by_name(tiny, backbone, tmp_path):
    options = {"arch": "fusion", "head": "named", "search": tiny["bert"].parent / "corpus.txt", "crf": False}
    options |= {"backbone": backbone, "epochs": 8, "lr": 1e-2, "named_lr": 1e-2, "listen": 0}
    tagger = kgner.load(kgner.train(DOCS, tmp_path, dev=DOCS, progress=False, **options).directory)
    doc = tagger.tag("我在杭州", labels={"where": "地名", "who": "人名"}, passages=["杭州很美"])
    assert [(span.text, span.label) for span in doc.entities] == [("杭州", "where")]
    assert [effect.outcome for effect in tagger.explain(doc)] == ["same"]
