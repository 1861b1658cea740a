import numpy as np
import pytest
import torch

import mtclib
from mtclib.video.write import to_pixels
from tests.data.test_corpora import movie


@pytest.mark.parametrize("chunk", [1, 3])
@pytest.mark.parametrize("frames", [1, 6, 12, 13, 20])
def test_streaming_equals_one_pass(tmp_path, monkeypatch, puppets, chunk, frames):
    monkeypatch.setattr(mtclib.Model, "block_frames", 2)
    torch.manual_seed(0)
    model = mtclib.MTCVAE(
        networks="compact", chunk=chunk, motion_size=4, overlap_tail=True, content_chunks=2
    )
    source, driver = puppets[0].video[:9], puppets[1].video[:frames]
    mtclib.write_video(tmp_path / "a", source)
    mtclib.write_video(tmp_path / "b", driver)
    mtclib.reenact_files(model, tmp_path / "a", tmp_path / "b", tmp_path / "out")
    expected = to_pixels(model.reenact(source, driver))
    np.testing.assert_allclose(mtclib.read_video(tmp_path / "out").astype(int), expected, atol=1)


@pytest.mark.parametrize("data", ["puppets", "c-dsprites"])
def test_streaming_the_flow_is_close_to_one_pass(tmp_path, data):
    model, clips = mtclib.load(f"shuffleflow-{data}"), mtclib.dataset(data, "test", frames=150)
    source, driver = clips[0].video, clips[1].video
    mtclib.write_video(tmp_path / "a", source, model.fps)
    mtclib.write_video(tmp_path / "b", driver, model.fps)
    mtclib.reenact_files(model, tmp_path / "a", tmp_path / "b", tmp_path / "out")
    error = model.prepare(tmp_path / "out") - model.reenact(source, driver)
    assert error.abs().mean((1, 2, 3)).max() < 2 / 255


def test_the_output_lasts_as_long_as_the_driver(tmp_path, model, videos, puppets):
    mtclib.write_video(tmp_path / "slow.mp4", puppets[1].video[:12], fps=6)
    mtclib.reenact_files(model, videos / "0.mp4", tmp_path / "slow.mp4", tmp_path / "out.mp4")
    assert len(mtclib.read_video(tmp_path / "out.mp4")) == 2 * model.fps


def test_an_input_is_never_replaced(model, videos):
    before = (videos / "1.mp4").read_bytes()
    with pytest.raises(ValueError, match="would replace an input"):
        mtclib.reenact_files(
            model, videos / "0.mp4", videos / "1.mp4", videos / ".." / "videos" / "1.mp4"
        )
    assert (videos / "1.mp4").read_bytes() == before


@pytest.mark.filterwarnings("ignore")
def test_reenact_reads_a_file_of_the_corpus_as_training_did(tmp_path):
    for frames in (19, 20):
        movie(file := tmp_path / f"taichi/train/a#000000#0000{frames}.mp4", frames, 10)
    settings = {"data.root": tmp_path / "taichi", "size": 32, "validate_every": 0}
    model = mtclib.train("mtcvae", "taichi", tmp_path / "run", steps=1, settings=settings)
    mtclib.reenact_files(model, file, file, tmp_path / "out")
    assert len(mtclib.read_video(tmp_path / "out")) == 20
