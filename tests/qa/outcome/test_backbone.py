import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from goodtake.base.errors import GoodtakeError
from goodtake.qa.classifier.backbone_files import DEFAULT_BACKBONE, find_backbone
from goodtake.qa.classifier.visual import feature_maps
from testbed.outcomes import table_take


def test_the_numpy_network_gives_timms_maps_also_from_a_folder(tmp_path):
    shutil.copy(find_backbone(DEFAULT_BACKBONE).weights, tmp_path / "model.safetensors")
    chosen, pictures = find_backbone(str(tmp_path)), list(table_take(0).cameras["top"].images(0, 2))
    ours, theirs = (feature_maps(replace(chosen, needs_torch=each))(pictures) for each in (False, True))
    assert [each.shape for each in ours] == [(2, 15, 20, 128), (2, 8, 10, 256), (2, 4, 5, 512)]
    for our_maps, their_maps in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our_maps, their_maps, atol=0.01 * their_maps.max())


@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({"pytorch_model.bin": "x"}, "has no model.safetensors"),
        ({"config.json": "[]", "model.safetensors": "x"}, "names no timm architecture"),
        ({"model.safetensors": "x"}, "Download it again"),
    ],
)
def test_a_folder_without_usable_weights_is_refused_in_one_line(tmp_path, files, advice):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(GoodtakeError, match=advice) as refusal:
        feature_maps(find_backbone(str(tmp_path)))
    assert "\n" not in str(refusal.value)


def test_without_the_extra_or_the_hub_it_says_what_to_get(monkeypatch):
    def offline(*_):
        raise OSError("no network")

    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", offline)
    with pytest.raises(
        GoodtakeError, match=r"^[^\n]*huggingface.co/timm/resnet18.a1_in1k in a folder[^\n]*$"
    ):
        find_backbone(DEFAULT_BACKBONE)
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(GoodtakeError, match=r"^[^\n]*pip install '.\[vision\]'$"):
        find_backbone(DEFAULT_BACKBONE)
