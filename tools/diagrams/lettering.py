"""Lines of SVG text. Words are set in Helvetica, and ``$maths$`` is drawn as outlines."""

import re
from functools import cache
from html import escape
from pathlib import Path

import matplotlib
from matplotlib.font_manager import FontProperties
from matplotlib.path import Path as Outline
from matplotlib.textpath import text_to_path

FAMILY = "Helvetica,Arial,'Liberation Sans',sans-serif"  # the three have the same widths
MATHS = FontProperties(size=100, math_fontfamily="cm")
LARGER = 1.12  # maths looks smaller than words of the same size
COMMANDS = {1: "M", 2: "L", 3: "Q", 4: "C", 79: "Z"}  # matplotlib's path codes


@cache
def _widths(bold: bool) -> dict[str, float]:
    """Of each ASCII character, in ems."""
    name = f"fonts/pdfcorefonts/Helvetica{'-Bold' * bold}.afm"
    metrics = (Path(matplotlib.get_data_path()) / name).read_text("latin-1")
    found = re.findall(r"^C (\d+) ; WX (\d+)", metrics, re.M)
    return {chr(int(code)): int(width) / 1000 for code, width in found if int(code) < 128}


def _outline(vertices: object, codes: object) -> str:
    segments = Outline(vertices, codes).iter_segments(simplify=False)  # type: ignore[arg-type]
    return "".join(
        COMMANDS[int(code)] + " ".join(f"{v:z.0f}" for v in points if code != 79)
        for points, code in segments
    )


def letter(line: str, size: float, bold: bool, glyphs: dict[str, str]) -> tuple[str, float]:
    """SVG for one line that starts at the origin, and its width.

    ``glyphs`` gathers an id for each outline, so that a drawing stores each only once.
    """
    if line.count("$") % 2:
        raise ValueError(f"{line!r} has a $ without its partner.")
    svg, x = "", 0.0
    for i, part in enumerate(line.split("$")):
        if i % 2:
            scale, marks = LARGER * size / 100, ""
            placed, outlines, bars = text_to_path.get_glyphs_mathtext(MATHS, f"${part}$")
            for name, left, up, ratio in placed:
                key = glyphs.setdefault(_outline(*outlines[name]), f"g{len(glyphs)}")
                where = f"translate({left:.0f} {up:.0f})scale({ratio:.2g})"
                marks += f'<use href="#{key}" transform="{where}"/>'
            marks += "".join(f'<path d="{_outline(*bar)}"/>' for bar in bars)
            svg += f'<g transform="translate({x:.1f})scale({scale:.3f} {-scale:.3f})">{marks}</g>'
            x += scale * text_to_path.get_text_width_height_descent(f"${part}$", MATHS, True)[0]
        elif part:
            style = f'font-size="{size:g}"' + ' font-weight="bold"' * bold
            width = size * sum(_widths(bold).get(character, 0.6) for character in part)
            # A machine with none of FAMILY's fonts may use a wider one, which would leave its box.
            fit = f'textLength="{width:.1f}" lengthAdjust="spacingAndGlyphs"'
            svg += f'<text x="{x:.1f}" {style} {fit}>{escape(part)}</text>'
            x += width
    return svg, x
