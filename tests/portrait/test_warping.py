import pytest
import torch

import mtclib
from mtclib.portrait import warping
from mtclib.portrait.training import edge_strength, other_eyes
from mtclib.portrait.warping import (
    align,
    correlation,
    fetch,
    gaussian_window,
    inverse_pose,
    places,
    pose_flow,
    pull,
)

POSES = torch.tensor([[0.06, -0.04, 0, 0], [0, 0, 0.12, 0], [-0.08, 0.05, -0.1, 0.06]])


@pytest.fixture(scope="module")
def people():
    return torch.cat([clip.video for clip in mtclib.dataset("faces", "val", frames=1, clips=2)])


def posed(picture, poses):
    return pull(picture.expand(len(poses), -1, -1, -1), pose_flow(inverse_pose(poses), places(128)))


def test_a_flow_says_where_each_pixel_comes_from():
    picture, flow = torch.rand(1, 3, 16, 16), torch.zeros(1, 2, 4, 4)
    torch.testing.assert_close(pull(picture, flow, "bicubic"), picture)
    flow[:, 0] = 2 / 16  # one pixel to the right
    torch.testing.assert_close(pull(picture, flow)[..., :-1], picture[..., 1:])
    torch.testing.assert_close(fetch(picture, places(16).flip(0)[None]), picture.mT)


def test_the_inverse_pose_moves_every_point_back():
    moved = places(8) + pose_flow(POSES, places(8))
    torch.testing.assert_close(
        moved + pose_flow(inverse_pose(POSES), moved), places(8).expand_as(moved)
    )
    torch.testing.assert_close(inverse_pose(inverse_pose(POSES)), POSES)


@pytest.mark.parametrize("light", [1, 0.5])
def test_align_recovers_a_known_pose(people, light):
    found = align(light * posed(people[:1], POSES), people[:1].expand(3, -1, -1, -1))
    torch.testing.assert_close(found, POSES, atol=0.005, rtol=0)  # a third of a pixel


def test_align_finds_a_far_pose_from_a_near_start(people):
    pose = torch.tensor([[0.3, 0.25, 0.3, 0]])
    found = align(posed(people[:1], pose), people[:1], pose[0] - 0.05)
    torch.testing.assert_close(found, pose, atol=0.01, rtol=0)


def test_correlation_needs_the_same_face_in_the_right_pose(people):
    frames, window = posed(people[:1], POSES), gaussian_window(32, 0, 0.4, 0.3, people.device)
    # It is below 1 since moving a picture of 32 pixels back blurs the detail that is compared.
    assert correlation(frames, people[:1], POSES, window).min() > 0.9
    assert correlation(frames, people[:1], -POSES, window).max() < 0.75
    assert correlation(frames, people[1:], POSES, window).max() < 0.9


def test_a_blur_weakens_edges_and_a_small_shift_hardly_does(people):
    sharp = float(edge_strength(people).mean())
    assert float(edge_strength(people.roll(1, 3)).mean()) == pytest.approx(sharp, rel=0.05)
    blurred = warping.resized(warping.resized(people, 32), 128)
    assert edge_strength(blurred).mean() < 0.8 * sharp


def test_other_eyes_fold_nothing_and_leave_the_mouth():
    torch.manual_seed(0)
    flow = other_eyes(200, 64, torch.device("cpu"))
    assert (places(64) + flow)[:, 1].diff(dim=1).min() > 0
    assert not flow[:, 0].any() and flow[:, 1, 44:].abs().max() < 1e-3 < 0.03 < flow.max()
