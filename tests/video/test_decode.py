"""What a data set asks of a file: whether it is a video, and how long it lasts."""

import shutil
from pathlib import Path

import pytest

from mtclib import read_video
from mtclib.video.decode import duration, why_not_video
from mtclib.video.read import stream_video

CLIPS = Path(__file__).parent / "clips"
RATES = {"two_recordings.mts": 25, "frames_unpadded": 25} | dict.fromkeys(
    ("plain.mp4", "b_frames.avi", "trimmed.mp4", "middle_only.mp4", "no_duration.webm"), 10
)


@pytest.mark.parametrize(
    ("clip", "name", "reason"),
    [
        ("two_recordings.mts", "a.ts", None),
        ("plain.mp4", "no-suffix", None),
        ("cut_no_index.mp4", "a.mp4", None),
        ("audio_only.mp4", "a.m4a", "no video stream"),
        ("selfie.jfif", "a.jfif", "a still picture"),
        ("selfie.jfif", "a.thm", "a still picture"),
        ("tiled.heic", "no-suffix", "a still picture"),
        ("README.md", "notes.txt", "not a video"),  # which FFmpeg would draw as a terminal
        ("README.md", "script.ts", "not a video"),
        ("expected.json", "a.json", "not a video"),
    ],
)
def test_a_file_is_known_by_its_contents(tmp_path, clip, name, reason):
    assert why_not_video(Path(shutil.copy(CLIPS / clip, tmp_path / name))) == reason


def test_a_playlist_does_not_count_its_videos_again(tmp_path):
    shutil.copy(CLIPS / "two_recordings.mts", tmp_path / "a.ts")
    lines = ["#EXTM3U", "#EXT-X-TARGETDURATION:1", "#EXTINF:0.48,", "a.ts", "#EXT-X-ENDLIST"]
    (tmp_path / "a.m3u8").write_text("\n".join(lines))
    assert why_not_video(tmp_path / "a.m3u8") == "not a video"


@pytest.mark.parametrize(("name", "rate"), RATES.items())
def test_duration_is_that_of_what_is_shown(name, rate):
    assert duration(CLIPS / name) == pytest.approx(len(read_video(CLIPS / name)) / rate)


def test_streamed_frames_are_writable():
    """Torch warns of any other, in the middle of a swap."""
    assert all(frame.flags.writeable for frame in stream_video(CLIPS / "plain.mp4"))
