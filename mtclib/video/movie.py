"""Decode what FFmpeg reads, and carry its sound into another movie, through PyAV.

Only code that meets a movie imports this module.
"""

import heapq
import warnings
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from itertools import groupby
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.stream import Disposition
from av.video.reformatter import Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from mtclib.video import DEFAULT_FPS, check_limits
from mtclib.video.colour import conversion, opaque
from mtclib.video.stills import Timed

COVERS = Disposition.attached_pic | Disposition.timed_thumbnails
WITH_ALPHA = {"vp8": "libvpx", "vp9": "libvpx-vp9"}  # FFmpeg's own decoders drop that plane
# Groups of containers, by FFmpeg's names.
NOT_VIDEOS = {"tty", "bin", "xbin", "adf", "idf", "hls", "dash", "concat"}  # text and playlists
JOINABLE = {"mpegts", "mpeg"}  # recordings are joined by copying bytes, each with its own clock
TIMED = {"matroska", "mxf", "flv"}  # count no frames, but state when their longest stream ends
LONGEST_GAP = 1.0  # seconds without a frame, after which a joinable file has a new recording
MOST_B_FRAMES = 16
# The quick way to RGB is a level or two too dark, which an HDR curve makes ten.
EXACT = Interpolation.FULL_CHR_H_INT
# Titles come in any encoding. Before version 19, PyAV must be told not to mind.
LENIENT: dict[str, Any] = (
    {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
)
RATE = 48_000
SLIP = 0.02  # seconds by which sound may stray from its time stamps before it is put back
Samples = NDArray[np.float32]  # (channels, samples)


class Movie:
    """The main video stream of an open file.

    Attributes:
        kind: FFmpeg's name for the container.
        interval: The usual seconds from one frame to the next.
        declared: The seconds that the file claims to last, or 0.
    """

    def __init__(self, container: av.container.InputContainer) -> None:
        self.container, self.kind = container, container.format.name.split(",")[0]
        if self.kind in NOT_VIDEOS:
            raise ValueError("it is not a video")
        streams = [s for s in container.streams.video if not s.disposition & COVERS]
        if not streams:
            raise ValueError("it has no video stream")
        best = container.streams.best("video")
        self.stream = next((stream for stream in streams if stream is best), streams[0])
        self.interval = 1 / float(self.stream.guessed_rate or DEFAULT_FPS)
        self.tick = float(self.stream.time_base or 0)
        self.declared = 0 if self.kind in JOINABLE else (container.duration or 0) / av.time_base
        self._packets, self._reached = 0, 0.0

    def _demux(self) -> Iterator[av.Packet]:
        for packet in self.container.demux():
            if packet.pts is not None and packet.time_base:
                end = (packet.pts + (packet.duration or 0)) * packet.time_base
                self._reached = max(self._reached, float(end))
            if packet.stream is self.stream:
                self._packets += packet.size > 0
                yield packet

    def _frames(self) -> Iterator[tuple[av.VideoFrame, int | None]]:
        """Each frame in the order of showing, with its time stamp.

        AVI, and whatever was copied out of it, stamps B-frames in the order of decoding. Then the
        stamps are sorted, and dealt out again.
        """
        decoder: Any = self.stream.codec_context
        if decoder is None:
            raise ValueError("FFmpeg has no decoder for it")
        check_limits(decoder.width, decoder.height, self.declared)
        doubtful = decoder.has_b_frames and self.kind not in JOINABLE
        if decoder.name in WITH_ALPHA and "alpha_mode" in map(str.lower, self.stream.metadata):
            decoder = av.VideoCodecContext.create(WITH_ALPHA[decoder.name], "r")
        frames, stamps, latest = deque[av.VideoFrame](), list[int](), None

        def oldest() -> tuple[av.VideoFrame, int | None]:
            frame = frames.popleft()
            return frame, None if frame.pts is None else heapq.heappop(stamps)

        for packet in self._demux():
            if packet.pts is not None:
                doubtful, latest = doubtful and (latest is None or latest <= packet.pts), packet.pts
            for frame in decoder.decode(packet):
                frames.append(frame)
                if frame.pts is not None:
                    heapq.heappush(stamps, frame.pts)
                while len(frames) > MOST_B_FRAMES * doubtful:
                    yield oldest()
        while frames:
            yield oldest()

    def _clock(self, stamped: Iterable[tuple[Any, int | None]]) -> Iterator[tuple[Any, float]]:
        """Each frame or packet with the second at which it ends, on a clock that never jumps."""
        held, origin, begin, length = None, None, 0.0, 0.0
        for item, stamp in stamped:
            before, begin = begin, begin + length
            if stamp is not None:
                stated = begin if origin is None else (stamp - origin[0]) * self.tick + origin[1]
                gap = self.kind in JOINABLE and stated > begin + max(LONGEST_GAP, length)
                if origin is None or stated < before or gap:
                    origin = stamp, begin
                else:
                    begin = stated
            if held is not None:
                yield held, begin
            held, length = item, (getattr(item, "duration", 0) or 0) * self.tick or self.interval
        if held is not None:
            yield held, begin + length

    def _check_whole(self, end: float) -> None:
        stream, promised = self.stream, self.stream.frames * self.interval
        if self.kind == "mov" and stream.duration:  # an edit list may hide frames at both ends
            promised = (stream.duration - max(stream.start_time or 0, 0)) * self.tick
        # Time counts as well as packets, because AVI's count includes dropped frames.
        if self._packets < stream.frames and end < promised - 1.01 * self.interval:
            raise ValueError(f"it is cut short, at {self._packets} of {stream.frames} frames")
        if self.kind in TIMED and self._reached < self.declared - max(2 * self.interval, 0.5):
            raise ValueError(
                f"it is cut short, at {self._reached:.1f} of {self.declared:.1f} seconds"
            )

    def ends(self) -> Iterator[float]:
        """The second at which each frame ends, from the packets and without decoding them."""
        packets = (p for p in self._demux() if p.size and not p.is_discard)
        # Unlike the stamps of showing, those of decoding are in order.
        return (end for _, end in self._clock((p, p.dts) for p in packets))

    def start(self) -> float:
        """The second of the file's own clock at which its first picture is shown."""
        return next(((stamp or 0) * self.tick for _, stamp in self._frames()), 0.0)

    def _picture(self, frame: av.VideoFrame, scaler: Any, side: int | None) -> Image.Image:
        """Square pixels, on black. A large frame shrinks first: that is most of the cost of 4K."""
        width = round(frame.width * float(self.stream.sample_aspect_ratio or 1))
        check_limits(width, frame.height)
        shrink = max(min(width, frame.height) // side, 1) if side else 1
        alpha = frame.format.has_palette or any(c.is_alpha for c in frame.format.components)
        colours = frame.color_primaries, frame.color_trc
        method = Interpolation.AREA if shrink > 1 else Interpolation.BILINEAR
        pixels = scaler.reformat(
            frame,
            width=round(width / shrink),
            height=round(frame.height / shrink),
            format="rgba" if alpha else "rgb24",
            interpolation=method | EXACT if conversion(*colours) else method,
        ).to_ndarray()
        if alpha and self.kind == "avi" and not pixels[..., 3].any():
            pixels = pixels[..., :3]  # screen recorders pad each pixel with a zero byte
        picture = opaque(Image.fromarray(pixels))
        picture.info["colours"] = colours
        return picture

    def pictures(self, side: int | None) -> Timed:
        """Upright RGB pictures, as a player would show them."""
        scaler, mirrored, end = VideoReformatter(), None, 0.0  # a scaler is slow to make
        for frame, end in self._clock(self._frames()):
            mirrored = _is_mirrored(frame) if mirrored is None else mirrored
            picture = self._picture(frame, scaler, side)
            if mirrored:  # FFmpeg's angle is that of the x axis, so it is y that is reversed
                picture = picture.transpose(Image.Transpose.FLIP_TOP_BOTTOM)
            if frame.rotation:
                picture = picture.rotate(frame.rotation, expand=True)
            yield picture, end
        self._check_whole(end)


def _is_mirrored(frame: av.VideoFrame) -> bool:
    matrix: Any = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return False
    a, b, _, c, d = np.frombuffer(matrix, np.int32)[:5].tolist()
    return bool(a * d < b * c)


@contextmanager
def open_movie(path: Path) -> Iterator[Movie]:
    """Open a file. Whatever FFmpeg objects to, now or while it is read, is a ``ValueError``."""
    try:
        with av.open(str(path.resolve()), **LENIENT) as container:
            yield Movie(container)
    except av.FFmpegError as error:
        raise ValueError(f"it is damaged, or not a video ({error.strerror})") from error


def _stamped(
    frames: Iterator[av.AudioFrame], layout: str
) -> Iterator[tuple[Samples, float | None]]:
    """Sound at ``RATE``, each piece with the second that the file states for it."""
    for _, alike in groupby(frames, lambda f: (f.format.name, f.layout.name, f.sample_rate)):
        resampler = av.AudioResampler("fltp", layout, RATE)
        for frame in alike:
            for i, piece in enumerate(resampler.resample(frame)):
                yield np.asarray(piece.to_ndarray(), np.float32), None if i else frame.time
        for piece in resampler.resample(None):
            yield np.asarray(piece.to_ndarray(), np.float32), None


def _samples(path: Path, layout: str) -> Generator[Samples]:
    """A movie's sound from its first picture on, with silence wherever it has a gap."""
    with open_movie(path) as movie:
        origin, done = movie.start(), 0
    try:
        with open_movie(path) as movie:
            stream = movie.container.streams.best("audio")
            assert isinstance(stream, av.AudioStream)
            for piece, time in _stamped(movie.container.decode(stream), layout):
                late = 0 if time is None else round((time - origin) * RATE) - done
                if done and movie.kind in JOINABLE and abs(late) > LONGEST_GAP * RATE:
                    origin, late = origin + late / RATE, 0  # another recording, with its own clock
                if done and abs(late) < SLIP * RATE:
                    late = 0
                for gap in range(late, 0, -RATE):
                    yield np.zeros((len(piece), min(gap, RATE)), np.float32)
                yield (piece := piece[:, max(-late, 0) :])
                done += max(late, 0) + piece.shape[1]
    except ValueError:
        message = f"The sound of {path} cannot be read after {done / RATE:.1f} s, so it ends there."
        warnings.warn(message, stacklevel=2)


class Dubbing:
    """Adds the sound of the movie at ``path``, if it has any, to an MP4 that is being written."""

    def __init__(self, container: av.container.OutputContainer, path: Path) -> None:
        with open_movie(path) as movie:
            stream = movie.container.streams.best("audio")
            channels = getattr(stream and stream.codec_context, "channels", 0)
        self.container, self.layout = container, "mono" if channels == 1 else "stereo"
        self.stream = container.add_stream("aac", RATE, layout=self.layout) if channels else None
        self.pieces, self.done = _samples(path, self.layout), 0
        self.spare: Samples = np.zeros((min(channels, 2), 0), np.float32)

    def until(self, seconds: float) -> None:
        """Write the sound up to this time, and silence if it has ended."""
        while self.stream and (wanted := round(seconds * RATE) - self.done) > 0:
            while not self.spare.size:
                self.spare = next(self.pieces, np.zeros((len(self.spare), 1024), np.float32))
            piece, self.spare = self.spare[:, :wanted], self.spare[:, wanted:]
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(piece), "fltp", self.layout)
            frame.sample_rate, frame.time_base, frame.pts = RATE, Fraction(1, RATE), self.done
            self.container.mux(self.stream.encode(frame))
            self.done += piece.shape[1]

    def finish(self) -> None:
        """Write what the encoder still holds, and close the movie."""
        self.pieces.close()
        if self.stream:
            self.container.mux(self.stream.encode(None))
