"""A diagram's words, in a browser that has none of the fonts for which they were measured."""

import pytest

from tools.diagrams import Canvas


@pytest.mark.parametrize("family", ["sans-serif", "monospace"])
def test_words_keep_their_width_in_another_font(browser, family):
    canvas = Canvas(300, 60, "")
    planned = canvas.text(150, 30, "a little content encoder")
    page = browser.new_page()
    page.set_content(f"{canvas.svg()}<style>svg text {{ font-family: {family} }}</style>")
    drawn = page.locator("text").evaluate("text => text.getBBox().width")
    assert drawn == pytest.approx(planned.w, abs=2)
    page.close()
