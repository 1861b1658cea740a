"""Outputs that work in JupyterLab, in Colab and on the built site, with no network."""

import base64
import inspect
import io
import re
import textwrap
from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import matplotlib.pyplot as plt
from matplotlib.figure import Figure
from PIL import Image
from torch import Tensor

from mtclib.video.sheets import grid
from mtclib.video.write import to_pixels

Picture = Tensor | Figure | Path  # a video (T, 3, H, W), a plot, or a diagram's SVG file

DIAGRAMS = Path(__file__).parents[1] / "diagrams"
PAGE_WIDTH, SWAP_WIDTH = 720, 160  # on a laptop's screen, of the text and of one video of a swap
SLIDER_STYLE = (
    ".mtc-slider>p,.mtc-slider details:not([open]){display:none}"
    ".mtc-slider summary{display:block;pointer-events:none}"
)
UNTRUSTED = "This slider works once you run its cell or trust the notebook. Or click a value below."


def _display(bundle: dict[str, Any]) -> None:
    from IPython.display import display  # `mtclib reproduce` runs without IPython

    display(bundle, raw=True)


def _encode(picture: Picture, fps: float, zoom: float, still: bool = False) -> tuple[str, str, int]:
    """The picture's media type, its bytes in base64, and the width at which to show it."""
    file, kind = io.BytesIO(), "png"
    if isinstance(picture, Path):
        file.write(svg := picture.read_bytes())
        kind, width = "svg+xml", round(1.2 * float(ElementTree.fromstring(svg).attrib["width"]))
    elif isinstance(picture, Figure):
        drawn = io.BytesIO()
        picture.savefig(drawn, format="png", dpi=130)
        plt.close(picture)
        Image.open(drawn).convert("RGB").quantize(128).save(file, "png", optimize=True)
        width = round(100 * picture.get_figwidth())
    else:
        first, *rest = map(Image.fromarray, to_pixels(picture))
        width = round(zoom * first.width)
        if still:
            first.quantize(64).save(file, "png")
        else:
            kind, duration = "webp", round(1000 / fps)
            # Enlarging shows up the encoder's errors. Key frames (kmax) cost bytes, and only help
            # a player to seek.
            lossy = {"quality": 70 if zoom < 2.5 else 80, "kmax": 0}
            options = lossy if rest else {"lossless": True}
            first.save(file, kind, save_all=True, append_images=rest, duration=duration, **options)
    return f"image/{kind}", base64.b64encode(file.getvalue()).decode(), width


def _html(
    picture: Picture, alt: str, columns: Sequence[str], rows: Sequence[str], fps: float, zoom: float
) -> str:
    """The picture, with a heading over each column and beside each row."""
    kind, data, width = _encode(picture, fps, zoom)

    def headings(names: Sequence[str], direction: str) -> str:
        style = "flex:1;min-width:0;display:flex;align-items:center;justify-content:center"
        cells = "".join(f'<span style="{style}">{escape(name)}</span>' for name in names)
        return f'<div style="display:flex;flex-direction:{direction}">{cells}</div>'

    image = f'<img src="data:{kind};base64,{data}" alt="{escape(alt)}" style="width:100%">'
    return (
        f'<div style="display:grid;grid-template-columns:{4.6 * bool(rows)}em minmax(0,{width}px);'
        'font-size:0.8rem;line-height:1.2;text-align:center">'
        f"<span></span>{headings(columns, 'row')}{headings(rows, 'column')}{image}</div>"
    )


def _bundle(picture: Picture, alt: str, html: str) -> dict[str, Any]:
    bundle = {"text/html": html, "text/plain": alt}
    if isinstance(picture, Tensor) and len(picture) > 1:  # for viewers that drop HTML
        bundle["image/png"] = _encode(picture, 1, 1, still=True)[1]
    return bundle


def show(
    picture: Picture,
    alt: str,
    columns: Sequence[str] = (),
    rows: Sequence[str] = (),
    fps: float = 15,
    zoom: float = 2,
) -> None:
    """Show a looping video ``(T, 3, H, W)`` or a plot. ``alt`` describes it in words.

    ``columns`` and ``rows`` are headings for a grid of videos. The browser enlarges a video
    ``zoom`` times, as far as the screen allows, which costs no bytes.
    """
    _display(_bundle(picture, alt, _html(picture, alt, columns, rows, fps, zoom)))


def show_swaps(
    sources: Sequence[Tensor] | Tensor,
    drivers: Sequence[Tensor] | Tensor,
    swaps: Mapping[str, Sequence[Tensor] | Tensor],
    alt: str,
    fps: float = 15,
    labels: tuple[str, str] = ("source", "driver"),
    across: bool = False,
) -> None:
    """Show swaps large. Each row holds a source's first frame, its driver, and their swaps.

    Args:
        sources: One video ``(T, 3, H, W)`` for each row. All videos have one height and width.
        drivers: One video for each row.
        swaps: For each further column, its heading and one video for each row.
        alt: The picture in words.
        fps: Frames a second.
        labels: The headings of the sources and the drivers.
        across: Exchange the rows and the columns, which suits many models and few pairs.
    """
    headings = [*labels, *swaps]
    groups = [[video[:1] for video in sources], drivers, *swaps.values()]
    counts = {heading: len(group) for heading, group in zip(headings, groups, strict=True)}
    if len(set(counts.values())) > 1:
        raise ValueError(f"Each swap needs one source and one driver, but the counts are {counts}.")
    videos = [[video.detach().cpu() for video in group] for group in groups]
    sheet = grid(videos if across else list(zip(*videos, strict=True)))
    zoom = min(SWAP_WIDTH / videos[0][0].shape[-1], PAGE_WIDTH / sheet.shape[-1])
    show(sheet, alt, () if across else headings, headings if across else (), fps, zoom)


def slider(
    name: str,
    pictures: Mapping[Any, Picture],
    alt: str,
    columns: Sequence[str] = (),
    rows: Sequence[str] = (),
    fps: float = 15,
    zoom: float = 2,
) -> None:
    """Show one of several pictures, chosen by a slider that is labelled ``name = key``.

    It is plain HTML, so it needs no kernel and survives saving. In an untrusted notebook, Jupyter
    disables the slider and drops ``SLIDER_STYLE``, which leaves a hint and a list that unfolds.
    """
    panels = ""
    for key, picture in pictures.items():
        label = f"{name} = {key}"
        html = _html(picture, f"{alt} ({label})", columns, rows, fps, zoom)
        start = "<details>" if panels else "<details open>"
        panels += f'{start}<summary tabindex="-1">{escape(label)}</summary>{html}</details>'
    switch = "[...this.nextElementSibling.children].forEach((p,i)=>{p.open=i==this.value})"
    html = (
        f'<div class="mtc-slider"><style>{SLIDER_STYLE}</style><p>{UNTRUSTED}</p>'
        f'<input type="range" min="0" max="{len(pictures) - 1}" value="0" autocomplete="off" '
        f'aria-label="{escape(name)}" oninput="{escape(switch)}" style="width:min(100%,20em)" '
        'data-lm-suppress-shortcuts="true">'  # or JupyterLab takes the arrow keys
        f"<div>{panels}</div></div>"
    )
    _display(_bundle(next(iter(pictures.values())), alt, html))


def diagram_file(name: str, value: Any = "") -> Path:
    """Where a diagram is kept, or the part of it that a slider shows at ``value``."""
    words = re.findall(r"\w+", f"{name} {value}")
    return DIAGRAMS / f"{'-'.join(words)}.svg"


def diagram(name: str, label: str = "", values: Sequence[Any] = ()) -> None:
    """Show one of the book's diagrams. One that is drawn for several ``values`` gets a slider."""
    files = {value: diagram_file(name, value) for value in values or [""]}
    for file in files.values():
        if not file.is_file():
            choices = ", ".join(sorted(path.stem for path in DIAGRAMS.glob("*.svg")))
            raise ValueError(f"There is no diagram {file.stem!r}. Choose from {choices}.")
    first = next(iter(files.values()))
    alt = ElementTree.parse(first).findtext("{*}desc", "")
    if values:
        slider(label, files, alt)
    else:
        show(first, alt)


def _plain(text: str) -> str:
    """Markdown for a table's cell that shows ``text`` as it is, but for `code` and $maths$."""

    def escaped(found: re.Match[str]) -> str:
        if found["code"]:
            return found[0].replace("|", r"\|")
        if found["maths"]:
            return found[0].replace(r"\|", r"\Vert ").replace("|", r"\vert ").replace("<", r"\lt ")
        return "".join(f"&#{ord(character)};" for character in found[0])

    special = r"(?P<code>`[^`]+`)|(?P<maths>\$[^$\s](?:[^$]*[^$\s])?\$)|[<&|*[{\\`$~]|\b_+|_+\b"
    return re.sub(special, escaped, " ".join(text.splitlines()))


def table(rows: Mapping[str, Mapping[str, Any]], digits: int = 2) -> None:
    """Show named rows of named values. Text may hold `code` and $maths$, and no other markup."""
    columns = list({column: None for row in rows.values() for column in row})

    def cell(value: Any) -> str:
        text = f"{value:.{digits}f}" if isinstance(value, float) else str(value)
        return text.replace(" ± ", "\N{NO-BREAK SPACE}±\N{NO-BREAK SPACE}")

    lines = [["", *columns], ["---"] + ["---:"] * len(columns)]
    lines += [[name, *(cell(row.get(c, "–")) for c in columns)] for name, row in rows.items()]
    text = "\n".join(f"| {' | '.join(_plain(str(item)) for item in line)} |" for line in lines)
    _display({"text/markdown": text, "text/plain": text})


def source(*definitions: Any) -> None:
    """Show library code from its source, so that a chapter never holds a second copy."""
    code = "\n".join(textwrap.dedent(inspect.getsource(d)) for d in definitions)
    _display({"text/markdown": f"````python\n{code}````", "text/plain": code})
