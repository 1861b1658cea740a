import pytest
import torch

import mtclib
from mtclib.portrait import warping
from mtclib.portrait.augment import other_eyes
from mtclib.portrait.warping import align, fetch, likeness, places, pull, rigid, spot, undone

POSES = torch.tensor([[0.06, -0.04, 0, 0], [0, 0, 0.12, 0], [-0.08, 0.05, -0.1, 0.06]])


@pytest.fixture(scope="module")
def people():
    return torch.cat([clip.video for clip in mtclib.dataset("faces", "val", frames=1, clips=2)])


def posed(picture, poses):
    return pull(picture.expand(len(poses), -1, -1, -1), rigid(undone(poses), places(128)))


def test_a_flow_says_where_each_pixel_comes_from():
    picture, flow = torch.rand(1, 3, 16, 16), torch.zeros(1, 2, 4, 4)
    torch.testing.assert_close(pull(picture, flow, "bicubic"), picture)
    flow[:, 0] = 2 / 16  # one pixel to the right
    torch.testing.assert_close(pull(picture, flow)[..., :-1], picture[..., 1:])
    torch.testing.assert_close(fetch(picture, places(16).flip(0)[None]), picture.mT)


def test_undone_moves_every_point_back():
    moved = places(8) + rigid(POSES, places(8))
    torch.testing.assert_close(moved + rigid(undone(POSES), moved), places(8).expand_as(moved))
    torch.testing.assert_close(undone(undone(POSES)), POSES)


@pytest.mark.parametrize("light", [1, 0.5])
def test_align_recovers_a_known_pose(people, light):
    found = align(light * posed(people[:1], POSES), people[:1].expand(3, -1, -1, -1))
    torch.testing.assert_close(found, POSES, atol=0.016, rtol=0)  # a pixel
    torch.testing.assert_close(found[:, :2], POSES[:, :2], atol=0.008, rtol=0)


def test_align_finds_a_far_pose_from_a_near_start(people):
    pose = torch.tensor([[0.3, 0.25, 0.3, 0]])
    found = align(posed(people[:1], pose), people[:1], pose[0] - 0.05)
    torch.testing.assert_close(found, pose, atol=0.01, rtol=0)


def test_likeness_needs_the_same_face_in_the_right_pose(people):
    frames, window = posed(people[:1], POSES), spot(32, 0, 0.4, 0.3, people.device)
    assert likeness(frames, people[:1], POSES, window).min() > 0.9
    assert likeness(frames, people[:1], -POSES, window).max() < 0.75
    assert likeness(frames, people[1:], POSES, window).max() < 0.9


def test_a_blur_weakens_edges_and_a_small_shift_hardly_does(people):
    sharp = float(warping.edginess(people).mean())
    assert float(warping.edginess(people.roll(1, 3)).mean()) == pytest.approx(sharp, rel=0.05)
    blurred = warping.resized(warping.resized(people, 32), 128)
    assert warping.edginess(blurred).mean() < 0.8 * sharp


def test_other_eyes_fold_nothing_and_leave_the_mouth():
    torch.manual_seed(0)
    flow = other_eyes(200, 64, torch.device("cpu"))
    assert (places(64) + flow)[:, 1].diff(dim=1).min() > 0
    assert not flow[:, 0].any() and flow[:, 1, 44:].abs().max() < 1e-3 < 0.03 < flow.max()
