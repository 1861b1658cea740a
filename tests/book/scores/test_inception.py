"""The real network, which is downloaded once. A frame takes 0.15 s, so there are few."""

import re
import sys
from unittest.mock import Mock

import huggingface_hub
import pytest
import skimage.data
import torch
from safetensors.torch import load_file

import mtclib
from mtclib.book.experiments.plan import Request, plan
from mtclib.book.scores import features, papers
from mtclib.data.clips import resize
from mtclib.data.download import MissingDataError
from mtclib.metrics.swaps import frechet_distance

CLIPS = mtclib.dataset("puppets", "test", frames=4)
# Every 256th feature of a ramp, from timm 1.0.32's own inception_v3.tv_in1k.
TIMM = [0.61365, 0.02496, 0.63591, 0.21569, 0.09951, 0.00495, 0.41565, 0.24763]


def test_the_features_are_those_of_timm():
    name, read = features.reader("inception-v3", CLIPS)
    found = read((torch.arange(3 * 64 * 64) % 251 / 250).view(1, 3, 64, 64))
    assert name == "inception-v3" and found.shape == (1, 2048)
    assert found[0, ::256].tolist() == pytest.approx(TIMM, abs=1e-3)
    assert float(found.sum()) == pytest.approx(523.654, abs=0.05)


def test_its_classifier_knows_a_cat():
    cat = torch.from_numpy(skimage.data.chelsea()).permute(2, 0, 1)[None] / 255
    weights = load_file(features.inception_weights())
    logits = features.inception_v3()(cat) @ weights["fc.weight"].T + weights["fc.bias"]
    assert 281 <= logits.argmax() <= 285  # ImageNet's five house cats


def test_fid_is_zero_for_a_set_itself_and_grows_with_blur_and_noise():
    read, frames = features.inception_v3(), torch.stack([CLIPS[i].video[0] for i in range(4)])
    noise = torch.randn(frames.shape, generator=torch.Generator().manual_seed(0))
    real = read(frames)
    assert frechet_distance(real, real.flip(0)) == pytest.approx(0, abs=1e-6)
    blurred = [resize(resize(frames, side), 64) for side in (48, 12)]
    noisy = [(frames + level * noise).clamp(0, 1) for level in (0.01, 0.2)]
    for spoilt in (blurred, noisy):
        slight, strong = (frechet_distance(real, read(each)) for each in spoilt)
        assert 1 < slight < strong / 1.5


def test_a_table_can_ask_for_it(model):
    (line, *_) = plan(Request("mtcvae-f1", features="inception-v3"))
    ((name, e),) = line.runs.items()
    assert name == "mtcvae-chunk1-puppets-codes-inception-v3"
    short = mtclib.dataset("puppets", "test", frames=2)
    assert papers.picture_scores(model, short, 1, e.features)["frechet/inception-v3"] > 1


def test_a_missing_extra_or_a_failed_download_is_named(monkeypatch):
    def refuse(*_, **__):
        raise huggingface_hub.errors.LocalEntryNotFoundError("no connection")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(MissingDataError, match=r"timm/inception_v3\.tv_in1k: no connection"):
        features.inception_v3()
    monkeypatch.setitem(sys.modules, "huggingface_hub", None)
    with pytest.raises(ValueError, match=r"\.\[fid\]"):
        features.inception_v3()


def test_each_network_is_downloaded_at_one_commit(monkeypatch):
    download, transformers = Mock(return_value="weights"), Mock()
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    monkeypatch.setitem(sys.modules, "transformers", transformers)
    features.inception_weights()
    features.dinov2()
    for call in (download, transformers.AutoModel.from_pretrained):
        assert re.fullmatch("[0-9a-f]{40}", call.call_args.kwargs.get("revision", "main"))
