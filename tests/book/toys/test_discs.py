"""What chapters 2 to 4 assume of the discs."""

import torch

from mtclib.book.toys import discs


def test_brightness_shows_the_path_and_hides_the_colour():
    source, driver, truth = discs.swaps(50)
    assert torch.allclose(truth.amax(2), driver.amax(2))
    assert not torch.allclose(truth.amax(2), source.amax(2), atol=0.5)


def test_the_true_swap_has_the_sources_colour():
    source, _, truth = (clips.amax((1, 3, 4)) for clips in discs.swaps(50))
    assert torch.allclose(truth, source, atol=0.01)


def test_the_truth_scores_one_and_a_copy_at_most_minus_one():
    pairs = discs.swaps(50)
    source, driver, truth = (discs.skill(output, *pairs) for output in pairs)
    assert truth == 1 and max(source, driver) == -1


def test_the_ring_follows_the_truth_and_the_trail_the_disc():
    red, angles = torch.tensor([[1.0, 0, 0]]), torch.tensor([[0, torch.pi / 2]])  # right, then down
    clip, left = discs.draw(red, angles), discs.draw(red, torch.full((1, 2), torch.pi))
    white = discs.marked(clip, left, zoom=10)[0, :, 1] > 0.9  # the frame's middle is at 60, 60
    assert white[:, 60, 30 - 26].all() and not white[:, 60, 30].any()
    assert white[:, 60, 90].all() and white[:, 90, 60].tolist() == [False, True]
