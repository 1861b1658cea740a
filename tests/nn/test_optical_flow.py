import pytest
import torch

import mtclib
from mtclib.nn.optical_flow import jitter, lucas_kanade


def waves(right, down):
    y, x = torch.meshgrid(torch.arange(64.0) - down, torch.arange(64.0) - right, indexing="ij")
    return (0.5 + 0.2 * (x / 4 + y / 9).sin() + 0.2 * (y / 4 - x / 11).cos())[None, None]


@pytest.mark.parametrize("shift", [(0.0, 0.0), (0.4, -0.3), (3.0, 1.5), (-2.0, 3.0)])
def test_finds_a_known_shift(shift):
    flow = lucas_kanade(waves(0, 0), waves(*shift))[0, :, 16:48, 16:48]
    assert (flow - torch.tensor(shift)[:, None, None]).norm(dim=0).mean() < 0.05


def test_flat_pictures_have_no_flow():
    assert not lucas_kanade(torch.zeros(1, 1, 32, 32), torch.ones(1, 1, 32, 32)).any()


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
