"""Draw the diagrams into the SVG files that the package ships, and list their faults.

python -m tools.diagrams [NAME...] [--sheet SHEET.png]
"""

import argparse
import base64
import sys

from benchmarks.site import offline_browser
from mtclib.book.figures.display import DIAGRAMS, diagram_file
from tools.diagrams import Canvas, draw, names


def photograph(canvases: dict[str, Canvas], sheet: str) -> None:
    """Each diagram twice: wide on a light page, and phone-sized on a dark one."""
    html = '<body style="margin:0;width:fit-content;font:13px sans-serif">'
    for name, canvas in canvases.items():
        source = f"data:image/svg+xml;base64,{base64.b64encode(canvas.svg().encode()).decode()}"
        html += (
            f'<div>{name}</div><div style="display:flex;align-items:start;border:1px solid #ccc">'
            f'<img src="{source}" width="{1.2 * canvas.width}">'
            f'<img src="{source}" width="340" style="color-scheme:dark"></div>'
        )
    with offline_browser() as browser:
        page = browser.new_page()
        page.set_content(html)
        page.locator("body").screenshot(path=sheet)


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("names", nargs="*", help="default: all")
parser.add_argument("--sheet", help="also photograph them into this picture, to look at")
args = parser.parse_args()

canvases = {name: draw(name) for name in args.names or names()}
for name, canvas in canvases.items():
    diagram_file(name).write_bytes(canvas.svg().encode())
for stale in set(DIAGRAMS.glob("*.svg")) - set(map(diagram_file, names())):
    stale.unlink()
if args.sheet:
    photograph(canvases, args.sheet)
faults = [f"{name}: {fault}" for name, canvas in canvases.items() for fault in canvas.faults()]
sys.exit("\n".join(faults) or None)
