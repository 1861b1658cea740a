"""The built book, as a reader's browser shows it."""

import io
import re
from dataclasses import fields
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import nbformat
import pytest
from PIL import Image, ImageColor

import mtclib
from benchmarks.site import ROOT, served
from mtclib.models import MODELS
from tools.diagrams.canvas import DARK, PAPER
from tools.lookup import COMMANDS, TOPICS, glossary
from tools.preview import FAULTS, change_view, visit

NOTEBOOKS = sorted([*ROOT.glob("book/*.ipynb"), *ROOT.glob("book/assignments/*.ipynb")])
CHAPTERS = [path for path in ROOT.glob("book/[0-9]*.ipynb") if not path.name.startswith("18")]
ASSIGNMENTS = [path for path in NOTEBOOKS if path.parent.name == "assignments"]
PAGES = [*NOTEBOOKS, *sorted(ROOT.glob("book/**/*.md")), ROOT / "search", ROOT / "genindex"]
RELEASED = """index search genindex book/index book/playground book/01-content-and-motion
book/02-elbo book/03-chunks book/04-blind-reenactment book/05-training book/06-flows book/07-shuffle
book/08-propositions book/09-training-the-flow book/10-measuring book/11-baselines
book/12-mtcvae-experiments book/13-flow-experiments book/14-your-own-videos book/15-speed-and-scale
book/16-beyond-the-papers book/reference/api book/reference/bibliography book/reference/command-line
book/reference/data book/reference/departures book/reference/notation book/reference/saved-models"""


def html(site, source):
    return site / "html" / source.relative_to(ROOT).with_suffix(".html")


def leads_somewhere(link):
    path = Path(url2pathname(link.path))
    anchor = f'id="{unquote(link.fragment)}"'
    return path.exists() and (not link.fragment or anchor in path.read_text("utf-8"))


def test_every_page_is_listed(site):
    built = {p for p in site.glob("html/**/*.html") if not {"_static", "_modules"} & {*p.parts}}
    assert built - {html(site, source) for source in PAGES} == {site / "html/index.html"}


def test_the_releases_pages_keep_their_addresses(site):
    assert [page for page in RELEASED.split() if not (site / f"html/{page}.html").exists()] == []


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.stem)
def test_page_works_offline_on_a_laptop_and_a_phone(site, browser, source):
    page, errors = visit(browser, html(site, source).as_uri(), "wide")
    article = page.locator("main")
    assert page.evaluate(FAULTS) == []
    links = set(page.locator("a[href]").evaluate_all("all => all.map(a => a.href)"))
    assert [u for u in links if u.startswith("file:") and not leads_somewhere(urlparse(u))] == []

    change_view(page, "phone")
    assert page.evaluate(FAULTS) == []
    for slider in article.locator(".mtc-slider").all():
        before = slider.locator("img:visible").get_attribute("src")
        slider.locator("input").press("End")
        assert slider.locator("img:visible").get_attribute("src") != before
        assert not slider.get_by_text("trust the notebook").is_visible()
    if source in CHAPTERS or source == ROOT / "book/index.md":
        opening = article.locator("img:visible:not([src^='data:image/svg'])").first
        first = opening.screenshot()
        assert any(opening.screenshot() != first for _ in range(10)), "the opening does not move"
    assert errors == []
    page.close()


def test_a_diagram_follows_the_sites_theme_and_not_the_systems(site, browser):
    page, _ = visit(browser, html(site, ROOT / "book/index.md").as_uri(), "wide")
    for theme, paper in (("light", PAPER), ("dark", DARK[PAPER])):
        page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        picture = Image.open(io.BytesIO(page.locator("img[src$='.svg']").screenshot()))
        assert picture.convert("RGB").getpixel((8, 8)) == ImageColor.getrgb(paper)
    page.close()


def test_the_dark_theme_dims_plots_and_never_a_models_output(site, browser):
    page, _ = visit(browser, html(site, ROOT / "book/02-elbo.ipynb").as_uri(), "wide_dark")
    dimmed = "all => all.map(img => getComputedStyle(img).filter !== 'none')"
    for kind, expected in (("png", True), ("webp", False)):
        assert {*page.locator(f"img[src^='data:image/{kind}']").evaluate_all(dimmed)} == {expected}
    page.close()


def test_a_plot_enlarges_on_a_phone_and_a_diagram_needs_no_code(site, browser):
    page, _ = visit(browser, html(site, ROOT / "book/06-flows.ipynb").as_uri(), "phone")
    plot = page.locator("img[src^='data:image/png']:visible").first
    small = plot.bounding_box()["width"]
    plot.click()
    assert plot.bounding_box()["width"] > 1.5 * small
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert 'diagram("' not in page.locator("article").first.inner_text()
    page.close()


def test_search_puts_the_page_that_explains_a_name_first(site, browser):
    expected = {name: term.page for term in glossary() for name in term.names}
    expected |= {name: page for page, _, names in TOPICS for name in names}
    for command in ("train", "reenact", "encode", "evaluate", "reproduce"):
        expected |= dict.fromkeys([command, f"mtclib {command}"], COMMANDS)
    expected |= {"--preset": COMMANDS, "mtclib.load": "book/reference/api"}
    with served(site) as address, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}/html/search.html?q=license")
        first = page.locator("ul.search a").first.get_attribute("href")
        assert first == "book/reference/data.html#licences"
        best = "all => all.map(q => Search._performSearch(...Search._parseQuery(q)).at(-1)?.[0])"
        assert dict(zip(expected, page.evaluate(best, list(expected)), strict=True)) == expected


def test_search_leads_to_the_row_of_every_setting_and_quotes_no_tex(site, browser):
    names = sorted({field.name for name in MODELS for field in fields(MODELS[name].Settings)})
    with served(site) as address, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}/html/search.html?q=posterior")
        page.get_by_text("Search finished").wait_for()
        page.wait_for_load_state("networkidle")
        quoted = page.locator("ul.search .context").all_inner_texts()
        assert quoted and [text for text in quoted if re.search(r"\\[a-zA-Z(\[]|\$", text)] == []

        hits = "all => all.map(q => Search._performSearch(...Search._parseQuery(q)).slice(-12))"
        found = page.evaluate(hits, names)
        page.goto(f"{address}/html/{COMMANDS}.html")
        rows = "all => Object.fromEntries(all.map(row => [`#${row.id}`, row.cells[0].innerText]))"
        rows = page.locator("tr[id]").evaluate_all(rows)
    landed = ([rows.get(hit[2], "") for hit in best if hit[0] == COMMANDS] for best in found)
    assert [name for name, at in zip(names, landed, strict=True) if name not in str(at)] == []


def test_the_students_copies_download_and_no_solution_is_published(site, browser):
    with served(site) as address, browser.new_context() as context:
        page = context.new_page()
        for copy in ASSIGNMENTS:
            page.goto(f"{address}/html/book/assignments/{copy.stem}.html")
            with page.expect_download() as download:
                page.get_by_text("Download this notebook").click()
            assert download.value.suggested_filename == copy.name
            assert download.value.path().read_bytes() == copy.read_bytes()
    for path in [*site.glob("html/**/*.ipynb"), *site.glob("html/**/*.html")]:
        assert "BEGIN SOLUTION" not in path.read_text("utf-8"), path


def test_the_book_builds_without_the_playgrounds_runtime_and_says_so(published, browser):
    with served(published) as address, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}/html/book/playground.html")
        page.get_by_text("built without the models").wait_for()
        assert page.locator("#playground-recording").is_visible()


@pytest.mark.parametrize("source", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_published_site_has_a_colab_copy_whose_links_work(site, published, source):
    name = source.relative_to(ROOT / "book").as_posix()
    colab = "https://colab.research.google.com/github/OWNER/NAME/blob/colab/"
    assert "colab.research" not in html(site, source).read_text("utf-8")
    assert colab + name in html(published, source).read_text("utf-8")
    copy = nbformat.read(published / "colab" / name, 4)
    assert ("accelerator" in copy.metadata) == (source.name[:2] in ("05", "09", "14"))
    assert copy.cells[0].source.endswith('git+https://github.com/OWNER/NAME@abc123"')
    assert len(copy.cells) == len(nbformat.read(source, 4).cells) + 1

    homes = {colab: "colab", "https://owner.github.io/NAME/": "html"}
    text = "\n".join(cell.source for cell in copy.cells if cell.cell_type == "markdown")
    for link in re.findall(r"\]\(([^)\s]+\.(?:md|ipynb|html)[^)\s]*)\)", text):
        assert link.startswith("https://")
        for home, folder in homes.items():
            if link.startswith(home):
                local = link.replace(home, f"{(published / folder).as_uri()}/")
                assert leads_somewhere(urlparse(local)), link


def test_a_written_mp4_plays(browser, tmp_path, puppets):
    mtclib.write_video(tmp_path / "a.mp4", puppets[0].video[:15], fps=15)
    (tmp_path / "a.html").write_text('<video src="a.mp4" muted autoplay></video>')
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    assert page.locator("video").evaluate("v => [v.videoWidth, v.duration]") == [64, 1]
