import json
import struct
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pytest
from PIL import Image

from mtclib import read_video, write_video

CLIPS = Path(__file__).parent / "clips"
EXPECTED = json.loads((CLIPS / "expected.json").read_text("utf-8"))


@pytest.mark.parametrize("name", EXPECTED)
def test_awkward_clip(name):
    expected = EXPECTED[name]
    if "error" in expected:
        with pytest.raises(ValueError, match=expected["error"]):
            read_video(CLIPS / name)
        return
    frames = read_video(CLIPS / name, fps=expected.get("fps"))
    assert frames.dtype == np.uint8
    assert frames.shape == (expected["frames"], expected["height"], expected["width"], 3)
    for t, y, x, colour in expected["probes"]:
        assert np.abs(frames[t, y, x].astype(int) - colour).max() <= 40


@pytest.mark.parametrize("suffix", [".mp4", ".gif", ".webp"])
@pytest.mark.parametrize(
    ("fps", "kept"), [(10, range(12)), (20, np.arange(24) // 2), (10 / 3, [1, 4, 7, 10])]
)
def test_resampling_follows_the_clock(tmp_path, suffix, fps, kept):
    ramp = np.broadcast_to(20 * np.arange(12, dtype=np.uint8)[:, None, None, None], (12, 16, 16, 3))
    write_video(tmp_path / f"ramp{suffix}", ramp, fps=10)
    frames = read_video(tmp_path / f"ramp{suffix}", fps=fps)
    assert np.rint(frames[:, 8, 8, 0] / 20).tolist() == list(kept)


def test_a_very_short_video_keeps_one_frame():
    assert len(read_video(CLIPS / "plain.mp4", fps=0.01)) == 1


def test_start_stop_and_central_crop():
    whole = read_video(CLIPS / "plain.mp4")
    assert np.array_equal(
        read_video(CLIPS / "plain.mp4", size=48, start=2, stop=5), whole[2:5, :, 8:56]
    )
    with pytest.raises(ValueError, match="only 12 frames"):
        read_video(CLIPS / "plain.mp4", start=12)


def test_refuses_what_would_not_fit(monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=100_000))
    with pytest.raises(ValueError, match="would not fit in memory"):
        read_video(CLIPS / "plain.mp4")
    assert len(read_video(CLIPS / "plain.mp4", size=16)) == 12


@pytest.mark.parametrize("fps", [1e-9, 1e6, float("inf"), 0, True])
def test_an_absurd_rate_is_refused(tmp_path, fps):
    with pytest.raises(ValueError, match="fps must"):
        read_video(CLIPS / "plain.mp4", size=8, fps=fps, stop=1)
    with pytest.raises(ValueError, match="fps must"):
        write_video(tmp_path / "a.mp4", np.zeros((2, 8, 8, 3), np.uint8), fps)


def test_missing_file():
    with pytest.raises(FileNotFoundError, match=r"nowhere\.mp4"):
        read_video("nowhere.mp4")


def encode(path, times, codec="libx264", width=32):
    """Grey frames of noise at these seconds."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, 25, width=width, height=32)
        for time in times:
            pixels = np.random.RandomState(0).randint(256, size=(32, width, 3), dtype=np.uint8)
            frame = av.VideoFrame.from_ndarray(np.roll(pixels, int(time * 99) ** 2))
            frame.pts = round(time * 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.mark.parametrize(("name", "codec"), [("a.mkv", "libx264"), ("a.webm", "libvpx-vp9")])
def test_a_half_copied_matroska_file_is_refused(tmp_path, name, codec):
    path = encode(tmp_path / name, np.arange(75) / 25, codec)
    assert len(read_video(path)) == 75
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(ValueError, match="cut short"):
        read_video(path)


def test_limits_lie_above_4k_and_an_hour_and_are_refused_before_the_first_frame(tmp_path):
    assert len(read_video(encode(tmp_path / "a.mkv", [0, 7200], width=4096), 8, fps=0.01)) == 72
    with pytest.raises(ValueError, match="limit is 8192 pixels"):
        read_video(encode(tmp_path / "wide.mkv", [0], width=8200), stop=1)
    with pytest.raises(ValueError, match=r"lasts 5\.0 hours, and the limit is 4"):
        read_video(encode(tmp_path / "long.mkv", [0, 1, 5 * 3600]), stop=1)


@pytest.mark.parametrize("shape", [(12000, 9000), (16320, 12240)])
@pytest.mark.parametrize("name", ["a.jpg", "."])
@pytest.mark.filterwarnings("error")
def test_a_phones_largest_photograph_is_told_our_limit(tmp_path, shape, name):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg")
    data = bytearray((tmp_path / "a.jpg").read_bytes())
    struct.pack_into(">2H", data, data.index(b"\xff\xc0") + 5, *shape[::-1])
    (tmp_path / "a.jpg").write_bytes(data)
    with pytest.raises(ValueError, match=r"limit is 8192 pixels a side\.$"):
        read_video(tmp_path / name)
