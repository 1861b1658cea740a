"""Mistakes of research use. Each works, or is refused with its cause."""

import random

import numpy as np
import pytest
import torch

import mtclib
from mtclib.files import read_rows
from mtclib.models import MODELS
from mtclib.runs.preflight import with_checked_terms
from mtclib.runs.recipe import build
from mtclib.runs.windows import Windows, is_random
from mtclib.trainer import backward
from tests.runs.helpers import CLIPS, MARIONETTE, TINY, same, train


def with_term(term, weight=1.0):
    class Extra(mtclib.MTCVAE):
        def forward(self, windows):
            return super().forward(windows) | {"extra": term(self, windows)}

        def loss_weights(self, progress):
            return super().loss_weights(progress) | {"extra": weight * progress}

    return Extra


def through_inference(model, windows):
    return model.encode(windows).motion.square().mean()


@pytest.mark.parametrize(
    ("term", "cause"),
    [
        (through_inference, "'extra' has no gradient"),
        (lambda model, x: x.clone().requires_grad_().mean(), "'extra' has no gradient"),
        (lambda model, x: 1.5, r"'extra' must be a tensor of shape \(\), not float"),
        (lambda model, x: x.mean((1, 2, 3, 4)), r"shape \(\), not \(2,\)"),
    ],
)
def test_a_term_that_would_train_nothing_is_refused(tmp_path, term, cause):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path, with_term(term), steps=1)


def test_a_term_without_weight_is_only_logged(tmp_path):
    train(tmp_path, with_term(through_inference, weight=0), steps=1)
    assert float(read_rows(tmp_path / "log.csv")[0]["extra"]) > 0


def test_a_parameter_that_no_stage_trains_is_named(tmp_path):
    class Headed(mtclib.Marionette):
        def __init__(self, **settings):
            super().__init__(**settings)
            self.head = torch.nn.Linear(2, 2)

    with pytest.warns(UserWarning, match=r"No stage trains head\.weight, head\.bias\."):
        train(tmp_path, Headed, steps=1, settings=MARIONETTE)


class Dimmed:
    """Each reading of a clip has a random brightness."""

    def __init__(self, draw):
        self.draw, self.readings = draw, 0

    def __len__(self):
        return 3

    def __getitem__(self, index):
        self.readings += 1
        return CLIPS[index].video * float(self.draw())


DRAWS = {
    "torch": lambda: torch.rand(()),
    "numpy": np.random.rand,
    "python": random.random,
    "own": np.random.default_rng(0).random,
}


@pytest.mark.parametrize("prepare", [None, lambda video: video], ids=["frames", "features"])
@pytest.mark.parametrize("draw", DRAWS)
def test_a_datasets_own_randomness_is_not_frozen(draw, prepare):
    model = mtclib.MTCVAE(size=32, chunk=4, networks="compact", motion_size=4)
    torch.manual_seed(0)
    batch = Windows(Dimmed(DRAWS[draw]), model, prepare).cut([0] * 8)
    assert len(batch.mean((1, 2, 3, 4)).unique()) > 3


def test_a_dataset_without_randomness_is_still_read_once():
    data = Dimmed(lambda: 1)
    windows = Windows(data, mtclib.MTCVAE(size=32, chunk=4, networks="compact", motion_size=4))
    data.readings = 0
    windows.cut([0] * 8)
    assert data.readings == 1


def test_a_random_dataset_gives_the_same_run_each_time(tmp_path):
    data = Dimmed(lambda: np.random.rand() * random.random())
    for out, steps in (("a", 1), ("a", 2), ("b", 1), ("b", 2)):
        train(tmp_path / out, data=data, steps=steps)
    assert same(mtclib.load(tmp_path / "a"), mtclib.load(tmp_path / "b"))


def test_parts_add_up_to_the_gradient_of_the_whole_batch():
    layer, seen = torch.nn.Linear(3, 1), []

    def terms(batch):
        seen.append(len(batch))
        return {"error": layer(batch).square().mean(), "size": layer.weight.sum()}

    stage = mtclib.Stage("main", [*layer.parameters()], terms, lambda _: {"error": 2, "size": 3})
    batch, results = torch.rand(7, 3), []
    for parts in (1, 3):
        layer.zero_grad()
        results.append([backward(stage, batch, 0, parts), layer.weight.grad.clone()])
    torch.testing.assert_close(results[1], results[0], rtol=1e-5, atol=1e-6)
    assert seen == [7, 3, 2, 2]


def test_a_run_may_take_its_batch_in_parts_when_it_resumes(tmp_path):
    seen = []
    model = with_term(lambda model, x: (seen.append(len(x)), x.new_zeros(()))[1])
    train(tmp_path, model, steps=1, settings=TINY | {"batch": 5})
    seen.clear()
    trained = train(tmp_path, model, steps=2, settings=TINY | {"batch": 5, "micro_batch": 3})
    assert seen[:2] == [3, 2] and max(seen) == 3 and trained.history["micro_batch"] == 3


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        *((name, {}) for name in MODELS),
        ("mtcvae", {"order": 1}),
        ("mtcvae", {"cache_flow": True}),
        ("shuffleflow", {"static": False}),
        ("shuffleflow", {"motion_prior": "mixture"}),
    ],
)
def test_our_own_terms_all_pass_the_check(name, changes):
    model = build(name, "", 32, "small", changes)[0]
    for stage in model.stages():
        batch = torch.rand(2, stage.window or model.window, 3, 32, 32)
        with torch.no_grad():
            batch = torch.stack([*map(stage.prepare, batch)]) if stage.prepare else batch
        assert all(term.isfinite() for term in with_checked_terms(stage).terms(batch).values())


@pytest.mark.parametrize("name", ["puppets", "faces", "dsprites", "s-dsprites", "c-dsprites"])
def test_our_own_data_sets_are_read_once(name):
    assert not is_random(mtclib.dataset(name, size=32))
