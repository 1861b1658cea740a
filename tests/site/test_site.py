"""The built book, as a reader's browser shows it."""

import re
from pathlib import Path
from urllib.parse import unquote, urlparse
from urllib.request import url2pathname

import nbformat
import pytest

import mtclib
from benchmarks.site import ROOT, build, served

CHAPTERS = sorted(ROOT.glob("book/*.ipynb"))
PAGES = [*CHAPTERS, *sorted(ROOT.glob("book/**/*.md")), ROOT / "search", ROOT / "genindex"]
PROSE = """(main) => {
  const copy = main.cloneNode(true);
  copy.querySelectorAll("pre, code, script, style, mjx-container").forEach((e) => e.remove());
  return copy.textContent;
}"""
CUT_OFF = "all => all.filter(e => e.scrollWidth > e.clientWidth + 8).map(e => e.textContent)"


def html(site, source):
    return site / "html" / source.relative_to(ROOT).with_suffix(".html")


def leads_somewhere(link):
    path = Path(url2pathname(link.path))
    anchor = f'id="{unquote(link.fragment)}"'
    return path.exists() and (not link.fragment or anchor in path.read_text("utf-8"))


def test_every_page_is_listed(site):
    built = {path for path in site.glob("html/**/*.html") if "_static" not in path.parts}
    assert built - {html(site, source) for source in PAGES} == {site / "html/index.html"}


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.stem)
def test_page_works_offline(site, browser, source):
    page, requests = browser.new_page(viewport={"width": 375, "height": 800}), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(html(site, source).as_uri())
    page.evaluate("window.MathJax?.startup?.promise")
    article = page.locator("main")

    assert article.locator(".math").count() == article.locator(".math > mjx-container").count()
    assert article.locator("mjx-merror").count() == 0
    assert not re.findall(r".*(?:\$|\\[a-zA-Z(\[]).*", article.evaluate(PROSE))
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert article.locator("img").evaluate_all("all => all.every(i => i.naturalWidth && i.alt)")
    links = set(page.locator("a[href]").evaluate_all("all => all.map(a => a.href)"))
    assert [u for u in links if u.startswith("file:") and not leads_somewhere(urlparse(u))] == []

    sliders = article.locator(".mtc-slider").all()
    assert bool(sliders) == (source in CHAPTERS)
    for slider in sliders:
        before = slider.locator("img:visible").get_attribute("src")
        slider.locator("input").press("End")
        assert slider.locator("img:visible").get_attribute("src") != before
    if source in CHAPTERS or source.stem == "index":
        opening = article.locator("img:visible").first
        first = opening.screenshot()
        assert any(opening.screenshot() != first for _ in range(10)), "the opening does not move"

    # On a phone, an equation or a table may scroll by itself. On a laptop it must fit.
    page.set_viewport_size({"width": 1280, "height": 800})
    page.evaluate("Promise.allSettled(document.getAnimations().map(each => each.finished))")
    assert page.evaluate("document.documentElement.scrollWidth") <= 1280
    assert article.locator("div.math, table").evaluate_all(CUT_OFF) == []
    assert all(url.startswith(("file:", "data:")) for url in requests)
    page.close()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """Built as the Pages workflow does, but with no npm on the PATH and nothing in the cache."""
    folder = tmp_path_factory.mktemp("published")
    github = {"COLAB_BRANCH": "colab", "GITHUB_REPOSITORY": "OWNER/NAME", "GITHUB_SHA": "abc123"}
    return build(folder, **github, PATH=str(folder), MTCLIB_CACHE=str(folder))


def test_the_book_builds_without_the_playgrounds_runtime_and_says_so(published, browser):
    with served(published) as address, browser.new_context() as context:
        page = context.new_page()
        page.goto(f"{address}/html/book/playground.html")
        page.get_by_text("built without the models").wait_for()
        assert page.locator("#playground-recording").is_visible()


def test_only_the_published_site_has_colab_buttons(site, published):
    for chapter in CHAPTERS:
        assert "colab.research" not in html(site, chapter).read_text("utf-8")
        assert f"/github/OWNER/NAME/blob/colab/{chapter.name}" in html(
            published, chapter
        ).read_text("utf-8")
        copy = nbformat.read(published / "colab" / chapter.name, 4)
        assert copy.metadata.accelerator == "GPU"
        assert copy.cells[0].source.endswith('git+https://github.com/OWNER/NAME@abc123"')
        assert len(copy.cells) == len(nbformat.read(chapter, 4).cells) + 1


def test_a_written_mp4_plays(browser, tmp_path, puppets):
    mtclib.write_video(tmp_path / "a.mp4", puppets[0].video[:15], fps=15)
    (tmp_path / "a.html").write_text('<video src="a.mp4" muted autoplay></video>')
    page = browser.new_page()
    page.goto((tmp_path / "a.html").as_uri())
    page.wait_for_function("document.querySelector('video').ended")
    assert page.locator("video").evaluate("v => [v.videoWidth, v.duration]") == [64, 1]
