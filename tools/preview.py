"""Build single pages with the site's theme, photograph them, and list what a reader would miss.

python -m tools.preview book/02-elbo.ipynb... [-o FOLDER] [--view VIEW]... [--figures]
"""

import argparse
import io
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import yaml
from PIL import Image
from playwright.sync_api import Browser, Page

from benchmarks.site import ROOT, offline_browser, served

VIEWS = {
    "wide": (1280, "light"),
    "phone": (375, "dark"),
    "wide_dark": (1280, "dark"),
    "phone_light": (375, "light"),
}
TILE = 1500  # pixels of a page's height in one column of a picture
UNFOLD = "document.querySelectorAll('details:not(.mtc-slider *)').forEach((d) => (d.open = true))"
FRAMES = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
# Hide all but the figures and tables, their captions, and the paragraph after each.
ONLY_FIGURES = """() => {
  const figure = (e) => e?.matches("table, img, .caption-of-figure, :has(table, img)");
  for (const e of document.querySelectorAll("article section > :not(section, h1), .cell_input")) {
    const comment = e.matches("p") && figure(e.previousElementSibling);
    if (!figure(e) && !comment && !e.matches(".scroll-cue")) e.style.display = "none";
  }
}"""
FAULTS = r"""() => {
  const main = document.querySelector("main"), width = document.documentElement.clientWidth;
  const found = [], all = (selector) => [...main.querySelectorAll(selector)];
  const tex = (e) => MathJax.startup.document.getMathItemsWithin(e).map((m) => m.math).join("");
  const say = (what, e) => {
    const text = e.matches(".math, .formula") ? tex(e) : e.alt || e.textContent;
    found.push(`${what}: ${text.replace(/\s+/g, " ").slice(0, 110)}`);
  };
  for (const e of all(".math")) {
    const box = e.querySelector("mjx-math")?.getBoundingClientRect();
    const line = e.closest("p, li, section").getBoundingClientRect();
    if (!box) found.push(`maths that is not typeset: ${e.textContent}`);
    else if (e.querySelector("mjx-merror, mjx-mtext[style*=red]")) say("bad TeX", e);
    else if (box.right > line.right + 2 && !e.closest("table, .formula, div.math")) {
      say("clipped maths", e);
    }
  }
  for (const e of all(".formula, div.math, table")) {
    if (e.scrollWidth <= e.clientWidth + 4) continue;
    if (!e.matches("table")) say("an equation too wide even when shrunk", e);
    else if (width > 1000) say("a table too wide for a laptop", e);
    else if (!e.previousElementSibling?.matches(".scroll-cue")) say("a table with no cue", e);
  }
  for (const e of all(".equation > .number")) {
    if (e.getBoundingClientRect().right > width) say("an equation's number off the screen", e);
  }
  for (const e of all(".cell_output :is(.stream, .text_plain) pre")) {
    if (e.scrollWidth > e.clientWidth + 4) say("a printed line that is cut off", e);
  }
  for (const e of all("img")) if (!e.naturalWidth || !e.alt) say("no picture, or no alt text", e);
  if (document.documentElement.scrollWidth > width) found.push("the page scrolls sideways");
  const prose = main.cloneNode(true);
  prose.querySelectorAll("pre, code, script, style, mjx-container").forEach((e) => e.remove());
  const raw = prose.textContent.match(/.{0,40}(\$|\\[a-zA-Z(\[]).{0,40}/g) ?? [];
  return [...found, ...raw.map((text) => `raw TeX: ${text}`)];
}"""


def outside(address: str) -> bool:
    return not address.startswith(("file:", "data:", "http://127.0.0.1:"))


def visit(browser: Browser, address: str, view: str) -> tuple[Page, list[str]]:
    """Open a page with its solutions unfolded. Returns it, and a list that its errors go to."""
    width, scheme = VIEWS[view]
    page = browser.new_page(viewport={"width": width, "height": 800}, color_scheme=scheme)
    page.set_default_timeout(180_000)
    errors: list[str] = []
    page.on("pageerror", lambda error: errors.append(f"script error: {error.message}"))
    page.on("console", lambda m: errors.append(f"console: {m.text}") if m.type == "error" else None)
    page.on("request", lambda r: errors.append(f"fetches {r.url}") if outside(r.url) else None)
    page.goto(address)
    page.locator("main[data-laid-out]").wait_for(state="attached")
    page.evaluate(UNFOLD)
    page.evaluate(FRAMES)
    return page, errors


def change_view(page: Page, view: str) -> None:
    """Quicker than loading the page again, since its maths is typeset already."""
    width, scheme = VIEWS[view]
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    page.evaluate(FRAMES)
    page.evaluate("Promise.allSettled(document.getAnimations().map((each) => each.finished))")
    page.evaluate(FRAMES)


def build_alone(pages: dict[str, str], folder: Path) -> list[Path]:
    """Build only these texts, without the playground. Returns their paths in the folder."""
    names = list(map(Path, pages))
    shutil.copytree(ROOT / "book/_static", folder / "book/_static")
    shutil.copytree(ROOT / "mtclib/book/diagrams", folder / "mtclib/book/diagrams")
    shutil.copy(ROOT / "CHANGELOG.md", folder)  # a page includes it
    for name, text in pages.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
    config = yaml.safe_load((ROOT / "_config.yml").read_text("utf-8"))
    local = config["sphinx"]["local_extensions"]
    config["sphinx"]["local_extensions"] = {
        name: str(ROOT / path) for name, path in local.items() if name != "playground"
    }
    config["sphinx"]["config"]["suppress_warnings"] = ["myst.xref_missing", "download"]
    first, *rest = (name.with_suffix("").as_posix() for name in names)
    contents = {"root": first} | ({"entries": [{"file": name} for name in rest]} if rest else {})
    (folder / "_config.yml").write_text(yaml.safe_dump(config), "utf-8")
    (folder / "_toc.yml").write_text(yaml.safe_dump(contents), "utf-8")
    command = [Path(sys.executable).with_name("jupyter-book"), "build", folder, "-q"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return ["_build/html" / name.with_suffix(".html") for name in names]


def photograph(page: Page, stem: Path) -> int:
    """Save the article in columns, a few to a picture. Returns the number of pictures."""
    page.add_style_tag(content=".bd-header-article, #pst-back-to-top { visibility: hidden }")
    whole = Image.open(io.BytesIO(page.locator("article").first.screenshot()))
    across = max(1, 1700 // whole.width)
    tops = range(0, whole.height, TILE * across)
    for number, top in enumerate(tops, 1):
        sheet = Image.new("RGB", (across * (whole.width + 10), TILE), "grey")
        for i in range(across):
            sheet.paste(whole, (i * (whole.width + 10), -top - i * TILE))
        sheet.save(f"{stem}-{number}.png", compress_level=1)
    return len(tops)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pages", nargs="+", type=Path)
    parser.add_argument("-o", "--output", type=Path, default=ROOT / "_build/preview")
    parser.add_argument("--view", choices=VIEWS, action="append", help="default: wide and phone")
    parser.add_argument("--figures", action="store_true", help="only figures, and their comments")
    parser.add_argument("--no-pictures", action="store_true", help="only list the faults")
    args = parser.parse_args()
    for source in args.pages:
        if not source.is_file() or ROOT / "book" not in source.resolve().parents:
            parser.error(f"{source} is not a file under book/.")
    args.output.mkdir(parents=True, exist_ok=True)
    pages = {str(p.resolve().relative_to(ROOT)): p.read_text("utf-8") for p in args.pages}
    count = 0
    with TemporaryDirectory() as folder, served(Path(folder)) as site, offline_browser() as browser:
        for html in build_alone(pages, Path(folder)):
            page, faults = visit(browser, f"{site}/{html.as_posix()}", "wide")
            if args.figures:
                page.evaluate(ONLY_FIGURES)
            for view in args.view or ("wide", "phone"):
                change_view(page, view)
                faults += [f"{view}: {fault}" for fault in page.evaluate(FAULTS)]
                if not args.no_pictures:
                    for old in args.output.glob(f"{html.stem}-{view}-*.png"):
                        old.unlink()
                    stem = args.output / f"{html.stem}-{view}"
                    print(f"{stem}-N.png, for N from 1 to {photograph(page, stem)}")
            print("\n".join(f"{html.stem}: {fault}" for fault in faults or ["no faults"]))
            count += len(faults)
            page.close()
    sys.exit(bool(count))


if __name__ == "__main__":
    main()
