import json

import numpy as np
import onnxruntime
import pytest
import torch

import mtclib
from mtclib.checks import DriverWarning
from mtclib.cli import main
from mtclib.portrait.live_graph import CROP, MARGIN
from mtclib.portrait.warping import resized
from mtclib.runs.saving import read_model, shipped


class Tinted(mtclib.Model):
    """A model small enough to export in a moment."""

    name, window, stride, source_frames, code_sizes = "tinted", 2, 1, 2, (3, 32 * 32)
    forward = loss_weights = None

    def __init__(self, **settings):
        super().__init__(**settings)
        self.gain = torch.nn.Parameter(torch.rand(()))

    def _encode(self, videos, pool):
        return mtclib.Codes(videos.mean((1, 3, 4)), videos.mean(2).flatten(2), videos.shape[1])

    def _decode(self, codes):
        greys = codes.motion.unflatten(2, (1, 32, 32))
        return self.gain * greys * codes.content[:, None, :, None, None]


def run_graph(path, **inputs):
    session = onnxruntime.InferenceSession(path)
    outputs = session.run(None, {name: value.numpy() for name, value in inputs.items()})
    return [torch.from_numpy(output) for output in outputs], session.get_modelmeta()


def test_a_saved_model_is_one_file_with_its_preprocessing_and_a_card(tmp_path, puppets):
    model = mtclib.load("mtcvae-sprites")
    model.fps, model.crop = 12.5, "letterbox"
    model.save(tmp_path / "new" / "mine.safetensors")
    (path,) = (tmp_path / "new").iterdir()
    again, video = mtclib.load(path), puppets[0].video[:8]
    assert (again.fps, again.crop, again.history) == (12.5, "letterbox", model.history)
    assert torch.equal(again.reenact(video, video), model.reenact(video, video))
    card = read_model(path)[1]["card"]
    assert "64 x 64 pixels, 12.5 frames a second, crop=letterbox" in card["input"]
    assert "6,500 steps" in card["training"] and "NOTICE" in card["credit"]


QUICK = ("mtcvae-puppets", "shuffleflow-puppets")
GRAPHS = [name for name in shipped() if name != "warp-grid"]


@pytest.mark.parametrize(
    "name", [pytest.param(n, marks=() if n in QUICK else pytest.mark.slow) for n in GRAPHS]
)
def test_an_onnx_graph_swaps_as_torch_does(tmp_path, name):
    path, model = tmp_path / "swap.onnx", mtclib.load(name)
    assert main(["export", name, "-o", str(path), "--frames", "7"]) == 0
    clips = mtclib.dataset(model.history["data.name"], "test")
    source, driver = (clips[i].video[None, :7] for i in (0, len(clips) // 2))
    (video,), meta = run_graph(path, source=source, driver=driver)
    torch.testing.assert_close(video, model.reenact(source, driver), atol=1e-3, rtol=0)
    look = json.loads(meta.custom_metadata_map["preprocessing"])
    assert look == {"fps": model.fps, "crop": "centre", "size": 64}
    assert "synthetic" in json.loads(meta.custom_metadata_map["card"])["limits"]
    assert mtclib.__path__[0].encode() not in path.read_bytes()


def test_the_shipped_warp_exports_a_frame_at_a_time_and_follows_a_head_as_torch_does(
    tmp_path, monkeypatch
):
    assert main(["export", "warp-grid", "-o", str(tmp_path / "live.onnx")]) == 0
    session, model = onnxruntime.InferenceSession(tmp_path / "live.onnx"), mtclib.load("warp-grid")
    crop = mtclib.dataset("faces", "val", size=CROP, frames=1)[0].video
    source = torch.nn.functional.pad(crop, [MARGIN] * 4, "replicate")
    driver = resized(mtclib.dataset("faces", "val", frames=24)[1].video, model.settings.size)
    driver[12:15] = 0  # the lens is covered
    monkeypatch.setattr(model, "reference", lambda *_: 0)
    monkeypatch.setattr("mtclib.portrait.driver.STEP", 1)
    with torch.no_grad(), pytest.warns(DriverWarning):
        w = torch.cat([*model.follow(crop, driver, 10)])
        wide = model.wide_maps(model.read(crop), w[None])
        expected = model.draw(source, wide).clamp(0, 1)

    feeds = {x.name: np.zeros(x.shape, np.float32) for x in session.get_inputs()}
    feeds |= {"source": source.numpy(), "fps": np.float32([10])}
    for t, frame in enumerate(driver.numpy()):
        picture, maps, limited, feeds["memory"] = session.run(None, feeds | {"frame": frame[None]})
        np.testing.assert_allclose(maps[0], wide[t], atol=0.01, rtol=0)
        np.testing.assert_allclose(picture[0], expected[t], atol=0.01, rtol=0)
        assert limited[0] == (12 <= t < 15)
    assert (expected - source).abs().max() > 0.3
    assert mtclib.__path__[0].encode() not in (tmp_path / "live.onnx").read_bytes()


def test_a_class_of_ones_own_exports_in_two_parts(tmp_path):
    model, (source, driver) = Tinted(size=32), torch.rand(2, 1, 3, 3, 32, 32)
    model.save(tmp_path / "tinted.safetensors")
    for part in ("encode", "decode"):
        line = f"export {tmp_path}/tinted.safetensors -o {tmp_path}/{part}.onnx --part {part}"
        assert main([*line.split(), "--frames", "3", "--cls", f"{__name__}:Tinted"]) == 0
    (content, _, motion), _ = run_graph(tmp_path / "encode.onnx", source=source, driver=driver)
    (video,), _ = run_graph(tmp_path / "decode.onnx", content=content, motion=motion)
    torch.testing.assert_close(video, model.reenact(source, driver))


class Noisy(Tinted):
    def _decode(self, codes):
        video = super()._decode(codes)
        return video * torch.rand_like(video)


class Branching(Tinted):
    def _decode(self, codes):
        return super()._decode(codes) * (1 if codes.content.sum() > 1 else 0.5)


@pytest.mark.parametrize(("cls", "cause"), [(Noisy, "another video"), (Branching, "cannot write")])
def test_a_graph_that_is_not_the_model_is_refused(tmp_path, cls, cause):
    with pytest.raises(ValueError, match=cause):
        cls(size=32).save(tmp_path / "wrong.onnx")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("run -o m.pt", "ends in .safetensors or .onnx"),
        ("run -o m.safetensors --frames 4", "describe an .onnx"),
        ("run -o m.onnx --frames 0", "frames must be"),
        ("run -o m.safetensors --best", "never validated"),
        ("run -o other/../run/model.safetensors", "would replace an input"),
        ("mtcvae-puppets -o run/checkpoint.safetensors", "belongs to a run"),
        ("svglp-puppets -o m.onnx --part decode", "more than its codes"),
        ("run -o m.onnx --part live", "no live graph"),
        ("warp-grid -o m.onnx --part live --frames 4", "one frame at a time"),
        ("run -o m.onnx --cls json:loads", "subclass of mtclib.Model"),
    ],
)
def test_a_wrong_export_writes_nothing(tmp_path, monkeypatch, capsys, model, line, cause):
    monkeypatch.chdir(tmp_path)
    model.save("run/model.safetensors")
    (tmp_path / "run/checkpoint.safetensors").write_bytes(b"precious")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert main(["export", *line.split()]) == 1 and cause in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_a_graph_may_lie_beside_the_runs_own_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Tinted(size=32).save("run/model.safetensors")
    (tmp_path / "run/checkpoint.safetensors").write_bytes(b"precious")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    assert main(f"export run -o run/model.onnx --frames 3 --cls {__name__}:Tinted".split()) == 0
    assert onnxruntime.InferenceSession("run/model.onnx").get_outputs()[0].shape[1] == 3
    assert all(path.read_bytes() == content for path, content in before.items())
