import torch

from mtclib.portrait.warping import places
from mtclib.video.augment import other_eyes


def test_other_eyes_fold_nothing_and_leave_the_mouth():
    torch.manual_seed(0)
    flow = other_eyes(200, 64, torch.device("cpu"))
    assert (places(64) + flow)[:, 1].diff(dim=1).min() > 0
    assert not flow[:, 0].any() and flow[:, 1, 44:].abs().max() < 1e-3 < 0.03 < flow.max()
