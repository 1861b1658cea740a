"""The warp's loss, and the augmentations by which a few talkers stand for many. Chapter 17.

The warp redraws the later frames of a window from its first frame and their motion codes. Shapes
use B windows, T frames, and O frames of each window that serve as its source.
"""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import torch
import torch.nn.functional as F
from torch import Tensor

from mtclib.portrait.head import EYES, POSE
from mtclib.portrait.mouth import SIDE, lower_faces
from mtclib.portrait.warping import fetch, gaussian_window, places, resized

if TYPE_CHECKING:
    from mtclib.portrait.warp import Warp

Terms = dict[str, Tensor]
BROWS = (-0.33, 0.45, 0.09)  # a window, by its y, width and height


def picture_terms(model: "Warp", windows: Tensor) -> Terms:
    """The loss terms of all but a mouth. Eyes need a term of their own, being so small."""
    s, (B, T), device = model.settings, windows.shape[:2], windows.device
    if model.training and s.faces:
        others = random_stretches(B, s.size, device) + other_eyes(B, s.size, device)
        points = mirrored(places(s.size, device) + others)
        windows = relight(fetch(windows.flatten(1, 2), points).unflatten(1, (T, 3)))
    frames, side = _each_as_source(windows, s.order), s.size // 2
    source, pose = model.read_features(frames[:, 0]), model.head_poses(frames)
    regions = {"picture": frames.new_tensor(side**-2)}
    regions |= {"eyes": gaussian_window(side, *EYES, device)} if s.faces else {}
    regions |= {"brows": gaussian_window(side, *BROWS, device)} if s.faces and s.brows else {}

    def to_maps(w: Tensor) -> Tensor:
        maps = model.mover_maps(source, w[..., POSE:])
        return model.with_head(source, w[..., :POSE], maps) if s.faces else maps

    w = torch.cat([pose, model.change_codes(frames, pose)], 2)
    terms, maps = _redraw(model, frames, w, to_maps, regions)
    bend = maps[:, :2].diff(2, 2).abs().mean() + maps[:, :2].diff(2, 3).abs().mean()
    return terms | {"bend": bend, "paint": maps[:, 2:].abs().mean()}


def mouth_terms(model: "Warp", windows: Tensor) -> Terms:
    """The loss terms of the lower face, which is cut out with the head held still."""
    mouth, order, device = model.mouth, model.settings.order, windows.device
    frames, points = _each_as_source(windows, order), places(SIDE, device)
    if model.training:
        B, T = windows.shape[:2]
        points = _each_as_source(other_mouths(B, T, SIDE, device), order).flatten(0, 1)
    lowers = lower_faces(frames, model.head_poses(frames), points)
    if model.training:
        lowers = relight(lowers.reshape(len(windows), -1, 3, SIDE, SIDE), 8).view(lowers.shape)
    lips = mouth.read(lowers[:, 0])
    w = mouth.motion(lowers, lips)
    regions = {
        "mouth": gaussian_window(SIDE // 2, 0, 0.65, 0.5, device),
        "lips": lips.busy.detach().exp(),
    }
    terms, _ = _redraw(model, lowers, w, partial(mouth.maps, lips), regions, len(lowers))
    return terms | mouth.terms(lowers, lips, w)


def _each_as_source(windows: Tensor, order: int) -> Tensor:
    """O copies of each window, each with another frame in front: ``(B O, T, ...)``."""
    turns = [[j, *(t for t in range(windows.shape[1]) if t != j)] for j in range(order)]
    return windows[:, torch.tensor(turns)].flatten(0, 1)


def _redraw(
    model: "Warp",
    frames: Tensor,
    w: Tensor,
    to_maps: Callable[[Tensor], Tensor],
    regions: Terms,
    scales: int = 1,
) -> tuple[Terms, Tensor]:
    """Draw the later frames from the first and their codes. Returns the terms and the maps.

    Each of the ``regions`` weighs the pixels, and its term is the log of their mean error. That is
    a Laplace likelihood with a fitted scale: one for the batch, or else one for each video.
    """
    s, pictures = model.settings, frames[:, 0]

    def errors(drawn: Tensor, targets: Tensor, groups: int) -> Terms:
        floor = 1e-4 if groups == 1 else 3e-3  # keeps the log finite for a perfect copy
        error = reconstruction_error(drawn, targets, s.edge_weight, groups) + floor
        return {name: (error * part).sum((1, 2)).log().mean() for name, part in regions.items()}

    noise = torch.randn(*w.shape[:2], s.motion_size).to(w)  # the measured pose gets none
    maps = to_maps(w + 0.05 * model.training * F.pad(noise, (w.shape[2] - s.motion_size, 0)))
    terms = errors(model.draw(pictures, maps), frames[:, 1:].flatten(0, 1), scales)
    terms["rate"] = w[..., -s.motion_size :].square().sum(2).mean()
    if s.blind_weight:
        drawn = model.draw(pictures, to_maps(blind_codes(w, s.order))).unflatten(0, (-1, s.order))
        blind = errors(drawn[:, 1:].flatten(0, 1), drawn[:, :-1].flatten(0, 1), 1)
        terms["blind"] = torch.stack([*blind.values()]).sum()
    return terms, maps


def blind_codes(w: Tensor, order: int) -> Tensor:
    """The codes ``(B O, 1, Dm)`` that should turn each of a person's O pictures into one frame.

    That frame has another person's motion, and the Blind Reenactment Loss compares the results.
    """
    w = w.unflatten(0, (-1, order)).detach()
    borrowed = w[:, :1, -1:].roll(1, 0)  # relative to the first picture
    to_first = F.pad(w[:, 1:, :1], (0, 0, 0, 0, 1, 0))  # each picture's way to the first
    return (borrowed + to_first).flatten(0, 1)


def edge_strength(x: Tensor) -> Tensor:
    """How strong the edges are, across and down, near each place: ``(N, 2, S / 2, S / 2)``."""
    grey = x.mean(1, keepdim=True)
    slopes = [F.pad(grey.diff(dim=3), (0, 1)), F.pad(grey.diff(dim=2), (0, 0, 0, 1))]
    energy = F.avg_pool2d(torch.cat(slopes, 1).square(), 2)
    return (F.avg_pool2d(energy, 3, 1, 1) + 1e-4).sqrt()


def reconstruction_error(
    drawn: Tensor, targets: Tensor, edge_weight: float, groups: int = 1
) -> Tensor:
    """The mean error at each place, in so many groups of pictures: ``(groups, S / 2, S / 2)``.

    Pixel errors alone favour a blur wherever an edge's place is unsure, so this also compares how
    strong the edges are in each small patch.
    """
    miss, edges = drawn - targets, (edge_strength(drawn) - edge_strength(targets)).abs()
    pixels, edges = (
        x.reshape(groups, -1, *x.shape[2:]).mean(1) for x in (miss.abs() + 5 * miss.square(), edges)
    )
    return resized(pixels, edges.shape[-1]) + edge_weight * edges


def relight(videos: Tensor, patches: int = 3) -> Tensor:
    """Show each of the videos ``(B, T, 3, S, S)`` under another lamp, through another camera.

    The lamp's light varies between so many ``patches`` a side.
    """

    def draw(*shape: int) -> Tensor:
        return torch.randn(len(videos), *shape).to(videos.device)

    vivid = (1 + 0.3 * draw(1, 1)).clamp(0.1, 1.3)
    mix = vivid * torch.eye(3, device=videos.device) + (1 - vivid) / 3 + 0.04 * draw(3, 3)
    lamp = 0.35 / patches**0.5 * draw(1, patches, patches) + 0.2 * draw(1, 1, 1) - 0.1
    lamp = resized(lamp, videos.shape[-1]).exp()
    lit = (mix[:, None] @ videos.flatten(3)).view(videos.shape) * lamp[:, None]
    bend = 0.45 * draw(1, 1, 1, 1).clamp(-2, 2)  # of the curve from light to pixel values
    return (lit.clamp_(0, 1) * (1 + bend * (1 - lit))).clamp_(0, 1)


def random_stretches(count: int, side: int, device: torch.device) -> Tensor:
    """Random smooth flows ``(count, 2, side, side)``, which give a face other proportions."""
    matrix = 0.03 * torch.randn(count, 2, 2) + 0.05 * torch.randn(count, 1, 1) * torch.eye(2)
    flow = torch.einsum("nij,jyx->niyx", matrix, places(5)) + 0.03 * torch.randn(count, 2, 1, 1)
    knots = (flow + 0.018 * torch.randn(count, 2, 5, 5)).to(device)
    return F.interpolate(knots, side, mode="bicubic")


def mirrored(points: Tensor) -> Tensor:
    """Sets of points ``(B, 2, s, s)``, each mirrored or not at random."""
    signs = F.pad(2 * torch.randint(2, (len(points), 1)) - 1, (0, 1), value=1)
    return points * signs[..., None, None].to(points)


def other_eyes(count: int, side: int, device: torch.device) -> Tensor:
    """Flows ``(count, 2, side, side)`` that shift a face's eyes and make them taller or flatter."""
    (x, y), (tall, up) = places(side, device), torch.randn(2, count, 1, 1).clamp(-2, 2).to(device)
    y = y - EYES[0]
    near = (-(x / 0.7).square().square() - (y / 0.2).square()).exp()
    return F.pad((near * (0.015 * up - (0.08 + 0.14 * tall) * y))[:, None], (0, 0, 0, 0, 1, 0))


def other_mouths(videos: int, frames: int, side: int, device: torch.device) -> Tensor:
    """Points ``(videos, frames, 2, side, side)`` from which to fetch a lower face.

    Each video's mouth gets another shape and place, and in each frame it widens, purses or bends
    a little. A few talkers then show motions that they never made.
    """
    x, y = points = places(side, device)
    points = mirrored(points + 2 * random_stretches(videos, side, device))
    points[:, 1] += 0.06 * torch.randn(videos, 1, 1).to(device) - 0.02
    wide, tall, smile = torch.randn(3, videos, frames, 1, 1).to(device)
    near = (-(x / 0.7).square() - ((y + 0.1) / 0.45).square()).exp()
    flow = [0.06 * wide * x, 0.04 * tall * (y + 0.1) + 0.08 * smile * x.square()]
    return points[:, None] + near * torch.stack(flow, 2)
