"""What a reader's subclass can rely on."""

from dataclasses import dataclass
from typing import Literal

import pytest
import torch

import mtclib
from mtclib.checks import Weight
from mtclib.models.presets import preset_settings

SMALL = {
    mtclib.ShuffleFlow: {"autoencoder": "compact"},
    mtclib.Marionette: {},
    mtclib.MTCVAE: {"networks": "compact", "motion_size": 4, "cache_flow": True},
}


@pytest.mark.parametrize("base", SMALL)
def test_a_forward_that_training_would_skip_is_refused(base, tmp_path):
    class Mine(base):
        def forward(self, windows):
            return super().forward(windows) | {"mine": windows.sum()}

    settings = SMALL[base] | {"size": 32}
    with pytest.raises(ValueError, match=r"never call Mine\.forward\. Override"):
        mtclib.train(Mine, "puppets", tmp_path / "run", steps=2, settings=settings)


@pytest.mark.parametrize("base", [mtclib.MTCVAE, mtclib.ShuffleFlow])
def test_an_extra_term_sees_the_step_and_changes_no_other_term(base):
    class Mine(base):
        def extra_terms(self, q, *others):
            return {"mine": q.mean.square().mean()}

    found = []
    for cls in (base, Mine):
        torch.manual_seed(0)
        model = cls(size=32, **SMALL[base])
        found.append(model(torch.rand(2, model.window, 3, 32, 32)))
    assert found[1].pop("mine").requires_grad
    assert found[0] == found[1]


@dataclass(frozen=True)
class MySettings(mtclib.MTCVAE.Settings):
    weight: Weight = 1.0
    shift: float = 0.0
    on: bool = False
    kind: Literal["near", "far"] | None = None
    anything: object = None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"weight": -1}, "weight must be a finite number of at least 0"),
        ({"shift": "high"}, "shift must be a number"),
        ({"on": "no"}, "on must be true or false"),
        ({"kind": "nea"}, "Did you mean 'near'"),
        ({"chunk": 2.5}, "chunk must be a whole number"),
        ({"contents": 0}, "contents must be a whole number of at least 1"),
    ],
)
def test_settings_are_checked_against_their_annotations(change, cause):
    with pytest.raises(ValueError, match=cause):
        MySettings(**change)


def test_a_plain_annotation_sets_no_range():
    assert MySettings(shift=-2, kind="far", anything=[1]).shift == -2


def test_presets_belong_to_a_name():
    class Same(mtclib.MTCVAE):
        pass

    class Renamed(mtclib.MTCVAE):
        name = "renamed"

    class Borrowing(Renamed):
        presets = mtclib.MTCVAE.presets

    small = preset_settings(mtclib.MTCVAE, "small", "puppets")
    assert preset_settings(Same, "small", "puppets") == small
    assert preset_settings(Borrowing, "small", "puppets") == small
    assert preset_settings(Renamed, "small", "puppets") == {"steps": 1000}


def test_only_a_weight_that_asks_for_it_grows_with_the_pixels():
    class Mine(mtclib.MTCVAE):
        @dataclass(frozen=True)
        class Settings(mtclib.MTCVAE.Settings):
            kl_weight: float = 1.0

        presets = {"small": {"default": {"kl_weight": 8.0, "beta_motion": 8.0}}}  # noqa: RUF012

    assert preset_settings(Mine, "small", size=32) == {
        "steps": 1000,
        "kl_weight": 8,
        "beta_motion": 2,
    }


@pytest.mark.parametrize(
    ("model", "weights"),
    [
        (mtclib.MTCVAE, "beta_motion"),
        (mtclib.TCVAE, "kl_weight"),
        (mtclib.DSVAE, "beta_content beta_motion"),
        (mtclib.CDSVAE, "beta_content beta_motion contrast_weight information_weight"),
        (mtclib.SPYL, "beta_content beta_motion contrast_weight information_weight"),
    ],
)
def test_our_own_weights_keep_their_balance_with_the_pixels(model, weights):
    usual = preset_settings(model, "small")
    quarters = {name: usual[name] / 4 for name in weights.split()}
    assert preset_settings(model, "small", size=32) == usual | quarters


class Mirror(mtclib.Model):
    """Works at any size: its content is the source's first frame, and it has no motion."""

    name, window, stride, source_frames, code_sizes = "mirror", 1, 1, 1, (1, 1)
    block_frames, longest = 4, 0

    def __init__(self):
        super().__init__()
        self.unused = torch.nn.Parameter(torch.zeros(()))

    def forward(self, windows):
        return {}

    def loss_weights(self, progress):
        return {}

    def accepts_size(self, height, width):
        return True

    def _encode(self, videos, pool):
        count, frames = videos.shape[:2]
        self.longest = max(self.longest, frames)
        z, w = torch.zeros(count, 1), torch.zeros(count, frames, 1)
        return mtclib.Codes(z, w, frames, videos[:, :1])

    def _decode(self, codes):
        return codes.context.expand(-1, codes.frames, -1, -1, -1)


def test_a_model_sets_its_own_size_rule_and_block_length():
    model, source = Mirror(), torch.rand(1, 3, 50, 70)
    frames = list(model.reenact_stream(source, iter(torch.rand(23, 3, 20, 20))))
    assert torch.equal(torch.stack(frames), source.expand(23, -1, -1, -1))
    assert model.longest == 4 + 2


def test_the_context_of_svglp_does_not_keep_the_clip_alive():
    model = mtclib.SVGLP(size=32, networks="compact", width=32)
    context = model.encode(torch.rand(1, 20, 3, 32, 32)).context
    assert context.untyped_storage().nbytes() == context.nbytes
