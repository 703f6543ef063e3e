import pytest
import torch

from kgner import Fact
from kgner.inputs.collator import Collator
from kgner.inputs.config import ModelConfig
from kgner.inputs.graph_preprocessor import GraphPreprocessor
from kgner.inputs.tree import ASSERTED, GAZETTEER, MAX_INJECTED_TOKENS, SENTENCE
from kgner.model.backbone import load_backbone
from kgner.model.ner_model import NerModel

CONFIG = ModelConfig.from_settings(arch="kgner", labels=("LOC",))
FACTS = [Fact("杭州", "类别", "城市"), Fact("李明", "", "人", guess=True)]


def build_test_tree(text, facts=FACTS, **settings):
    return next(GraphPreprocessor(CONFIG.with_settings(**settings)).with_text_evidence(facts).preprocess(text)).tree


def test_branches_follow_the_sentence_and_continue_their_heads_positions():
    tree = build_test_tree("李明在杭州")
    assert tree.tokens == ("[CLS]", *"李明在杭州", "[SEP]", *"人类别城市")
    assert tree.positions == (0, 1, 2, 3, 4, 5, 6, 3, 6, 7, 8, 9)
    assert tree.roles == (SENTENCE,) * 7 + (GAZETTEER,) + (ASSERTED,) * 4


def test_the_mask_matrix():
    assert [
        "".join("#" if cell else "." for cell in row)
        for row in build_test_tree("李明在杭州", inject="tail").build_visibility_matrix()
    ] == [
        *["#######..."],
        *["########.."] * 2,
        *["#######..."],
        *["#######.##"] * 2,
        *["#######..."],
        *[".##....#.."],
        *["....##..##"] * 2,
    ]


def test_the_papers_variants():
    assert build_test_tree("在杭州", inject="relation").tokens[5:] == ("类", "别")
    assert build_test_tree("在杭州", mask=False).build_visibility_matrix().all()
    assert build_test_tree("在杭州", positions=False).positions == tuple(range(9))
    inline = build_test_tree("李明在杭州玩", inline=True, inject="tail")
    assert inline.tokens == ("[CLS]", *"李明人在杭州城市玩", "[SEP]")
    assert inline.positions == (0, 1, 2, 3, 3, 4, 5, 6, 7, 6, 7)
    assert inline.trunk == (1, 2, 4, 5, 6, 9)
    assert [branch.head for branch in inline.branches] == [(1, 2), (5, 6)]


def test_past_the_token_limit_gazetteer_matches_are_dropped_first():
    tree = build_test_tree("李明" * 99 + "杭州", [Fact("李明", "", "一个人名", guess=True), FACTS[0]])
    assert len(tree.trunk) == 200
    assert len(tree.tokens) <= 202 + MAX_INJECTED_TOKENS
    assert tree.branches[-1].fact == FACTS[0]
    assert len(tree.dropped) + len(tree.branches) == 100


@pytest.mark.parametrize("attention", ["eager", "sdpa"])
def test_in_one_layer_a_branch_reaches_its_head_and_no_other_token(backbone, attention):
    encoder, collator = load_backbone(backbone, torch.float32, 1, attn_implementation=attention)
    model = NerModel(CONFIG, encoder, collator).eval()

    def find_changed_states(**settings):
        trees = [build_test_tree("李明在杭州", [Fact("杭州", "类别", tail)], **settings) for tail in ("城市", "足球")]
        states = model.encode_trees(trees)
        return ((states[0] - states[1]).abs().amax(dim=1) > 1e-6).tolist()

    assert find_changed_states() == [False, False, False, True, True]
    assert find_changed_states(mask=False) == [True] * 5


def test_padding_is_hidden_from_every_real_token():
    batch = Collator({"[UNK]": 1}).collate_trees(
        [build_test_tree("在杭州"), build_test_tree("在")], torch.device("cpu")
    )
    assert not batch.visible[1, 0, :, 3:].any()
    assert batch.character_mask.tolist() == [[True] * 3, [True, False, False]]


def test_a_plain_head_reads_a_label_as_its_description_unless_it_was_trained_on_such_types():
    def get_branch(fact, **settings):
        return "".join(build_test_tree("杭州", [fact], **settings).tokens[4:])

    asserted, listed = Fact("杭州", "", "LOC"), Fact("杭州", "", "GPE", guess=True)
    assert get_branch(asserted) == get_branch(listed) == get_branch(asserted, graph="./terms.csv") == "地名"
    assert get_branch(listed, graph="./terms.csv") == "gpe"
