from huggingface_hub import constants

from kgner.base.hub import MAX_HUB_TIMEOUT_SECONDS
from kgner.model.backbone import load_backbone_config


def test_loading_a_backbone_caps_only_an_overflowing_timeout(backbone, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 30)
    load_backbone_config(backbone)
    assert (constants.HF_HUB_ETAG_TIMEOUT, constants.HF_HUB_DOWNLOAD_TIMEOUT) == (MAX_HUB_TIMEOUT_SECONDS, 30)
