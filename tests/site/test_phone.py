"""Maths, tables and cells on a narrow screen, on pages made to be awkward."""

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook, new_output

from tools.phone import RELATIONS, SIGNS, flowing, pieces
from tools.preview import FAULTS, build_alone, visit

SUM = " + ".join(rf"\log p(x_{k} \mid z, w_{k})" for k in range(6))
PAGE = rf"""# Awkward

A long sum, ${SUM}$, in a sentence.

{" ".join(f"{'word ' * k}($x_{k}$)," for k in range(10))}

$$
\mathcal L = {SUM} \tag{{S6}}
$$

| name | {" | ".join(["a column"] * 7)} |
|{"---|" * 8}
| first | {" | ".join(["12345678"] * 7)} |
"""


@pytest.mark.parametrize(
    "tex",
    [
        r"\left[ a + b \right]",
        r"f(a + b)",
        r"\begin{aligned} a &= b \\ &= c \end{aligned}",
        r"-a^+ \text{ - } x_{i=1}",
        r"a = b \\ c = d",
        r"a \not= b",
    ],
)
def test_a_formula_is_not_cut_where_that_would_change_it(tex):
    assert pieces(tex, RELATIONS | SIGNS) == [tex]


@pytest.mark.parametrize("displayed", [False, True])
def test_the_pieces_make_up_the_formula(displayed):
    parts = [node.astext() for node in flowing(f"a = -{SUM}", displayed)]
    assert len(parts) == 7
    assert "".join(parts).replace("{}", "").replace(r"\displaystyle ", "") == f"a = -{SUM}"


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """The addresses of ``PAGE`` and of a small notebook, built together."""
    printed = new_output("stream", name="stdout", text="A long line. " * 20)
    cells = [
        new_markdown_cell("# Cells"),
        new_code_cell("plot()", outputs=[printed], metadata={"tags": ["hide-input"]}),
        new_markdown_cell("> **Figure 3.1.** Look at $z$.\n\nSee Figure 3.1."),
        new_code_cell("assert True", metadata={"tags": ["hide-cell"]}),
    ]
    notebook = new_notebook(cells=cells, metadata={"language_info": {"name": "python"}})
    texts = {"book/awkward.md": PAGE, "book/cells.ipynb": nbformat.writes(notebook)}
    folder = tmp_path_factory.mktemp("pages")
    return {html.stem: (folder / html).as_uri() for html in build_alone(texts, folder)}


def test_an_awkward_page_is_readable_on_a_phone(browser, pages):
    page, errors = visit(browser, pages["awkward"], "phone")
    assert page.evaluate(FAULTS) == [] and errors == []
    assert page.locator(".number").inner_text() == "(S6)"
    tied = page.locator(".unbroken").evaluate_all("all => all.map(e => e.lastChild.data)")
    assert tied[5:] == [",", *["),"] * 10]

    first = page.get_by_role("cell", name="first")
    before = first.bounding_box()["x"]
    assert page.locator("article table").evaluate("t => (t.scrollLeft = 150, t.scrollLeft)") == 150
    assert first.bounding_box()["x"] == pytest.approx(before, abs=1)
    assert page.locator(".scroll-cue").count() == 1

    page.add_style_tag(content="article .formula { flex-wrap: nowrap } .clause { flex: none }")
    assert "too wide" in page.evaluate(FAULTS)[0]
    page.close()


def test_a_notebook_shows_its_captions_folds_and_printed_lines(browser, pages):
    page, errors = visit(browser, pages["cells"], "phone")
    assert page.evaluate(FAULTS) == [] and errors == []
    labels = page.locator("details.hide summary .collapsed").all_text_contents()
    assert labels == ["Show the code", "Check the solution in code"]
    assert page.locator(".caption-of-figure").inner_text().startswith("Figure 3.1. Look at")
    target = page.get_by_role("link", name="Figure 3.1").get_attribute("href")
    assert "plot()" in page.locator(target).text_content()
    page.close()
