"""The drawing kit of the book's diagrams. It writes SVG with a light and a dark palette.

``x`` runs right and ``y`` runs down, and each thing is placed by its centre. Text may hold
``$maths$`` and line breaks. Each method returns a :class:`Shape`, to which arrows attach.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import pairwise

from mtclib.book.figures.plots import CONTENT, GREY, LOSS, MOTION, PINK
from tools.diagrams.lettering import FAMILY, letter

Point = tuple[float, float]
WIDEST, NORMAL, SMALL = 460, 15, 13  # on a phone, the widest drawing shows SMALL at 10 pixels
INK, PAPER = "#22262B", "#FFFFFF"
# What a diagram uses in place of each colour on a dark page.
DARK = {
    CONTENT: "#62B8F0",
    MOTION: "#FF9D57",
    LOSS: "#45D0A6",
    PINK: "#E9A3CA",
    INK: "#E3E7EC",
    GREY: "#A0AAB6",
    PAPER: "#14181E",
}
PALETTE = list(DARK)
TINTS = {"t": 0.11, "s": 0.3}  # the fill of a box, and of an observed node


@dataclass(frozen=True)
class Shape:
    """Where something was drawn: its centre and its size."""

    x: float
    y: float
    w: float = 0
    h: float = 0
    round: bool = False

    def at(self, across: float, down: float) -> Point:
        """A point of the shape, from (-1, -1) at its top left to (1, 1) at its bottom right."""
        return self.x + across * self.w / 2, self.y + down * self.h / 2

    left = property(lambda self: self.at(-1, 0))
    right = property(lambda self: self.at(1, 0))
    top = property(lambda self: self.at(0, -1))
    bottom = property(lambda self: self.at(0, 1))

    def edge(self, towards: Point) -> Point:
        """Where a line from the centre leaves the shape, with a little room to spare."""
        dx, dy = towards[0] - self.x, towards[1] - self.y
        if not self.w:
            return self.x, self.y
        ratios = abs(dx) / (self.w / 2 + 2), abs(dy) / (self.h / 2 + 2)
        reach = math.hypot(*ratios) if self.round else max(ratios)
        return self.x + dx / reach, self.y + dy / reach


def around(*shapes: Shape, pad: float = 0) -> Shape:
    """The smallest rectangle that holds the shapes. Nothing is drawn."""
    xs, ys = zip(*(s.at(k, k) for s in shapes for k in (-1, 1)), strict=True)
    x0, x1, y0, y1 = min(xs), max(xs), min(ys), max(ys)
    return Shape((x0 + x1) / 2, (y0 + y1) / 2, x1 - x0 + 2 * pad, y1 - y0 + 2 * pad)


def _points(*points: Point) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)


def _index(colour: str) -> int:
    if colour not in DARK:
        raise ValueError(f"{colour!r} is not CONTENT, MOTION, LOSS, PINK, INK, GREY or PAPER.")
    return PALETTE.index(colour)


def _styles(colours: Sequence[str]) -> str:
    """For colour ``i``, class ``ki`` strokes, ``fi`` fills, and ``ti`` and ``si`` tint."""
    paper, rules = bytes.fromhex(colours[_index(PAPER)][1:]), ""
    for i, colour in enumerate(colours):
        rules += f".k{i}{{stroke:{colour}}}.f{i}{{fill:{colour}}}"
        for kind, share in TINTS.items():
            pairs = zip(bytes.fromhex(colour[1:]), paper, strict=True)
            tint = bytes(round(share * a + (1 - share) * b) for a, b in pairs)
            rules += f".{kind}{i}{{fill:#{tint.hex()}}}"
    return rules


class Canvas:
    """One diagram. ``alt`` describes it to those who cannot see it."""

    def __init__(self, width: float, height: float, alt: str) -> None:
        if width > WIDEST:
            raise ValueError(f"A diagram wider than {WIDEST} is illegible on a phone. Go down.")
        self.width, self.height, self.alt = width, height, alt
        self.texts: list[tuple[str, Shape]] = []
        self.shapes: list[Shape] = []
        self._layers: tuple[list[str], ...] = ([], [], [])  # plates, marks, text
        self._glyphs: dict[str, str] = {}

    def text(
        self,
        x: float,
        y: float,
        text: str,
        colour: str = INK,
        size: float = NORMAL,
        align: str = "centre",
        bold: bool = False,
    ) -> Shape:
        """Words and maths. With ``align`` left or right, ``x`` is that edge."""
        share = {"left": 0, "centre": 0.5, "right": 1}[align]
        lines = [letter(line, size, bold, self._glyphs) for line in text.split("\n")]
        for i, (svg, width) in enumerate(lines):
            base = y + size * (1.25 * (i - (len(lines) - 1) / 2) + 0.33)
            where = f'transform="translate({_points((x - share * width, base))})"'
            self._layers[2].append(f'<g class="f{_index(colour)}" {where}>{svg}</g>' if svg else "")
        width = max(width for _, width in lines)
        shape = Shape(x + (0.5 - share) * width, y, width, size * (1.25 * len(lines) - 0.25))
        self.texts += [(text, shape)] if text else []
        return shape

    def note(
        self, x: float, y: float, text: str, colour: str = GREY, align: str = "centre"
    ) -> Shape:
        """Small grey text."""
        return self.text(x, y, text, colour, SMALL, align)

    def path(
        self, d: str, colour: str = INK, fill: str = "", dashed: bool = False, weight: float = 1.5
    ) -> None:
        """Any SVG path. ``fill`` is empty, ``paper``, ``tint``, ``shade`` or ``solid``."""
        i = _index(colour)
        fills = {"": "n", "paper": f"f{_index(PAPER)}", "tint": f"t{i}", "shade": f"s{i}"}
        style = f"k{i} {(fills | {'solid': f'f{i}'})[fill]}" + " d" * dashed
        self._layers[1].append(f'<path class="{style}" stroke-width="{weight:.2g}" d="{d}"/>')

    def line(
        self, *points: Point, colour: str = GREY, dashed: bool = False, weight: float = 1.5
    ) -> None:
        """A line through the points, with no head."""
        self.path(f"M{_points(*points)}", colour, "", dashed, weight)

    def _outline(self, s: Shape, radius: float) -> str:
        """A rectangle with round corners, which at their roundest make a circle."""
        self.shapes.append(s)
        r = min(radius, s.w / 2, s.h / 2)
        arc, w, h = f"a{r:g},{r:g} 0 0 1 ", round(s.w - 2 * r, 1), round(s.h - 2 * r, 1)
        start = _points((s.x - s.w / 2 + r, s.y - s.h / 2))
        return (
            f"M{start}h{w:g}{arc}{r:g},{r:g}v{h:g}{arc}{-r:g},{r:g}"
            f"h{-w:g}{arc}{-r:g},{-r:g}v{-h:g}{arc}{r:g},{-r:g}Z"
        )

    def box(
        self,
        x: float,
        y: float,
        text: str = "",
        colour: str = GREY,
        w: float | None = None,
        h: float | None = None,
        fill: str = "tint",
        dashed: bool = False,
        size: float = NORMAL,
    ) -> Shape:
        """A network, an operation or a cell. It fits its text unless ``w`` or ``h`` is given."""
        words = self.text(x, y, text, PAPER if fill == "solid" else INK, size)
        shape = Shape(x, y, w or round(words.w + 18), h or round(words.h + 16))
        self.path(self._outline(shape, min(6, shape.h / 6)), colour, fill, dashed)
        return shape

    def node(
        self,
        x: float,
        y: float,
        text: str = "",
        colour: str = INK,
        observed: bool = False,
        r: float = 20,
        dashed: bool = False,
    ) -> Shape:
        """A random variable: shaded if it is observed, and open if it is latent."""
        shape = Shape(x, y, 2 * r, 2 * r, round=True)
        self.path(self._outline(shape, r), colour, "shade" if observed else "paper", dashed, 1.8)
        self.text(x, y - 1, text, INK if observed else colour, min(17, 1.3 * r))
        return shape

    def plate(
        self, *shapes: Shape, label: str = "", colour: str = GREY, pad: float = 12, fill: str = ""
    ) -> Shape:
        """A frame behind the shapes, with a label in its bottom right corner."""
        inner, room = around(*shapes, pad=pad), 14 * bool(label)
        shape = Shape(inner.x, inner.y + room / 2, inner.w, inner.h + room)
        self.path(self._outline(shape, 9), colour, fill, weight=1)
        self._layers[0].insert(0, self._layers[1].pop())
        x, y = shape.at(1, 1)
        self.note(x - 7, y - 12, label, colour, "right")
        return shape

    def arrow(
        self,
        start: Shape | Point,
        end: Shape | Point,
        label: str = "",
        colour: str = INK,
        *,
        shape: str = "",
        via: Sequence[Point] = (),
        bend: float = 0,
        dashed: bool = False,
        flip: bool = False,
        both: bool = False,
    ) -> None:
        """An arrow: straight, with corners at ``via``, or bowed ``bend`` units to its own left.

        ``label`` goes above it or to its right, and a tensor's ``shape`` on the other side.
        ``flip`` exchanges the sides, and ``both`` gives it two heads.
        """
        a, b = (p if isinstance(p, Shape) else Shape(*p) for p in (start, end))
        if bend:
            k = 2 * bend / math.dist((a.x, a.y), (b.x, b.y))
            via = [((a.x + b.x) / 2 + k * (b.y - a.y), (a.y + b.y) / 2 - k * (b.x - a.x))]
        route = [(a.x, a.y), *via, (b.x, b.y)]
        route = [a.edge(route[1]), *via, b.edge(route[-2])]
        p, q = max(pairwise(route), key=lambda leg: math.dist(*leg))
        p, q = (route[0], route[-1]) if bend else (p, q)
        x, y = (p[0] + q[0]) / 2, (p[1] + q[1]) / 2
        x, y = ((x + via[0][0]) / 2, (y + via[0][1]) / 2) if bend else (x, y)
        route[-1] = self._head(route[-2], route[-1], colour)
        route[0] = self._head(route[1], route[0], colour) if both else route[0]
        self.path(
            f"M{_points(route[0])}{'Q' if bend else 'L'}{_points(*route[1:])}", colour, "", dashed
        )

        nx, ny = (q[1] - p[1]) / math.dist(p, q), (p[0] - q[0]) / math.dist(p, q)
        sign = (1 if (ny < 0 if abs(ny) > abs(nx) else nx > 0) else -1) * (-1 if flip else 1)
        for text, ink, side in ((label, colour, sign), (shape, GREY, -sign)):
            lines = [letter(line, SMALL, False, {})[1] for line in text.split("\n")]
            gap = side * (abs(nx) * max(lines) / 2 + abs(ny) * len(lines) * SMALL * 0.6 + 5)
            self.note(x + gap * nx, y + gap * ny, text, ink)

    def _head(self, before: Point, tip: Point, colour: str) -> Point:
        """Draw an arrow's head, and return where its shaft ends."""
        dx, dy = ((t - b) / math.dist(before, tip) for b, t in zip(before, tip, strict=True))
        x, y = tip[0] - 8 * dx, tip[1] - 8 * dy
        corners = _points(tip, (x - 3.2 * dy, y + 3.2 * dx), (x + 3.2 * dy, y - 3.2 * dx))
        self.path(f"M{corners}Z", colour, "solid", weight=0.8)
        return x, y

    def brace(
        self, *shapes: Shape, label: str = "", side: str = "bottom", colour: str = GREY
    ) -> Shape:
        """A brace along the top, bottom, left or right of the shapes. Returns its label."""
        whole = around(*shapes)
        nx, ny = {"top": (0, -1), "bottom": (0, 1), "left": (-1, 0), "right": (1, 0)}[side]
        (x, y), half = whole.at(nx, ny), (whole.w if ny else whole.h) / 2

        def at(along: float, out: float) -> str:
            return _points((x + along * abs(ny) + out * nx, y + along * abs(nx) + out * ny))

        for s in (-1, 1):
            curl = f"M{at(s * half, 4)}Q{at(s * half, 8)} {at(s * (half - 5), 8)}"
            self.path(f"{curl}L{at(s * 5, 8)}Q{at(0, 8)} {at(0, 13)}", colour, weight=1.2)
        align = {"left": "right", "right": "left"}.get(side, "centre")
        return self.note(x + 17 * nx, y + (24 + 8 * label.count("\n")) * ny, label, colour, align)

    def frame(
        self,
        x: float,
        y: float,
        who: int = 0,
        pose: float = 0,
        size: float = 36,
        colour: str = GREY,
    ) -> Shape:
        """A video frame with a small figure. ``who`` is 0, 1 or 2, and ``pose`` from 0 to 1 lifts
        its arms. ``colour`` is that of the border."""
        shape, u, ink = Shape(x, y, size, size), size / 36, (CONTENT, LOSS, PINK)[who]
        self.path(self._outline(shape, 3), colour, "paper", weight=1 if colour == GREY else 2)
        angle = math.radians(35 + 105 * pose)
        for s in (-1, 1):
            hand = x + s * 13 * u * math.sin(angle), y + u * (11 * math.cos(angle) - 3)
            self.line((x, y - 3 * u), hand, colour=ink, weight=2 * u)
            self.line((x, y + 5 * u), (x + s * 5 * u, y + 14 * u), colour=ink, weight=2 * u)
        self.line((x, y - 2 * u), (x, y + 4 * u), colour=ink, weight=(3, 7, 5)[who] * u)
        head = self._outline(Shape(x, y - 10.5 * u, 7 * u, 7 * u), round((4, 0.5, 4)[who] * u, 1))
        self.path(head, ink, "paper" if who == 2 else "solid", weight=1.4 * u)
        return shape

    def strip(
        self,
        x: float,
        y: float,
        poses: Sequence[float],
        who: int = 0,
        size: float = 36,
        gap: float = 3,
        colour: str = GREY,
    ) -> list[Shape]:
        """A row of frames, one for each pose."""
        first = x - (len(poses) - 1) * (size + gap) / 2
        return [
            self.frame(first + t * (size + gap), y, who, pose, size, colour)
            for t, pose in enumerate(poses)
        ]

    def cells(
        self,
        x: float,
        y: float,
        rows: Sequence[Sequence[str | tuple[str, str]]],
        colour: str = GREY,
        w: float = 36,
        h: float = 30,
        gap: float = 3,
    ) -> list[list[Shape]]:
        """A grid of boxes. Each is given as its text, or as its text and its own colour."""

        def cell(i: int, j: int, item: str | tuple[str, str]) -> Shape:
            text, ink = (item, colour) if isinstance(item, str) else item
            across, down = j - (len(rows[0]) - 1) / 2, i - (len(rows) - 1) / 2
            return self.box(x + across * (w + gap), y + down * (h + gap), text, ink, w, h)

        return [[cell(i, j, item) for j, item in enumerate(row)] for i, row in enumerate(rows)]

    def faults(self) -> list[str]:
        """What a reader could not read: text that is too small or overlaps, and things cut off."""
        found = [f"{text!r} is too small" for text, s in self.texts if s.h < SMALL - 1]
        for name, s in [*self.texts, *((f"a shape at {s.x:g}, {s.y:g}", s) for s in self.shapes)]:
            (x0, y0), (x1, y1) = s.at(-1, -1), s.at(1, 1)
            if min(x0, y0) < 0 or x1 > self.width or y1 > self.height:
                found.append(f"{name!r} crosses the edge")
        for i, (one, a) in enumerate(self.texts):
            for other, b in self.texts[:i]:
                if abs(a.x - b.x) < (a.w + b.w) / 2 - 1 and abs(a.y - b.y) < (a.h + b.h) / 2 - 1:
                    found.append(f"{one!r} overlaps {other!r}")
        return found

    def svg(self) -> str:
        """The drawing on its own background, so that it is legible whatever page it is on."""
        style = (
            f"text{{font-family:{FAMILY};white-space:pre}}.n{{fill:none}}"
            f".d{{stroke-dasharray:4 4}}{_styles(PALETTE)}"
            f"@media(prefers-color-scheme:dark){{{_styles(list(DARK.values()))}}}"
        )
        glyphs = "".join(f'<path id="{key}" d="{d}"/>' for d, key in self._glyphs.items())
        size = f'width="{self.width:g}" height="{self.height:g}"'
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {self.width:g} {self.height:g}" '
            f'{size} stroke-linecap="round" stroke-linejoin="round" xml:space="preserve">'
            f"<desc>{escape(self.alt)}</desc>"
            f'<style>{style}</style><defs>{glyphs}</defs><rect class="f{_index(PAPER)}" {size}/>'
            f"{''.join(mark for layer in self._layers for mark in layer)}</svg>"
        )
