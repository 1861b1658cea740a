"""The contract between a model and all that trains, saves or scores it.

Videos are float32 ``(B, T, 3, H, W)`` in [0, 1]: B videos of T frames. A video has one content code
of Dc units, and K motion codes of Dm units, one for each chunk of ``stride`` frames.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from mtclib.checks import Count, check_choice, check_count, check_fields, kind_of
from mtclib.nn.blocks import inference, stream_blocks
from mtclib.nn.gaussian import noise

Presets = dict[str, dict[str, dict[str, Any]]]  # [preset]["default" or a data set][setting]


@dataclass(frozen=True)
class Settings:
    """A model's settings. A subclass, a frozen dataclass too, adds fields with their defaults.

    Each value is checked against its annotation. From ``mtclib.checks``, ``Whole``, ``Count`` and
    ``Several`` are integers from 0, 1 and 2; ``Weight`` is a number ≥ 0 and ``Positive`` one > 0.

    Attributes:
        size: The side of a frame, in pixels.
        SIZES: The sides for which the model's networks can be built.
        PER_PIXEL: The settings that weigh a term against a sum over pixels. A ``small`` preset
            gives them for 64 pixels a side, and they scale with the number of pixels.
    """

    SIZES: ClassVar[tuple[int, ...]] = (32, 64, 96, 256)
    PER_PIXEL: ClassVar[tuple[str, ...]] = ()

    size: Count = 64

    def __post_init__(self) -> None:
        check_fields(self)
        if self.size not in self.SIZES:
            raise ValueError(f"size must be one of {self.SIZES}, not {self.size}.")


@dataclass(frozen=True)
class Codes:
    """The posterior means of a batch of videos.

    Attributes:
        content: ``(B, Dc)``, or ``(B, K, Dc)`` from ``encode(pool=False)``.
        motion: ``(B, K, Dm)``, one code for each chunk.
        frames: How many frames the codes stand for.
        context: What else the decoder needs of the source, such as its first frame.
        content_variance: The posterior variance of each unit of ``content``, if the model gives it.
        motion_variance: The posterior variance of each unit of ``motion``.
    """

    content: Tensor
    motion: Tensor
    frames: int
    context: Tensor | None = None
    content_variance: Tensor | None = None
    motion_variance: Tensor | None = None

    def to(self, device: torch.device | str) -> "Codes":
        """A copy of the codes on another device."""
        moved: dict[str, Any] = {
            k: v.to(device) for k, v in vars(self).items() if torch.is_tensor(v)
        }
        return replace(self, **moved)


@dataclass(frozen=True)
class Stage:
    """One phase of training: all that the trainer knows about a model.

    Attributes:
        name: The stage's name in the log.
        parameters: What it trains.
        terms: Maps a batch of windows to the loss terms by name.
        weights: Maps the stage's progress, from 0 to 1, to the weight of each term.
        share: Its share of the run's steps, rounded: in a run of a few steps it may get none.
        prepare: Maps one video ``(T, 3, H, W)`` to features ``(T, ...)``, which are cached and
            cut into windows in place of the frames. A row may depend on its frame and the next.
        start: Is shown one large batch before the stage's first step, to set weights from data.
        window: Frames in one example, if not the model's own number.
        scattered: Take an example's frames from anywhere in its clip, in any order.
        networks: The parts that may run in bfloat16, or be compiled. The rest stays float32.
        repeats: Whether extending a run goes back to this stage, and then repeats those after it.
            Otherwise the added steps go to the stage that the run has reached.
    """

    name: str
    parameters: list[nn.Parameter]
    terms: Callable[[Tensor], dict[str, Tensor]]
    weights: Callable[[float], Mapping[str, float]]
    share: float = 1.0
    prepare: Callable[[Tensor], Tensor] | None = None
    start: Callable[[Tensor], None] | None = None
    window: int | None = None
    scattered: bool = False
    networks: Sequence[nn.Module] = ()
    repeats: bool = False


class Handling:
    """The hook by which a model has the services treat it unlike the others. Few models need it."""

    learned_content = True  # if not, the content code gets no scores
    relative_motion = False  # whether ``encode`` measures motion from a video's first frame
    card: ClassVar[dict[str, str]] = {}  # lines of the model card; ``{}`` stands for the usual line

    def animation(self, model: Any, source: Path, driver: Path) -> tuple[Any, float, Any] | None:
        """Its own ``reenact_files``: the source's picture, a frame rate, and ``draw(shape)``."""
        return None

    def live_graph(self, model: Any) -> Callable[..., Any] | None:
        """The function that builds its ONNX graph of one frame at a time, if it has one."""
        return None


class Model(nn.Module, ABC):
    """A model that splits video into content and motion.

    Keyword arguments are the model's settings. Inference runs in eval mode and full float32, on
    the model's device, and returns its result on the device of its input.

    Attributes:
        settings: The settings, frozen.
        fps: The frame rate of the training clips, to which :meth:`prepare` resamples files.
        crop: How their files were made square, which :meth:`prepare` repeats.
        history: How the model was trained.
    """

    name: ClassVar[str]  # a subclass that keeps its parent's name keeps its presets too
    version: ClassVar[int] = 1  # raise it when the same settings would train another model
    Settings: ClassVar[type[Settings]] = Settings
    presets: ClassVar[Presets] = {}
    handling: ClassVar[Handling] = Handling()

    def __init__(self, **settings: Any) -> None:
        super().__init__()
        for key in settings:
            check_choice("setting", key, (field.name for field in fields(self.Settings)))
        self.settings = self.Settings(**settings)
        self.fps, self.crop = 25.0, "centre"  # until training sets them
        self.history: dict[str, Any] = {}

    # What a model provides.

    window: int  # frames in one training example
    stride: int  # frames for each motion code
    source_frames: int  # how many leading frames decide the content
    code_sizes: tuple[int, int]  # Dc and Dm
    least_batch = 1  # how many different clips the loss needs
    needs_context = False  # whether ``decode`` needs ``Codes.context``
    block_frames = 128  # how many frames of a long video are held at once

    @abstractmethod
    def forward(self, windows: Tensor) -> dict[str, Tensor]:
        """The loss terms of windows ``(B, window, 3, H, W)`` by name: scalars, to be minimised."""

    @abstractmethod
    def loss_weights(self, progress: float) -> dict[str, float]:
        """The weight of each loss term, as the current stage's ``progress`` goes from 0 to 1."""

    @abstractmethod
    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        """The codes of videos ``(B, T, 3, H, W)``, which have been checked. T is any length."""

    @abstractmethod
    def _decode(self, codes: Codes) -> Tensor:
        """Videos ``(B, codes.frames, 3, H, W)`` in [0, 1], from a pooled content or not."""

    def _draw_content(self, epsilon: Tensor) -> Tensor:
        """Turn standard normal noise into a sample from the prior on the content."""
        return epsilon

    def _draw_motion(self, codes: Codes, generator: torch.Generator | None) -> Tensor:
        """Turn ``codes.motion``, which is standard normal noise, into a sample from its prior."""
        return codes.motion

    def chunk_starts(self, frames: int) -> Tensor:
        """The first frame of each motion code, in a video of this length."""
        return torch.arange(0, frames, self.stride)

    def heavy_networks(self) -> list[nn.Module]:
        """The parts that may run in bfloat16, or be compiled. By default there are none."""
        return []

    def stages(self) -> list[Stage]:
        """The phases of training. By default there is one, which trains everything."""
        everything, networks = list(self.parameters()), self.heavy_networks()
        return [Stage("main", everything, self, self.loss_weights, networks=networks)]

    def accepts_size(self, height: int, width: int) -> bool:
        """Whether it can work on frames of this size. By default, only on those it trained on."""
        return height == width == self.settings.size

    def reenact_stream(self, source: Tensor, driver: Iterable[Tensor]) -> Iterator[Tensor]:
        """Reenact a source ``(T, 3, H, W)`` with a driver of any length, frame by frame."""
        for video, count in stream_blocks(driver, self.block_frames, self.stride):
            yield from self.reenact(source, video)[:count]

    # What every model offers.

    @property
    def device(self) -> torch.device:
        """Where the weights are."""
        return next(self.parameters()).device

    def encode(self, videos: Tensor, pool: bool = True) -> Codes:
        """Encode videos ``(B, T, 3, H, W)``. ``pool=False`` keeps each chunk's content."""
        self.check_videos(videos)
        with inference(self):
            return self._encode(videos.to(self.device), pool).to(videos.device)

    def decode(self, codes: Codes) -> Tensor:
        """Render the videos ``(B, codes.frames, 3, H, W)`` that the codes stand for."""
        check_count("frames", codes.frames)
        (content, motion), count = self.code_sizes, len(codes.motion)
        chunks = -(-codes.frames // self.stride)
        for what, code, shapes in (
            ("motion", codes.motion, [(count, chunks, motion)]),
            ("content", codes.content, [(count, content), (count, chunks, content)]),
        ):
            if code.shape not in shapes or code.dtype != torch.float32:
                raise ValueError(
                    f"For {count} videos of {codes.frames} frames, {what} must be float32 "
                    f"{shapes[0]}, not {code.dtype} {tuple(code.shape)}."
                )
        if self.needs_context and (codes.context is None or len(codes.context) != count):
            raise ValueError(f"{type(self).__name__} needs the context that encode returns.")
        with inference(self):
            return self._decode(codes.to(self.device)).to(codes.motion.device)

    def reenact(self, source: Tensor, driver: Tensor) -> Tensor:
        """Give the source's content the driver's motion and length.

        Both are batches ``(B, T, 3, H, W)`` of equal size, or both single videos ``(T, 3, H, W)``.
        """
        if all(isinstance(video, Tensor) and video.ndim == 4 for video in (source, driver)):
            return self.reenact(source[None], driver[None])[0]
        self.check_videos(source)
        of_driver = self.encode(driver)
        if len(source) != len(driver):
            raise ValueError(f"There are {len(source)} sources for {len(driver)} drivers.")
        of_source = self.encode(source[:, : self.source_frames])
        return self.decode(replace(of_driver, content=of_source.content, context=of_source.context))

    def sample(
        self,
        count: int,
        frames: int = 16,
        *,
        content: Tensor | Codes | None = None,
        motion: Tensor | None = None,
        generator: torch.Generator | None = None,
    ) -> Tensor:
        """Generate ``count`` videos from the prior, on the CPU.

        Args:
            count: How many videos.
            frames: Their length.
            content: Hold the content fixed at this code, ``(Dc,)`` or ``(count, Dc)``, or at that
                of these ``Codes``. A model with a context, such as SVG-LP, needs the ``Codes``.
            motion: Hold the motion fixed at these codes, ``(K, Dm)`` or ``(count, K, Dm)``.
            generator: A CPU generator, for a repeatable sample.
        """
        check_count("count", count)
        check_count("frames", frames)
        context = content.context if isinstance(content, Codes) else None
        content = content.content if isinstance(content, Codes) else content
        if self.needs_context and context is None:
            raise ValueError(
                f"{type(self).__name__} cannot draw a content. Pass content=model.encode(videos)."
            )

        def given_or_noise(what: str, code: Tensor | None, shape: tuple[int, ...]) -> Tensor:
            if code is None:
                return noise((count, *shape), torch.empty(0), generator)
            if code.shape not in (shape, (1, *shape), (count, *shape)):
                raise ValueError(
                    f"For {count} videos of {frames} frames, {what} must be {shape} or "
                    f"{(count, *shape)}, not {tuple(code.shape)}."
                )
            return code.expand(count, *shape)

        codes = Codes(
            given_or_noise("content", content, self.code_sizes[:1]),
            given_or_noise("motion", motion, (-(-frames // self.stride), self.code_sizes[1])),
            frames,
            None if context is None else context.expand(count, *context.shape[1:]),
        ).to(self.device)
        with inference(self):
            if content is None:
                codes = replace(codes, content=self._draw_content(codes.content))
            if motion is None:
                codes = replace(codes, motion=self._draw_motion(codes, generator))
        return self.decode(codes).cpu()

    def prepare(self, video: str | Path | NDArray[np.uint8]) -> Tensor:
        """Bring a file, or uint8 frames ``(T, H, W, 3)``, to the model's crop and size.

        A file is also resampled to the model's frame rate. Returns ``(T, 3, H, W)`` on the CPU.
        """
        from mtclib.runs.suitability import prepare

        return prepare(self, video)

    def save(self, path: str | Path) -> None:
        """Write one ``.safetensors`` file that :func:`load` reads, or an ``.onnx`` graph.

        Either holds the preprocessing and a short model card.
        """
        from mtclib.runs.export import export

        export(self, path)

    def check_videos(self, videos: Tensor) -> None:
        """Refuse a wrong type, layout, size or range, and name the right one."""
        size = self.settings.size
        if not (
            isinstance(videos, Tensor)
            and videos.dtype == torch.float32
            and videos.ndim == 5
            and videos.shape[2] == 3
            and self.accepts_size(*videos.shape[3:])
            and videos.numel()
        ):
            raise ValueError(
                f"Videos must be a torch.float32 tensor (B, T, 3, {size}, {size}), not "
                f"{kind_of(videos)}. model.prepare converts files and uint8 frames."
            )
        low, high = (float(bound) for bound in videos.detach().aminmax())
        if not -1e-4 <= low <= high <= 1 + 1e-4:
            raise ValueError(f"Videos must lie in [0, 1], but these span [{low:.3g}, {high:.3g}].")

    def refuse_overrides(self, base: type["Model"], methods: list[str], cure: str) -> None:
        """Refuse a subclass that changes one of ``methods``, which ``base``'s stages never call."""
        cls = type(self)
        for method in methods if cls.stages is base.stages else ():
            if getattr(cls, method) is not getattr(base, method):
                raise ValueError(f"Training would never call {cls.__name__}.{method}. {cure}")
