import base64
import io
import re

import numpy as np
import pytest
import torch
from markdown_it import MarkdownIt
from PIL import Image

from mtclib.book.figures import display
from mtclib.book.figures.plots import flow_arrows, panels


@pytest.fixture
def shown(monkeypatch):
    bundles = []
    monkeypatch.setattr(display, "_display", bundles.append)
    return bundles


@pytest.mark.parametrize(
    "text", ["a|b.mp4", "<img src=x>", "![a](b)", "__init__", "a*b*c", "R&amp;D", r"C:\.x", "5$"]
)
def test_a_table_shows_a_users_text_as_it_is(shown, text):
    display.table({text: {text: text}})
    tokens = MarkdownIt().enable("table").parse(shown[0]["text/markdown"])
    cells = [[(c.type, c.content) for c in t.children] for t in tokens if t.type == "inline"]
    assert cells == [[], *[[("text", text)]] * 3]


def test_a_table_keeps_code_and_maths_in_their_cells(shown):
    display.table({"`a_b|c`": {r"$p(x|z) < 1$": "two\nlines"}})
    assert shown[0]["text/markdown"].splitlines() == [
        r"|  | $p(x\vert z) \lt  1$ |",
        "| --- | ---: |",
        r"| `a_b\|c` | two lines |",
    ]


def test_a_slider_needs_no_kernel(shown):
    display.slider("k", {k: torch.rand(1, 3, 8, 8) for k in (1, 2, 3)}, "Noise.")
    assert set(shown[0]) == {"text/html", "text/plain"}
    assert shown[0]["text/html"].count("<img") == 3


@pytest.mark.parametrize("count", [1, 2, 3, 4, 5])
def test_a_phone_can_read_the_labels_of_any_number_of_panels(shown, count):
    figure, _ = panels(count)
    display.show(figure, "Empty axes.")
    pixels_a_point = 343 / (72 * figure.get_figwidth())  # across a screen of 375
    assert len(figure.axes) == count
    for ax in figure.axes:
        assert ax.xaxis.label.get_size() * pixels_a_point > 8
        assert ax.get_position().width * figure.get_figwidth() > 1.3


def test_a_diagram_is_shown_with_its_description_and_a_slider_if_it_has_values(shown):
    display.diagram("swap-overview")
    display.diagram("coupling-layer", "direction", ["forwards", "backwards"])
    assert [bundle["text/html"].count("data:image/svg") for bundle in shown] == [1, 2]
    assert shown[1]["text/plain"].startswith("A coupling layer.")
    with pytest.raises(ValueError, match=r"no diagram 'swap'.*swap-overview"):
        display.diagram("swap")


@pytest.mark.parametrize("across", [False, True])
def test_each_swap_stands_beside_its_own_source_and_driver(shown, across):
    greys = np.array([[0, 51, 102], [153, 204, 255]])  # a row for each pair
    videos = (torch.tensor(greys.T) / 255)[..., None, None, None, None].expand(3, 2, 1, 3, 8, 8)
    display.show_swaps(videos[0], videos[1], {"ours": videos[2]}, "Greys.", across=across)
    html = shown[0]["text/html"]
    picture = np.array(Image.open(io.BytesIO(base64.b64decode(re.search('64,(.*?)"', html)[1]))))
    assert picture[4::10, 4::10, 0].tolist() == (greys.T if across else greys).tolist()
    assert re.findall(r">(\w+)</span>", html) == ["source", "driver", "ours"]
    with pytest.raises(ValueError, match="'driver': 2, 'ours': 1"):
        display.show_swaps(videos[0], videos[1], {"ours": videos[2, :1]}, "Greys.")


def test_an_arrow_of_optical_flow_starts_at_its_pixel_and_points_where_that_goes(shown):
    flow = torch.zeros(2, 8, 12)
    flow[:, 2, 10] = torch.tensor([-1.0, 3.0])  # left and down
    figure, ax = panels()
    flow_arrows(ax, torch.rand(3, 16, 24), flow, every=4, stretch=2)
    (drawn,) = ax.collections
    moving = np.stack([drawn.X, drawn.Y, drawn.U, drawn.V], 1)[drawn.U != 0]
    assert moving.tolist() == [[10.5, 2.5, -2, 6]] and ax.yaxis_inverted()
    display.show(figure, "One arrow.")
