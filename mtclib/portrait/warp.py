"""The warp: its content z is the source picture itself, and its motion w says how to move it.

A motion code is relative. It says how a frame differs from a reference frame of the same video,
so it is zero for the reference, and a code of zero gives back the source exactly. Chapter 17.

For a face the code has three parts: the head's pose, which is measured; the change of the eyes and
the nose, which ``movers`` draws; and that of the mouth, which ``mouth`` draws. One more unit
shuts a source's open lips.

The loss is in ``training``. Shapes use B videos and T frames.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.checks import Count, Weight
from mtclib.model import Codes, Handling, Model, Presets, Settings, Stage
from mtclib.models.presets import ON_A_GPU
from mtclib.nn.blocks import inference
from mtclib.portrait import training
from mtclib.portrait.head import POSE, reference_scores
from mtclib.portrait.mouth import SIDE, Lips, Mouth, lower_faces
from mtclib.portrait.movers import ChangeEncoder, Mover, SourceReader
from mtclib.portrait.training import Terms
from mtclib.portrait.warping import (
    WIDE,
    align,
    composed,
    dilations,
    feathered,
    fetch,
    gaussian_window,
    inverse_pose,
    places,
    pose_flow,
    pull,
    ramp,
    resized,
    standardised,
)

VIEW, ZOOM = 64, 0.7  # the motion encoder's pixels a side, and the share of a crop that it sees
SHUT = 0.01  # lips that can close by less than this count as shut


@dataclass(frozen=True)
class WarpSettings(Settings):
    """The warp's settings. The command line's reference page describes each one."""

    SIZES: ClassVar = (32, 64, 96, 128, 256)

    faces: bool = True
    lip_gap: bool = True
    brows: bool = True
    motion_size: Count = 12
    mouth_share: Weight = 0.65  # of the steps
    targets: Count = 3
    order: Count = 1  # O: how many frames of a window serve as its source
    blind_weight: Weight = 0.0
    beta: Weight = 0.001
    edge_weight: Weight = 6.0
    bend_weight: Weight = 2.0
    paint_weight: Weight = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.mouth_share < 1:
            raise ValueError(f"mouth_share is a share between 0 and 1, not {self.mouth_share}.")


PRESETS: Presets = {
    "small": {
        "default": {"optimiser": "muon", "learning_rate": 3e-3, "batch": 6, "steps": 4000},
        "talkers": {
            "targets": 4,
            "beta": 2e-4,
            "learning_rate": 2.5e-3,
            "mixed_precision": True,
            "steps": 24_000,
        },
        **{name: {"faces": False, "bend_weight": 0.3} for name in ("puppets", "weizmann")},
    },
    "paper": {"default": ON_A_GPU | {"steps": 50_000}},  # there is no paper: just a longer run
}


class Source(NamedTuple):
    """Pictures of any size, and what is read from them once."""

    picture: Tensor  # (B, 3, S, S)
    features: Tensor  # (B, F, s, s)
    head: Tensor  # (B, 1, s, s): how far each place follows the head
    skin: Tensor  # (B, 3, s, s): the picture, much blurred
    dilated: Any = None  # only of a face: the ``dilations`` of ``head``
    lips: Any = None  # only of a face: its ``Lips``


class WarpHandling(Handling):
    """All that the services do otherwise for a warp. What they call is imported only then."""

    learned_content, relative_motion = False, True
    card: ClassVar = {
        "input": "{}; any other square size works too",
        "limits": "its output is synthetic, and must be presented so. Animate a person only with "
        "their consent",
    }

    def animation(self, model: "Warp", source: Path, driver: Path) -> tuple[Any, float, Any] | None:
        from mtclib.portrait.photograph import animation

        on_faces = model.settings.faces and model.crop == "face"
        return animation(model, source, driver) if on_faces else None

    def live_graph(self, model: "Warp") -> Callable[..., Any] | None:
        from mtclib.portrait.live_graph import build

        return build if model.settings.faces else None


class Warp(Model):
    """Moves the source's own pixels, and paints what they cannot show. It works at any size.

    ``Codes.context`` is the source picture, and ``Codes.content`` is just its mean colour.
    :meth:`encode` measures motion from a video's first frame. :meth:`reenact` chooses the frame.

    Example:
        >>> model, photo = Warp(size=32, faces=False), torch.rand(1, 3, 100, 100)
        >>> still = torch.rand(1, 3, 48, 48).expand(5, -1, -1, -1)
        >>> bool((model.reenact(photo, still) - photo).abs().max() < 0.01)
        True
    """

    name, stride, source_frames, needs_context, block_frames = "warp", 1, 1, True, 64
    Settings = WarpSettings
    presets = PRESETS
    handling = WarpHandling()
    settings: WarpSettings

    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings)
        s = self.settings
        self.window = s.order + s.targets
        self.code_sizes = 3, POSE + s.motion_size + s.faces * (s.motion_size + s.lip_gap)
        self.least_batch = 2 if s.blind_weight else 1
        if s.blind_weight and s.order < 2:
            raise ValueError("blind_weight compares two sources, so it needs order=2 or more.")
        self.encoder, self.reader = ChangeEncoder(s.motion_size), SourceReader()
        self.mover = Mover(s.motion_size)
        if s.faces:
            self.mouth = Mouth(s.motion_size, s.lip_gap)

    def motion(
        self, frames: Tensor, reference: Tensor, poses: Tensor | None = None, ajar: Any = 0.0
    ) -> Tensor:
        """The codes ``(B, T, Dm)`` of frames ``(B, T, 3, S, S)``, against ``(B, 3, S, S)``.

        A face's code is the head's pose, the change of the eyes and nose, and that of the mouth.
        The ``poses``, ``(B T, 4)``, are measured unless they are given. The last unit is the share
        of a source's ``ajar`` lips that must shut, for them to be no wider than the reference's.
        """
        both = torch.cat([reference[:, None], frames], 1)
        both = resized(both.flatten(0, 1), self.settings.size).unflatten(0, both.shape[:2])
        pose = self.head_poses(both) if poses is None else poses.view(len(both), -1, POSE)
        codes = [pose, self.change_codes(both, pose)]
        if self.settings.faces:
            lowers = lower_faces(both, pose, places(SIDE, both.device))
            codes.append(self.mouth.motion(lowers, lips := self.mouth.read(lowers[:, 0])))
            if self.settings.lip_gap:
                wider = (ajar - lips.ajar).relu()
                shut = wider / (wider + (lips.ajar - SHUT).relu() + 1e-3)
                codes.append(shut.view(-1, 1, 1).expand(-1, pose.shape[1], 1))
        return torch.cat(codes, 2)

    def head_poses(self, frames: Tensor) -> Tensor:
        """The head's poses ``(B, T - 1, 4)`` against the first of frames ``(B, T, 3, S, S)``."""
        if not self.settings.faces:
            return frames.new_zeros(len(frames), frames.shape[1] - 1, POSE)
        grey = frames.mean(2, keepdim=True)
        now, then = grey[:, 1:], grey[:, :1].expand_as(grey[:, 1:])
        return align(now.flatten(0, 1), then.flatten(0, 1)).unflatten(0, now.shape[:2])

    def change_codes(self, frames: Tensor, pose: Tensor) -> Tensor:
        """How frames ``(B, T, 3, S, S)`` differ from the first, once the head's pose is undone."""
        (B, T), device = frames.shape[:2], frames.device
        grey = frames.mean(2, keepdim=True).flatten(0, 1)
        points = places(VIEW, device).repeat(B, 1, 1, 1)
        window = gaussian_window(VIEW, 0, 0.6, 0.6, device)
        if self.settings.faces:
            points = ZOOM * points + points.new_tensor([0, -0.1]).view(2, 1, 1)
        if self.training:  # show it another face than the decoder must draw: w cannot describe it
            points = points + training.random_stretches(B, VIEW, device)
            grey = grey + 0.015 * torch.rand(()) * torch.randn(grey.shape).to(device)
        points = points.repeat_interleave(T, 0)
        seen = fetch(grey, points + pose_flow(F.pad(pose, (0, 0, 1, 0)).flatten(0, 1), points))
        seen = standardised(seen, window).unflatten(0, (B, T))
        return self.encoder(seen[:, 1:], seen[:, 0])

    def read(self, pictures: Tensor) -> Source:
        """Read all that drawing needs from pictures ``(B, 3, S, S)`` of any size."""
        source = self.read_features(pictures)
        if not self.settings.faces:
            return source
        return source._replace(dilated=dilations(source.head), lips=self.lips(pictures))

    def lips(self, pictures: Tensor) -> Lips:
        """Find the lips in face crops ``(B, 3, S, S)``."""
        at_rest, points = pictures.new_zeros(len(pictures), 0, POSE), places(SIDE, pictures.device)
        return self.mouth.read(lower_faces(pictures[:, None], at_rest, points)[:, 0])

    def read_features(self, pictures: Tensor) -> Source:
        """Read pictures ``(B, 3, S, S)`` without the ``dilated`` masks and the ``lips``."""
        small = resized(pictures, self.settings.size)
        features, head = self.reader(small)
        side = features.shape[-1]
        return Source(pictures, features, resized(head, side), resized(resized(small, 8), side))

    def mover_maps(self, source: Source, change: Tensor) -> Tensor:
        """The mover's maps, at half the model's size. Of a face, it draws the eyes and the nose."""
        side, faces = source.head.shape[-1], self.settings.faces
        rim, bottom = faces * side * 3 // 16, faces * side * 5 // 16
        part = ..., slice(rim, side - bottom), slice(rim, side - rim)
        flow, gain, skin, tint = self.mover(source.features[part], change).split([2, 1, 1, 3], 1)
        colour = source.skin[part].repeat_interleave(change.shape[1], 0)
        paint = 0.3 * (skin * colour + tint * colour.amax(1, keepdim=True))
        maps = torch.cat([0.1 * flow, 0.5 * gain, paint], 1)
        if not faces:
            return maps
        x, y = places(side, maps.device)
        fade = ramp(0.625 - x.abs(), 0.15) * ramp(0.5 - (y + 0.125).abs(), 0.18)
        return fade * F.pad(maps, (rim, rim, rim, bottom))

    def _expression(self, source: Source, w: Tensor) -> Tensor:
        """A face's maps with the head at rest, at the model's size."""
        s = self.settings
        change, speech = w[..., POSE:].split(s.motion_size, 2)[:2]
        shut = s.lip_gap * w[..., -1]
        flow, rest = self.mouth.maps(source.lips, speech, s.size // 2, shut).split([2, 4], 1)
        mouth = F.pad(torch.cat([flow / 2, rest], 1), (s.size // 4, s.size // 4, s.size // 2, 0))
        return resized(self.mover_maps(source, change), s.size) + mouth

    def with_head(self, source: Source, pose: Tensor, maps: Tensor) -> Tensor:
        """Move ``maps``, which draw an expression on the head at rest, with the head's pose."""
        points = places(maps.shape[-1], maps.device)
        head = resized(source.head, maps.shape[-1]).repeat_interleave(pose.shape[1], 0)
        back = head * pose_flow(inverse_pose(pose.flatten(0, 1)), points)
        return ramp(1 - points.abs(), 0.12).prod(0) * composed(maps, back)  # the border stays

    def maps(self, source: Source, w: Tensor) -> Tensor:
        """Codes ``(B, T, Dm)`` to a flow (2), a log-gain (1) and paint (3): ``(B T, 6, s, s)``."""
        if not self.settings.faces:
            return self.mover_maps(source, w[..., POSE:])
        return self.with_head(source, w[..., :POSE], self._expression(source, w))

    def wide_maps(self, source: Source, w: Tensor) -> Tensor:
        """One face's maps, for a square that is ``WIDE`` times its crop: ``(T, 6, s', s')``.

        The hair and the neck go on beyond the crop. They follow the head less and less, and the
        outermost cells are zero, so that the face sits in a larger picture without a seam.
        """
        side = round(WIDE * self.settings.size)
        flow = resized(self._head_flow(source, w), side)
        points = WIDE * (places(side, w.device) + flow)
        maps = fetch(self._expression(source, w), points, outside="zeros")
        maps[:, :2] = maps[:, :2] / WIDE + flow
        return maps

    def _head_flow(self, source: Source, w: Tensor) -> Tensor:
        """The flow by which the ``WIDE`` square around a face crop follows the head."""
        points = WIDE * places(source.dilated.shape[-1], w.device)
        back = pose_flow(inverse_pose(w[0, :, :POSE]), points) / WIDE
        fade = (points.max() - points.abs().amax(0)) / (WIDE - 0.9)
        return back * feathered(source.dilated, back).minimum(fade)

    def _crop_maps(self, source: Source, w: Tensor) -> Tensor:
        """The middle of the ``wide_maps``, which covers the crop."""
        flow = self._head_flow(source, w)
        rim = round(flow.shape[-1] * (1 - 1 / WIDE) / 2)
        return composed(self._expression(source, w), WIDE * flow[..., rim:-rim, rim:-rim])

    def draw(self, picture: Tensor, maps: Tensor, finer: Tensor | None = None) -> Tensor:
        """``picture(p + flow) * gain + paint``, at the picture's size: ``(B T, 3, S, S)``.

        Bicubic fetching is sharp but slow. So one picture may bring a ``finer`` copy of itself,
        enlarged that way once, from which every frame is fetched bilinearly.
        """
        side = picture.shape[-1]
        flow, gain, paint = resized(maps, side).split([2, 1, 3], 1)
        if finer is None:
            picture = picture.repeat_interleave(len(maps) // len(picture), 0)
            moved = pull(picture, flow, "bilinear" if self.training else "bicubic")
        else:
            moved = fetch(finer.expand(len(maps), -1, -1, -1), places(side, flow.device) + flow)
        return paint.addcmul(moved, gain.clamp(max=1).exp())

    def forward(self, windows: Tensor) -> Terms:
        """The loss terms. Each of a window's first O frames is the source of all the others."""
        terms = self.picture_terms(windows)
        if self.settings.faces:
            terms |= {k: v + terms.get(k, 0) for k, v in self.mouth_terms(windows).items()}
        return terms

    def picture_terms(self, windows: Tensor) -> Terms:
        """The loss terms of all but a face's mouth."""
        return training.picture_terms(self, windows)

    def mouth_terms(self, windows: Tensor) -> Terms:
        """The loss terms of a face's mouth."""
        return training.mouth_terms(self, windows)

    def loss_weights(self, progress: float) -> dict[str, float]:
        s = self.settings
        errors = ["picture", *(["eyes", "mouth", "lips"] if s.faces else [])]
        weights = {"rate": s.beta, "bend": s.bend_weight, "paint": s.paint_weight}
        weights |= {"busy": 0.02, "ajar": 0.2} if s.faces else {}
        weights |= {"blind": s.blind_weight / len(errors)} if s.blind_weight else {}
        weights |= {"brows": 1 / len(errors)} if s.faces and s.brows else {}
        return dict.fromkeys(errors, 1 / len(errors)) | weights

    def stages(self) -> list[Stage]:
        """A face's mouth has a stage of its own, whose steps look at a quarter of the picture."""
        if not self.settings.faces:
            return [replace(stage, scattered=True) for stage in super().stages()]
        self.refuse_overrides(Warp, ["forward"], "Override picture_terms or mouth_terms.")
        stage, mouth = partial(Stage, weights=self.loss_weights, scattered=True), self.mouth
        first = [p for name, p in self.named_parameters() if not name.startswith("mouth.")]
        networks = [self.encoder, self.reader], [mouth.finder, mouth.encoder]
        share = self.settings.mouth_share
        return [
            stage("face", first, self.picture_terms, share=1 - share, networks=networks[0]),
            stage(
                "mouth", [*mouth.parameters()], self.mouth_terms, share=share, networks=networks[1]
            ),
        ]

    def accepts_size(self, height: int, width: int) -> bool:
        return height == width >= 8

    def reference(self, picture: Tensor, frames: Tensor) -> int:
        """Which of the frames ``(T, 3, S, S)`` is most like a picture ``(1, 3, S, S)``.

        Of a face it favours frames whose lips are shut, and most of all the first. A model without
        ``lip_gap`` cannot shut the picture's lips to match, so it wants them equally far apart.
        """
        if not self.settings.faces:
            apart = resized(frames, 16) - resized(picture, 16)
            return int(apart.abs().mean((1, 2, 3)).argmin())
        poses = self.head_poses(torch.cat([frames[:1], frames])[None])[0]
        miss = (ajar := self.lips(frames).ajar) - ajar.min()
        if self.settings.lip_gap:
            miss[0] -= 1.5 * SHUT
        else:
            miss = (miss - (self.lips(picture).ajar - SHUT).relu()).abs()
        return int((reference_scores(picture, frames, poses) - 24 * miss).argmax())

    def reenact(self, source: Tensor, driver: Tensor) -> Tensor:
        """Move the source's first frame as the driver moves. The result has the source's size.

        Both are batches ``(B, T, 3, S, S)``, or both single videos ``(T, 3, S, S)``.
        """
        if all(isinstance(video, Tensor) and video.ndim == 4 for video in (source, driver)):
            return self.reenact(source[None], driver[None])[0]
        self.check_videos(source)
        self.check_videos(driver)
        if len(source) != len(driver):
            raise ValueError(f"There are {len(source)} sources for {len(driver)} drivers.")
        pairs = zip(source, driver, strict=True)
        return torch.stack([torch.stack([*self.reenact_stream(*pair)]) for pair in pairs])

    def reenact_stream(
        self, source: Tensor, driver: Iterable[Tensor], fps: float | None = None
    ) -> Iterator[Tensor]:
        """Move the first frame of a source ``(T, 3, S, S)`` with a driver of any length."""
        self.check_videos(source[None])
        picture = source[:1].to(self.device)
        with inference(self):
            read, finer = self.read(picture), F.interpolate(picture, None, 3, "bicubic")
        for w in self.follow(picture, driver, fps or self.fps):
            with inference(self):
                maps = (self._crop_maps if self.settings.faces else self.maps)(read, w[None])
                frames = self.draw(picture, maps, finer).clamp_(0, 1)
            yield from frames.to(source.device)

    def follow(self, picture: Tensor, driver: Iterable[Tensor], fps: float) -> Iterator[Tensor]:
        """The codes ``(T, Dm)`` by which a driver moves a picture ``(1, 3, S, S)``, in turn.

        They are relative to a reference frame: the one of the first ``block_frames`` that is most
        like the picture. A face gets a new one after each cut. Its head starts where the picture
        has it, and its drift is taken out. At the end, warnings say what could not be followed.
        """
        from mtclib.portrait.driver import follow  # it loads the face detector

        return follow(self, picture, driver, fps)

    def _encode(self, videos: Tensor, pool: bool) -> Codes:
        colours, first = videos.mean((3, 4)), videos[:, 0].clone()
        w = self.motion(videos, first)
        return Codes(colours[:, 0] if pool else colours, w, videos.shape[1], first)

    def _decode(self, codes: Codes) -> Tensor:
        assert codes.context is not None
        frames = self.draw(codes.context, self.maps(self.read(codes.context), codes.motion))
        return frames.clamp(0, 1).unflatten(0, codes.motion.shape[:2])
