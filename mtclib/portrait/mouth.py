"""A mouth that parts along the line between its lips. Chapter 17.

A smooth flow can stretch closed lips, but cannot part them. So here the face above that line and
the face below it each get a flow of their own, and what neither covers is painted as the inside.
Lips that are already apart have two edges. Their own teeth stay put, and the lips shut over them.

Everything works on the ``lower`` face, a square that spans -1 to 1. Shapes use B videos, T frames.
"""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.portrait.movers import convolutions
from mtclib.portrait.warping import fetch, gaussian_window, places, pose_flow, ramp, resized

SIDE = 64  # pixels of the lower face that the networks see
VIEW = (32, 48)  # those of them, around the lips, from which motion is read
CELLS = (6, 10)  # of the fields that a code draws: with more, they smear lips over the teeth
CORNER = 0.38  # about how far a corner of the mouth is from its centre
NOSE = 0.4  # about how far the nose is above the lips' line: speech does not move it
# By ``Mouth.finds_gap``: half the width of the teeth, and their shade, as a multiple of the enamel.
TEETH = {True: (0.3, 1.35), False: (0.23, 1.1)}
BOLD = 1.35  # an unsure model learns to part lips too little, so in use they move further
UPPER_SHARE = 0.4  # of a picture's gap, which its upper lip covers in shutting
BLOOD = [[[1.0]], [[0.65]], [[0.7]]]  # how the inside of a mouth tints the colour of its skin
SOFT = 0.012  # the width of the edge of a lip or a tooth


class Lips(NamedTuple):
    """Where a picture's lips are, and its colours."""

    busy: Tensor  # (B, 32, 32): the log of each place's expected share of the face's change
    ajar: Tensor  # (B,): how far the lips can close
    line: Tensor  # (B, 1, 1, SIDE): the y midway between the lips, for each x
    gap: Tensor  # (B, 1, 1, SIDE): how far apart they are there
    centre: Tensor  # (B, 2, 1, 1)
    width: Tensor  # (B, 1, 1, 1): from the centre to a corner
    skin: Tensor  # (B, 3, 1, 1)
    enamel: Tensor  # (B, 3, 1, 1): the colour of teeth in this light
    flesh: Tensor  # (B, 3, 1, 1): that of the lower lip


def lower_faces(frames: Tensor, pose: Tensor, points: Tensor) -> Tensor:
    """The lower middle quarter of face crops ``(B, 1 + T, 3, S, S)``, at ``points`` within it.

    The head is held still: ``pose``, ``(B, T, 4)``, says how it has moved since the first frame.
    """
    points = points / 2 + points.new_tensor([0, 0.5]).view(2, 1, 1)
    points = points + pose_flow(F.pad(pose, (0, 0, 1, 0)).flatten(0, 1), points)
    return fetch(resized(frames.flatten(0, 1), 2 * SIDE), points).unflatten(0, frames.shape[:2])


def _contrasts(lower: Tensor) -> Tensor:
    """Brightness and redness ``(N, 2, h, w)`` as they differ from their means, in any light."""
    both = torch.stack([lower.mean(1), lower[:, 0] - lower[:, 1]], 1)
    centred = both - both.mean((2, 3), keepdim=True)
    return centred / (centred[:, :1].square().mean((2, 3), keepdim=True).sqrt() + 0.01)


def _soft_step(distance: Tensor) -> Tensor:
    """From 0 to 1, as a distance from an edge turns positive."""
    return (distance / SOFT).sigmoid()


def _columns(values: Tensor, side: int) -> Tensor:
    """Values ``(B, 1, 1, SIDE)`` for another number of columns."""
    return F.interpolate(values, (1, side), mode="bilinear")


class LipFinder(nn.Module):
    """Scores 32 x 32 places as busy and as ajar, and 64 x 64 as line, corners and perhaps gap."""

    def __init__(self, gap: bool) -> None:
        super().__init__()
        self.fine = convolutions((4, 16, 2))
        self.coarse = convolutions((16, 32, 2), (32, 48, 2), (48, 48, 1), (48, 48, 1), (48, 16, 1))
        self.both = convolutions((32, 16, 1))
        self.top = nn.Conv2d(16, 2 + (3 + gap) * 4, 3, 1, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        fine = self.fine(x.contiguous(memory_format=torch.channels_last))
        scores = self.top(self.both(torch.cat([fine, resized(self.coarse(fine), SIDE // 2)], 1)))
        return scores[:, :2], F.pixel_shuffle(scores[:, 2:], 2)


class MouthEncoder(nn.Module):
    """Reads how views ``(B, 1 + T, 2, 32, 48)`` of a mouth differ from the first of them."""

    def __init__(self, units: int) -> None:
        super().__init__()
        self.convs = convolutions((6, 32, 2), (32, 32, 1), (32, 48, 2), (48, 48, 1), (48, 64, 2))
        self.top = nn.Sequential(nn.Linear(64 * 4 * 6, 96), nn.SiLU(), nn.Linear(96, units))

    def forward(self, now: Tensor) -> Tensor:
        then = now[:, :1].expand_as(now)
        x = torch.cat([now - then, now / 2, then / 2], 2).flatten(0, 1)
        x = self.convs(x.contiguous(memory_format=torch.channels_last))
        return self.top(x.flatten(1)).unflatten(0, now.shape[:2])


class Mouth(nn.Module):
    """Reads a mouth's motion, and turns it into maps for any other mouth.

    Without ``gap`` it takes all lips for shut, and estimates only how far they could still close.
    """

    def __init__(self, units: int, gap: bool) -> None:
        super().__init__()
        self.finder, self.encoder, self.finds_gap = LipFinder(gap), MouthEncoder(units), gap
        self.hidden = nn.Sequential(nn.Linear(units, 64), nn.SiLU())
        self.fields = nn.Linear(64 + units, 3 * CELLS[0] * CELLS[1], bias=False)
        nn.init.normal_(self.fields.weight, std=0.005)
        self.inside = nn.Sequential(nn.Linear(units, 32), nn.SiLU(), nn.Linear(32, 7))

    def read(self, lower: Tensor) -> Lips:
        """Find the lips in pictures ``(B, 3, 64, 64)``.

        No label says where they are. The finder learns which places will change, and looks there
        for the line along which parting the picture draws the other frames best.
        """
        B, points = len(lower), places(SIDE, lower.device)
        rough, scores = self.finder(torch.cat([_contrasts(lower), points.expand(B, -1, -1, -1)], 1))
        busy = rough[:, 0].flatten(1).log_softmax(1)
        ajar = 0.1 * (rough[:, 1].flatten(1) * busy.detach().exp()).sum(1)
        about = (2 * busy.detach()).softmax(1) @ places(SIDE // 2, lower.device).flatten(1).T
        dx, dy = (points - about[..., None, None]).split(1, 1)
        away = torch.cat([(dx + x).square() + (dy + 0.05).square() for x in (CORNER, -CORNER)], 1)
        corners = (scores[:, 1:3] - away / 0.03).flatten(2).softmax(2) @ points.flatten(1).T
        left, right = corners[..., None, None].unbind(1)
        centre, width = (left + right) / 2, (right - left)[:, :1].clamp(min=0.2) / 2
        shares = (scores[:, :1] - (points[1] - centre[:, 1:]).square() / 0.03).softmax(2)
        line = (shares * points[1]).sum(2, True)
        gap = torch.zeros_like(line)
        if self.finds_gap:  # a column's gap is as high as its pixels that are not lip or skin
            dx, dy = (points - centre.detach()).split(1, 1)
            near = ramp(0.65 - dx.abs(), 0.2) * ramp(0.35 - dy.abs(), 0.1)
            inside = near * (scores[:, 3:] - 3).sigmoid() * 2 / SIDE
            gap = inside.sum(2, True)
            line = ((inside * points[1]).sum(2, True) + 0.03 * line) / (gap + 0.03)
            ajar = (gap * (-dx[:, :, :1].square() / 0.02).softmax(3)).sum((1, 2, 3))
            if not self.training:  # it is learned too small, mostly at the lower teeth
                line, gap = line + 0.4 * (BOLD - 1) * gap, BOLD * gap
        line, gap = (F.avg_pool2d(x, (1, 5), 1, (0, 2), False, False) for x in (line, gap))
        cheeks = gaussian_window(SIDE, -0.1, 0.6, 0.4, lower.device)
        skin = (lower * cheeks).sum((2, 3), keepdim=True)
        enamel = (0.12 + 0.7 * skin + 0.5 * skin.mean(1, keepdim=True)).clamp(max=0.95)
        dx, dy = points[0] - centre[:, :1], points[1] - line - gap / 2 - 0.05
        lip = (-(dx / 0.2).square() - (dy / 0.03).square()).flatten(2).softmax(2)
        flesh = (lower.flatten(2) * lip).sum(2).view_as(skin)
        busy = busy.view(B, SIDE // 2, -1)
        return Lips(busy, ajar, line, gap, centre, width, skin, enamel, flesh)

    def terms(self, lowers: Tensor, lips: Lips, w: Tensor) -> dict[str, Tensor]:
        """Three loss terms: the errors of ``Lips.busy`` and of the gap, and the flows' bend.

        A gap is as high as the lips ever close. Some windows have no frame in which they shut, so
        it is fitted to a high quantile of that, and not to its median.
        """
        change = resized((lowers - lowers.mean(1, True)).square().mean((1, 2)), SIDE // 2)
        middle = gaussian_window(SIDE // 2, 0, 0.4, 0.9, change.device)
        change = (change * middle).square().flatten(1)
        busy = -(F.normalize(change, p=1, eps=1e-30) * lips.busy.flatten(1)).sum(1).mean()
        if self.finds_gap:
            _, upper, lower = self._fields(w).detach()[..., CELLS[0] // 2, :].unbind(2)
            x = places(SIDE, w.device)[0, :1] - lips.centre[:, :1].detach()
            along = (x / (2 * lips.width.detach())).tanh()
            closing = fetch((lower - upper)[:, :, None], F.pad(along, (0, 0, 0, 0, 0, 1)))
            miss = closing.amax(1, keepdim=True).relu() * ramp(0.55 - x.abs(), 0.2) - lips.gap
            ajar = 40 * (0.85 * miss).maximum(-0.15 * miss).mean()
        else:
            ajar = (lips.ajar + self.parting(w).detach().amin(1).clamp(max=0)).abs().mean()
        bend = self._fields(w).diff(n=2).square().mean()
        return {"busy": busy, "ajar": ajar, "bend": 4 * bend}

    def motion(self, lowers: Tensor, lips: Lips) -> Tensor:
        """How faces ``(B, 1 + T, 3, 64, 64)`` differ from the first, whose ``lips`` these are."""
        (height, width), B = VIEW, len(lowers)
        top, left = (SIDE - height) // 2 + 2, (SIDE - width) // 2
        points = places(SIDE, lowers.device)[:, top : top + height, left : left + width]
        points = points + lips.centre.detach()
        if self.training:
            points = points + 0.03 * torch.randn(B, 2, 1, 1).to(points)
        views = fetch(lowers.flatten(1, 2), points).view(-1, 3, height, width)
        if self.training:
            views = views + 0.015 * torch.rand(()) * torch.randn(views.shape[1:]).to(views)
        codes = self.encoder(_contrasts(views).unflatten(0, (B, -1)))
        return codes[:, 1:] - codes[:, :1]

    def _fields(self, w: Tensor) -> Tensor:
        """The flow across, and the flows down of the upper and the lower side: ``(B, T, 3, ...)``.

        Left and right mirror each other, but for a shift and a tilt. So no code can twist the lips.
        """
        hidden = self.hidden(F.pad(w, (0, 0, 1, 0)))  # a code of zero goes first, and moves nothing
        fields = self.fields(torch.cat([hidden[:, 1:] - hidden[:, :1], w], 2))
        across, down = (0.2 * fields).unflatten(2, (3, *CELLS)).split([1, 2], 2)
        x = places(CELLS[1], w.device)[0, 0]
        across = (across - across.flip(4)) / 2 + across.mean(4, keepdim=True)
        down = (down + down.flip(4)) / 2 + x * (x * down).mean((2, 4), keepdim=True)
        upper, lower = down.split(1, 2)
        if self.finds_gap:  # lips cannot stretch: between their corners they part with the jaw
            upper, jaw = upper[..., [0, 2, 2, 2, 2, 2], :], lower[..., 4:, :]
            lip = upper[..., :4, :].lerp(jaw[..., :1, :], (1 - (x / 0.58).square()).relu())
            lower = torch.cat([lip, jaw], 3)
        if not self.training and self.finds_gap:
            upper, lower = BOLD * upper, BOLD * lower
        elif not self.training:
            lower = upper.lerp(lower, BOLD)
        return torch.cat([across, upper, lower], 2)

    def parting(self, w: Tensor) -> Tensor:
        """How far codes ``(B, T, Dm)`` part the middle of the lips: negative, if they close."""
        row, column = CELLS[0] // 2, CELLS[1] // 2
        middle = self._fields(w)[..., row - 1 : row + 1, column - 1 : column + 1].mean((3, 4))
        return middle[..., 1] - middle[..., 2]

    def _sides(self, lips: Lips, w: Tensor, side: int, shut: Tensor) -> tuple[Tensor, ...]:
        """The three flows, and how far each pixel is under the upper lip and over the lower one."""
        (B, T), (x, y) = w.shape[:2], places(side, w.device)
        fields = F.interpolate(self._fields(w).flatten(1, 2), scale_factor=3.0, mode="bicubic")
        # The fields know nothing of the person. They are laid over the lips, finest near them.
        below, gap = y - _columns(lips.line, side), _columns(lips.gap, side)
        along = (x - lips.centre[:, :1]) / (2 * lips.width)
        fields = fetch(fields, torch.cat([along, below / 0.55], 1).tanh())
        fade = ramp(1 - x.abs(), 0.3) * ramp(0.98 - y.abs(), 0.3) * ramp(below + NOSE, 0.25)
        below, gap, fade = below[:, None], gap[:, None], fade[:, None]
        across, upper, lower = (fade * fields.view(B, T, 3, side, side)).split(1, 2)
        # The lips alone shut the picture's own gap: the nose and the jaw stay where they are.
        closing = shut.view(B, T, 1, 1, 1) * gap
        upper = upper - UPPER_SHARE * closing * ramp(below + gap / 2 + 0.28, 0.2)
        lower = lower + (1 - UPPER_SHARE) * closing * ramp(0.55 - below, 0.4)
        return across, upper, lower, below + gap / 2 + upper, gap / 2 - below - lower

    def maps(self, lips: Lips, w: Tensor, side: int = SIDE, shut: Tensor | None = None) -> Tensor:
        """Codes ``(B, T, Dm)`` to a flow (2), a log-gain (1) and paint (3): ``(B T, 6, s, s)``.

        The share ``shut``, ``(B, T)``, of the picture's own gap is closed first.
        """
        shut = torch.zeros_like(w[..., 0]) if shut is None else shut
        across, upper, lower, under_upper, over_lower = self._sides(lips, w, side, shut)
        # A pixel is in the gap if it is below the moved upper lip, and above the moved lower one.
        gap = (_soft_step(under_upper) - _soft_step(-over_lower)).relu()
        own = gap.minimum(_soft_step(under_upper - upper) - _soft_step(-over_lower - lower))
        # Where lips meet over teeth the flow jumps across those, and a seam of lip hides the jump.
        # Training needs a soft jump under a dark seam. In use it is sudden, under a pale one.
        in_use = self.finds_gap and not self.training
        dark = 0.6 * lips.skin * w.new_tensor(BLOOD)
        sudden, width, colour = (4, 0.003, 0.9 * lips.flesh) if in_use else (1, 0.002, dark)
        down = (1 - own) * upper.lerp(lower, _soft_step(sudden * (under_upper - over_lower) / 2))
        hidden = (lower - upper).minimum(_columns(lips.gap, side)[:, None])
        near = (-(under_upper.square() + over_lower.square()) / width).exp()
        seam = ramp(hidden, 0.04) * near * (0.9 if in_use else 1)
        along = (places(side, w.device)[0, :1] - lips.centre[:, :1])[:, None]
        shape = self.inside(w).sigmoid()[..., None, None]
        paint = (gap - own) * self._interior(lips, shape, under_upper, over_lower, along)
        paint = paint.lerp(colour[:, None], 0.97 * seam)
        gain = (1 - 0.97 * (gap - own)) * (1 - 0.97 * seam)
        return torch.cat([across, down, gain.log(), paint], 2).flatten(0, 1)

    def _interior(
        self, lips: Lips, shape: Tensor, under_upper: Tensor, over_lower: Tensor, along: Tensor
    ) -> Tensor:
        """A dark throat behind two rows of teeth. The code sets their heights and shades.

        How bright teeth are belongs to the person. In training the code may say it, since teeth of
        the wrong shade would cost more than none. Otherwise it is not copied from the driver.
        """
        top, bottom, shadow, throat, shade = shape.split([1, 1, 1, 1, 3], 2)
        row, usual = TEETH[self.finds_gap]
        shade = 0.45 + 2 * shade**3 if self.training else torch.full_like(top, usual)
        front = (-(along / row).square().square()).exp() * (1 - 0.2 * (35 * along).cos() ** 8)
        lit = ramp(under_upper + 0.01, 0.01 + 0.04 * shadow)  # the upper lip casts a shadow
        bite = under_upper - 0.03 - 0.07 * top  # a dark line below it keeps the rows apart
        uppers = _soft_step(-bite) * lit
        lowers = 0.75 * _soft_step(0.015 + 0.07 * bottom - over_lower) * _soft_step(bite - 0.025)
        dark = 0.5 * throat * lips.skin[:, None] * along.new_tensor(BLOOD)
        return dark.lerp(shade * lips.enamel[:, None], front * uppers.maximum(lowers))
