import pytest
import torch
from filelock import FileLock

import mtclib
from mtclib.files import read_rows
from mtclib.models import MODELS
from mtclib.nn.optimiser import orthogonalise
from mtclib.runs.windows import Windows
from tests.runs.helpers import CLIPS, TINY, same, train


def test_learns_and_leaves_a_complete_run(tmp_path):
    model = train(tmp_path, steps=40)
    log = read_rows(tmp_path / "log.csv")
    assert list(log[0]) == [
        "step",
        "stage",
        "loss",
        "reconstruction",
        "blind",
        "kl_content",
        "kl_motion",
    ]
    assert float(log[-1]["reconstruction"]) < 0.9 * float(log[0]["reconstruction"])
    assert len(list((tmp_path / "previews").glob("*.webp"))) == 5
    assert same(model, mtclib.load(tmp_path)) and mtclib.load(tmp_path).history["steps"] == 40


def test_seed_decides_the_result_and_labels_do_not(tmp_path):
    state = torch.get_rng_state()
    first = train(tmp_path / "a")
    assert torch.equal(state, torch.get_rng_state())
    assert same(first, train(tmp_path / "b", data=[clip.video for clip in CLIPS]))
    assert not same(first, train(tmp_path / "c", seed=1))


def test_leaves_other_files_and_other_trainers_alone(tmp_path):
    with FileLock(tmp_path / ".lock"), pytest.raises(FileExistsError, match="Another process"):
        train(tmp_path)
    (tmp_path / "thesis.tex").touch()
    with pytest.raises(FileExistsError, match="holds other files"):
        train(tmp_path)


def test_a_non_finite_loss_keeps_the_last_good_weights(tmp_path):
    class Unstable(mtclib.MTCVAE):
        def loss_weights(self, progress):
            return super().loss_weights(progress) | {"blind": float("nan") if progress > 0.5 else 1}

    with pytest.raises(FloatingPointError, match="not finite at step 4"):
        train(tmp_path, Unstable)
    assert all(p.isfinite().all() for p in mtclib.load(tmp_path, cls=Unstable).parameters())


def test_an_instance_trains_in_place_and_init_starts_from_weights(tmp_path):
    model = mtclib.MTCVAE(size=32, chunk=3, networks="compact", motion_size=4)
    assert train(tmp_path / "a", model, steps=1, settings={}) is model
    tuned = train(
        tmp_path / "b", steps=1, settings={"learning_rate": 1e-9}, init=tmp_path / "a", seed=1
    )
    assert tuned.settings == model.settings
    torch.testing.assert_close(tuned.state_dict(), model.state_dict())


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "mtc-vae"}, "Did you mean 'mtcvae'"),
        ({"preset": "large"}, "Unknown preset"),
        ({"settings": {"lerning_rate": 1}}, "Did you mean 'learning_rate'"),
        ({"settings": TINY | {"batch": 1}}, "pairs 2 different clips"),
        ({"data": CLIPS[:1]}, "the training split has 1"),
        ({"settings": {}}, "has 8 frames, but a training window needs 10"),
        ({"device": "gpu"}, "Unknown device"),
        ({"device": "cuda:99"}, "cannot be used"),
        ({"steps": 0}, "steps must be"),
    ],
)
def test_bad_requests_write_nothing(tmp_path, change, cause):
    with pytest.raises(ValueError, match=cause):
        train(tmp_path / "run", **change)
    assert not (tmp_path / "run").exists()


def test_unusable_files_are_named_together(tmp_path, videos, puppets):
    (videos / "broken.mp4").write_text("not a video")
    mtclib.write_video(videos / "short.mp4", puppets[0].video[:2])
    with pytest.raises(ValueError, match=r"(?s)broken\.mp4.*short\.mp4"):
        train(tmp_path / "run", data=videos)


def test_windows_reach_both_ends_of_a_clip():
    model = mtclib.MTCVAE(size=32, chunk=3, networks="compact", motion_size=4)
    ramp = (torch.arange(8.0) / 255)[:, None, None, None].expand(8, 3, 32, 32)
    torch.manual_seed(0)
    assert set((Windows([ramp], model).cut([0] * 50)[:, 0, 0, 0, 0] * 255).round().tolist()) == {
        0,
        1,
        2,
    }


@pytest.mark.parametrize("name", MODELS)
def test_paper_preset_takes_a_step(tmp_path, name):
    size, steps = (32, 1) if name == "dsvae" else (64, 2)  # each of its checkpoints is 1 GB
    settings = {"size": size, "batch": 2, "data.frames": 16, "data.clips": 4}
    val = mtclib.dataset("puppets", "val", size=size, frames=2, clips=2)
    model = train(tmp_path, name, "puppets", steps, settings, "auto", preset="paper", val=val)
    assert model.history["steps"] == steps
    assert all(p.isfinite().all() for p in model.parameters())


@pytest.mark.slow
def test_appendix_d_takes_a_step(tmp_path):
    settings = {"size": 256, "batch": 2, "data.frames": 10}
    assert train(tmp_path, "mtcvae", "puppets", 1, settings, preset="paper").code_sizes == (28, 14)


@pytest.mark.parametrize("shape", [(8, 40), (40, 8)])
def test_muon_keeps_directions_and_evens_out_lengths(shape):
    matrix = torch.randn(shape, generator=torch.Generator().manual_seed(0))
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    core = u.T @ orthogonalise(matrix) @ v.T
    torch.testing.assert_close(core, torch.eye(8), atol=0.35, rtol=0)
    torch.testing.assert_close(core, core.diag().diag(), atol=1e-3, rtol=0)
