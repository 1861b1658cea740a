import pytest
import torch

from mtclib.nn.optical_flow import lucas_kanade


def waves(right, down):
    y, x = torch.meshgrid(torch.arange(64.0) - down, torch.arange(64.0) - right, indexing="ij")
    return (0.5 + 0.2 * (x / 4 + y / 9).sin() + 0.2 * (y / 4 - x / 11).cos())[None, None]


@pytest.mark.parametrize("shift", [(0.0, 0.0), (0.4, -0.3), (3.0, 1.5), (-2.0, 3.0)])
def test_finds_a_known_shift(shift):
    flow = lucas_kanade(waves(0, 0), waves(*shift))[0, :, 16:48, 16:48]
    assert (flow - torch.tensor(shift)[:, None, None]).norm(dim=0).mean() < 0.05


def test_flat_pictures_have_no_flow():
    assert not lucas_kanade(torch.zeros(1, 1, 32, 32), torch.ones(1, 1, 32, 32)).any()
