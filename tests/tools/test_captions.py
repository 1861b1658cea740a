import pytest

from tools.captions import renumber


def test_a_new_figure_moves_the_later_ones_and_their_mentions():
    def cells(new, first, second):
        return [
            f"> **Figure {new}.** Rings.\n\nUnlike Figures {first} and {second}, or the paper's "
            "Figure 3. Its skill is 3.1.",
            f"> **Figure {first}.** Trails, as in figure {new}.",
            f"> **Figure {second}.** Arrows.",
        ]

    assert renumber(cells("3.rings", "3.1", "3.2"), "3") == cells("3.1", "3.2", "3.3")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("See Figure 3.2.", "names Figure 3.2, but no"), ("> **Figure 3.1.** B.", "More than one")],
)
def test_a_mention_must_lead_to_one_figure(text, cause):
    with pytest.raises(ValueError, match=cause):
        renumber(["> **Figure 3.1.** A.", text], "3")
