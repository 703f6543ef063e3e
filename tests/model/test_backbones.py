import pytest
import torch
from tokenizers import Tokenizer, models
from transformers import AutoModel, ElectraConfig, PreTrainedTokenizerFast, XLMRobertaConfig

import kgner
from helpers import DOCS
from kgner import ModelError
from kgner.model.backbone import load_backbone
from kgner.model.cpu import features
from kgner.model.hardware import select_inference_dtype, select_training_dtype

SHAPE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
CHARACTERS = sorted({"中", *"".join(doc.text for doc in DOCS)} - {"我"})


def save_backbone(directory, config, characters=CHARACTERS, **shape):
    """With SentencePiece's kind of vocabulary: whole words, and a character that only starts one."""
    pieces = ["<s>", "<pad>", "</s>", "<unk>", "▁我", "杭州", *characters]
    tokenizer = Tokenizer(models.Unigram([(piece, -1.0) for piece in pieces], unk_id=3))
    special_tokens = {"cls_token": "<s>", "pad_token": "<pad>", "sep_token": "</s>", "unk_token": "<unk>"}
    PreTrainedTokenizerFast(tokenizer_object=tokenizer, **special_tokens).save_pretrained(directory)
    torch.manual_seed(0)
    AutoModel.from_config(config(vocab_size=len(pieces), initializer_range=0.1, **SHAPE, **shape)).save_pretrained(
        directory
    )
    return str(directory)


@pytest.mark.parametrize(
    ("config", "shape", "arch"),
    [(ElectraConfig, {"embedding_size": 16}, "kgner"), (XLMRobertaConfig, {"max_position_embeddings": 514}, "fusion")],
)
def test_other_encoders_learn(tiny, tmp_path, config, shape, arch):
    knowledge = {"graph": tiny["bert"].parent / "graph.tsv"} if arch == "kgner" else {"search": "none"}
    options = {
        "backbone": save_backbone(tmp_path / "backbone", config, **shape),
        "arch": arch,
        "listen": 0,
        **knowledge,
    }
    trained = kgner.train(DOCS, tmp_path / "out", dev=DOCS, epochs=8, lr=1e-2, head_lr=5e-2, progress=False, **options)
    assert kgner.load(trained.directory).tag_many(doc.text for doc in DOCS) == DOCS


def test_each_character_is_one_token_and_roberta_counts_from_two(tmp_path):
    _, collator = load_backbone(save_backbone(tmp_path, XLMRobertaConfig), torch.float32)
    expected = [0, 4, 6 + CHARACTERS.index("杭"), 6 + CHARACTERS.index("州"), 3, 2]
    assert (collator.convert_tokens_to_ids(["[CLS]", *"我杭州龘", "[SEP]"]), collator.first_position) == (expected, 2)


def test_a_backbone_without_chinese_is_refused(tmp_path):
    with pytest.raises(ModelError, match="lacks Chinese characters"):
        load_backbone(save_backbone(tmp_path, XLMRobertaConfig, "abc"), torch.float32)


@pytest.mark.parametrize("fault", ["missing", "wrong"])
def test_a_private_call_that_is_missing_or_changed_is_not_used(tiny, monkeypatch, fault):
    def fake_qlinear(levels, *_):
        if fault == "missing":
            raise AttributeError("qlinear_pointwise")
        return torch.zeros(len(levels), 8)

    monkeypatch.setattr(torch.ops.onednn, "qlinear_pointwise", fake_qlinear, raising=False)
    features.has_int8.cache_clear()
    try:
        cpu = torch.device("cpu")
        assert torch.int8 not in (select_inference_dtype(cpu, None), select_training_dtype(cpu, True, "fast"))
        assert kgner.load(tiny["bert"], device="cpu").tag(DOCS[0].text) == DOCS[0]
    finally:
        features.has_int8.cache_clear()
