import torch

import mtclib
from mtclib.portrait.warping import places
from mtclib.video.augment import jitter, other_eyes


def test_jitter_changes_a_chunks_fields_alike_and_keeps_their_direction():
    torch.manual_seed(0)
    flow = torch.zeros(6, 3, 2, 32, 32)
    flow[:, :, 0, 10:20, 12:18] = 1
    torch.testing.assert_close(jitter(flow, 0.0), flow)
    moved = jitter(flow, 1.0)
    assert torch.equal(moved[:, 0], moved[:, 2]) and not torch.allclose(moved[0], moved[1])
    assert moved.min() == 0 and not moved[:, :, 1].any() and moved.flatten(1).sum(1).min() > 30


def test_only_training_jitters():
    model, videos = mtclib.MTCVAE(size=32, flow_jitter=1.0), torch.rand(1, 5, 3, 32, 32)
    assert torch.equal(model.encode(videos).motion, model.encode(videos).motion)


def test_other_eyes_fold_nothing_and_leave_the_mouth():
    torch.manual_seed(0)
    flow = other_eyes(200, 64, torch.device("cpu"))
    assert (places(64) + flow)[:, 1].diff(dim=1).min() > 0
    assert not flow[:, 0].any() and flow[:, 1, 44:].abs().max() < 1e-3 < 0.03 < flow.max()
