import pytest
import torch

import mtclib
from mtclib.data.face_art import SPAN, posed
from mtclib.data.faces import blend_split, face
from mtclib.portrait.mouth import BOLD, CELLS, SIDE, TEETH, Lips, Mouth
from mtclib.portrait.warp import SHUT
from mtclib.portrait.warping import places, pull

PEOPLE = blend_split("val")
OPEN = 4 * SPAN * 0.23  # the gap of the pose open=1, in a lower face


def lower(person, **columns):
    return face(person, 2 * SIDE).draw(posed(**columns))[..., SIDE:, SIDE // 2 : -SIDE // 2]


@pytest.fixture(scope="module")
def shipped():
    return mtclib.load("warp-grid").mouth.requires_grad_(False)


@pytest.mark.parametrize("rows", [6, -6])
def test_a_jaw_that_drops_leaves_a_gap_of_that_height_and_one_that_rises_leaves_none(rows):
    mouth, fields = Mouth(1, gap=True), torch.zeros(1, 1, 3, *CELLS)
    fields[:, :, 2] = -2 * rows / SIDE  # the lower side fetches from so many rows further up
    mouth._fields = lambda w: fields
    zeros = torch.zeros
    width, colour = torch.full((1, 1, 1, 1), 0.4), torch.full((1, 3, 1, 1), 0.5)
    lips = Lips(None, None, *zeros(2, 1, 1, 1, SIDE), zeros(1, 2, 1, 1), width, *[colour] * 3)
    maps = mouth.maps(lips, zeros(1, 1, 1))
    covered = 1 - maps[0, 2, :, SIDE // 2].exp()
    assert covered.sum().item() == pytest.approx(0.97 * max(rows, 0), abs=0.05)
    assert mouth.parting(zeros(1, 1, 1)).item() == pytest.approx(2 * rows / SIDE)
    height = places(SIDE)[1]
    moved = (pull(height[None, None], maps[:, :2]) - height)[0, 0, :, SIDE // 2] * SIDE / 2
    assert moved[22].item() == pytest.approx(0, abs=0.01)
    assert moved[44].item() == pytest.approx(-rows, abs=0.01)


def test_the_lips_of_strangers_are_found_without_labels(shipped):
    heights = torch.linspace(-0.06, 0.06, len(PEOPLE))
    lips = shipped.read(torch.cat([lower(p, y=y) for p, y in zip(PEOPLE, heights, strict=True)]))
    truth = 2 * heights + torch.tensor([4 * face(p, 2 * SIDE).marks[96, 1] - 3 for p in PEOPLE])
    pixels = (lips.line[:, 0, 0, SIDE // 2] - truth).abs() * SIDE / 2
    assert truth.std() * SIDE / 2 > 2 and pixels.median() < 1 and pixels.max() < 2.5


def test_one_picture_tells_how_far_the_lips_are_apart(shipped):
    ajar = torch.stack([shipped.read(lower(p, open=[0.0, 0.15 / OPEN])).ajar for p in PEOPLE])
    assert ajar[:, 0].median() < 2 * SHUT and (ajar[:, 1] - 0.15).abs().max() < 0.05


def test_shutting_hides_the_pictures_own_gap_and_moves_neither_nose_nor_chin():
    mouth, zeros, colour = Mouth(1, gap=True), torch.zeros, torch.full((1, 3, 1, 1), 0.5)
    line, gap = zeros(1, 1, 1, SIDE), torch.full((1, 1, 1, SIDE), 0.2)
    lips = Lips(None, None, line, gap, zeros(1, 2, 1, 1), 0.4 + zeros(1, 1, 1, 1), *[colour] * 3)
    still, shut = mouth.maps(lips, zeros(1, 2, 1), shut=torch.tensor([[0.0, 1.0]]))[..., SIDE // 2]
    y = places(SIDE)[1, :, 0]
    assert not still.any() and not shut[:, y.abs() > 0.55].abs().gt(1e-6).any()
    assert ((y + shut[1]).abs() < 0.09).sum() <= 2  # rows that still fetch from the gap


def test_the_lips_part_as_far_as_the_drivers_or_a_little_further(shipped):
    def parting(person):
        frames = lower(person, open=[0.0, 0.1 / OPEN, 0.2 / OPEN])
        return shipped.parting(shipped.motion(frames[None], shipped.read(frames[:1])))[0]

    found = torch.stack([parting(person) for person in PEOPLE]).median(0).values
    narrow, wide = found / torch.tensor([0.1, 0.2])
    # The flows are made bolder in use, for filmed mouths. These rendered ones then open too far.
    assert 0.9 < narrow < BOLD and 0.9 < wide < 1.3


def test_no_code_twists_the_lips_or_sets_the_shade_of_the_teeth():
    torch.manual_seed(0)
    mouth, w = Mouth(4, gap=True).eval(), 30 * torch.randn(1, 5, 4)
    _, upper, under = mouth._fields(w).unbind(2)
    down = torch.cat([upper, under[:, :, 4:]], 2)[:, :, None]  # the lower lip blends these two
    assert down.diff(n=2).abs().max() > 0.01 > 1e-5 > (down - down.flip(4)).diff(n=2).abs().max()
    lips = mouth.read(lower(2, open=[0.0]))
    assert (mouth.maps(lips, w)[:, 3:] <= TEETH[True][1] * lips.enamel).all()
