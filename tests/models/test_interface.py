"""What every model promises."""

import copy
import json
import subprocess
import sys
from itertools import product

import numpy as np
import pytest
import torch

from mtclib import Codes
from mtclib.model import Settings
from mtclib.models import MODELS
from mtclib.models.presets import preset_settings
from mtclib.runs.recipe import TRAINING_KEYS

# Each model is imported afresh, but torch only once.
IMPORTS = """
import json, sys
from importlib import import_module

loaded = {}
for name in list(import_module("mtclib.models").MODELS):
    for module in [module for module in sys.modules if module.startswith("mtclib")]:
        del sys.modules[module]
    import_module("mtclib.models").MODELS[name]
    loaded[name] = list(sys.modules)
print(json.dumps(loaded))
"""


def build(name, preset, size):
    settings = preset_settings(MODELS[name], preset, "", size)
    own = {k: v for k, v in settings.items() if k not in [*TRAINING_KEYS, "steps"]}
    torch.manual_seed(0)
    return MODELS[name](size=size, **own)


@pytest.fixture(scope="module", params=product(MODELS, ("small", "paper")), ids="-".join)
def each(request):
    return build(*request.param, size=32)


@pytest.mark.parametrize("size", Settings.SIZES)
@pytest.mark.parametrize("preset", ["small", "paper"])
@pytest.mark.parametrize("name", MODELS)
def test_round_trip_at_every_size(name, preset, size):
    model, videos = build(name, preset, size), torch.rand(1, 3, 3, size, size)
    output = model.decode(model.encode(videos))
    assert output.shape == videos.shape
    assert 0 <= output.min() <= output.max() <= 1


def test_inference_ignores_batch_neighbours_and_keeps_the_mode(each):
    videos = torch.rand(2, 7, 3, 32, 32)
    together = each.train().reenact(videos, videos.flip(0))
    assert all(part.training for part in each.modules())
    torch.testing.assert_close(together[0], each.reenact(videos[0], videos[1]))


def test_unpooled_content_decodes(each):
    videos = torch.rand(2, 12, 3, 32, 32)
    codes = each.encode(videos, pool=False)
    assert codes.content.shape[:2] == codes.motion.shape[:2]
    assert each.decode(codes).shape == videos.shape


def test_sampling_is_seeded_and_holds_a_half_fixed(each):
    given = each.encode(torch.rand(1, 7, 3, 32, 32)) if each.needs_context else None
    a, b = (
        each.sample(2, frames=7, content=given, generator=torch.Generator().manual_seed(0))
        for _ in range(2)
    )
    assert torch.equal(a, b) and not torch.equal(a[0], a[1])
    codes = each.encode(a[:1])
    for content in [codes] + [codes.content[0]] * (not each.needs_context):
        fixed = each.sample(2, frames=7, content=content, motion=codes.motion[0])
        torch.testing.assert_close(fixed[1:], each.decode(codes))


@pytest.mark.parametrize(
    ("videos", "cause"),
    [
        (torch.zeros(1, 5, 3, 64, 64, dtype=torch.uint8), "torch.float32"),
        (torch.zeros(1, 5, 64, 64, 3), r"\(B, T, 3, 64, 64\)"),
        (torch.zeros(1, 5, 3, 32, 32), r"\(B, T, 3, 64, 64\)"),
        (torch.zeros(1, 0, 3, 64, 64), r"\(B, T, 3, 64, 64\)"),
        (np.zeros((1, 5, 3, 64, 64), np.float32), "ndarray"),
        (torch.full((1, 5, 3, 64, 64), 255.0), r"\[0, 1\]"),
        (torch.full((1, 5, 3, 64, 64), torch.nan), r"\[0, 1\]"),
    ],
)
def test_wrong_videos_are_refused(model, videos, cause):
    with pytest.raises(ValueError, match=cause):
        model.encode(videos)


def test_wrong_codes_are_refused(model):
    with pytest.raises(ValueError, match="motion must be"):
        model.decode(Codes(torch.zeros(1, 32), torch.zeros(1, 2, 6), frames=40))


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_cuda_agrees_with_the_cpu(each):
    videos = torch.rand(2, each.window, 3, 32, 32)
    expected = each.reenact(videos, videos)
    each = copy.deepcopy(each).cuda()
    torch.testing.assert_close(each.reenact(videos, videos), expected, atol=1e-3, rtol=0)
    assert all(term.isfinite() for term in each(videos.cuda()).values())


def test_importing_a_model_loads_few_modules_and_no_picture_library():
    result = subprocess.run([sys.executable, "-c", IMPORTS], capture_output=True, check=True)
    loaded = json.loads(result.stdout)
    assert loaded.keys() == MODELS.keys()
    for name, modules in loaded.items():
        assert not {"PIL", "av", "cv2"} & set(modules), name
        assert 0 < sum(module.startswith("mtclib") for module in modules) <= 16, name
