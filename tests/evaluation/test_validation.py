"""The number that picks a run's best step."""

from types import SimpleNamespace

import pytest
import torch
from scipy.stats import spearmanr

import mtclib
from mtclib.evaluation.validation import validator

PUPPETS = mtclib.dataset("puppets", "val", frames=8)
CHEATS = {
    "copy the source": lambda source, driver: source,
    "copy the driver": lambda source, driver: driver,
    "hold the source still": lambda source, driver: source[:, :1].expand_as(driver),
    "reverse the source": lambda source, driver: source.flip(1),
    "invert the driver": lambda source, driver: 1 - driver,
    "draw nothing": lambda source, driver: 0 * driver,
}


def bobbing(count=6):
    """Bare videos of a spot. Its colour is the content; its column and its height, the motion."""
    draw, x = torch.Generator().manual_seed(0), torch.arange(32)
    colours = 0.2 + 0.8 * torch.rand(count, 1, 3, 1, 1, generator=draw)
    heights = 16 + torch.randn(count, 8, 1, 1, 1, generator=draw).cumsum(1)
    columns = torch.linspace(6, 26, count).view(-1, 1, 1, 1, 1)
    return list(colours * (-((x[:, None] - heights) ** 2 + (x - columns) ** 2) / 12).exp())


def swapping(leak=0.0, keeps_column=False, brightness=1.0):
    """The true swap of those videos, but for a share of the driver's colour, or another fault."""

    def reenact(source, driver):
        colour = source.sum((3, 4), True).lerp(driver.sum((3, 4), True), leak)
        rows, columns = (
            driver.sum((2, 4), True),
            (source if keeps_column else driver).sum((2, 3), True),
        )
        spot = rows * columns
        return brightness * colour * spot / spot.sum((3, 4), True)

    return SimpleNamespace(reenact=reenact)


@pytest.mark.parametrize("cheat", CHEATS)
def test_copying_or_ignoring_an_input_earns_nothing(cheat):
    model = SimpleNamespace(reenact=CHEATS[cheat])
    for videos in (bobbing(), [PUPPETS[i].video for i in range(6)]):
        score = validator(videos)(model)["score"]
        assert score == -1 if cheat.startswith("copy") else score < 0.01
    assert validator(PUPPETS, pairs=8)(model)["score"] <= 0


def test_without_labels_the_score_falls_as_the_drivers_content_leaks():
    scores = [validator(bobbing())(swapping(leak))["score"] for leak in (0, 0.25, 0.5, 1)]
    assert scores[0] > 0.9 and scores[0] > scores[1] > scores[2]
    assert scores[2:] == pytest.approx([0, -1], abs=0.01)


def test_an_imperfect_swap_beats_a_perfect_picture_of_the_sources_action_in_the_drivers_time():
    validate = validator(bobbing())
    assert validate(swapping(brightness=0.8))["score"] > 0.5
    assert validate(swapping(keeps_column=True))["score"] <= 0


def test_without_labels_the_shipped_models_rank_much_as_by_swap_skill():
    clips = mtclib.dataset("puppets", "val", frames=16)
    skill, alone = validator(clips), validator([clips[i].video for i in range(16)])
    names = ["marionette", "shuffleflow", "svglp", "cdsvae", "dsvae", "mtcvae", "spyl", "tcvae"]
    models = [mtclib.load(f"{name}-puppets") for name in names]
    scores = ([validate(model)["score"] for model in models] for validate in (skill, alone))
    assert spearmanr(*scores).statistic > 0.8


def test_the_score_is_the_swap_skill_where_the_true_swap_is_known():
    model, clips = mtclib.load("mtcvae-puppets"), PUPPETS.for_scoring()
    scores = validator(clips, pairs=4)(model)
    assert list(scores) == ["score", "swap_skill"]
    expected = mtclib.evaluate(model, clips, pairs=4)["swap_skill"]
    assert scores["score"] == pytest.approx(expected, abs=1e-4)


def test_without_labels_a_trained_model_beats_an_untrained_one():
    validate = validator([PUPPETS[i].video for i in range(6)])
    trained = mtclib.load("mtcvae-puppets")
    untrained = mtclib.MTCVAE(**vars(trained.settings))
    state = torch.get_rng_state()
    assert validate(trained)["score"] > 0.3 > 0.05 > validate(untrained)["score"]
    assert torch.equal(state, torch.get_rng_state())


def test_one_clip_one_frame_and_clips_of_unequal_length_are_scored():
    videos = bobbing()
    assert validator(videos[:1])(swapping())["score"] == 0  # there is no content to tell apart
    assert validator([video[:1] for video in videos])(swapping())["score"] == 0  # nor motion
    assert validator([videos[0], videos[1][:6]])(swapping())["score"] > 0.9
