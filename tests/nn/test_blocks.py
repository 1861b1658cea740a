import pytest
import torch

from mtclib.nn.blocks import chunk_indices, join_chunks
from mtclib.nn.compact import PaintDecoder


@pytest.mark.parametrize("overlap", [False, True])
@pytest.mark.parametrize("length", [1, 3, 5])
def test_joining_undoes_cutting(length, overlap):
    for frames in range(1, 12):
        video = torch.rand(2, frames, 3)
        chunks = video[:, chunk_indices(frames, length, length, overlap)]
        assert torch.equal(join_chunks(chunks, frames, overlap), video)


@pytest.mark.parametrize("frames", [1, 5])
def test_the_tuned_decoder_agrees_with_the_plain_one(frames):
    torch.manual_seed(0)
    decoder = PaintDecoder(frames, 32, content=6, motion=4, maps=7)
    torch.nn.init.normal_(decoder.draw.weight, std=0.1)  # at first, every patch is flat
    z, w = torch.randn(2, 3, 6), torch.randn(2, 4, 4)
    plain = decoder.plain(z, w)
    assert plain.shape == (2, 3, 4, frames, 3, 32, 32)
    torch.testing.assert_close(decoder.pictures(decoder(z, w)), plain, atol=1e-4, rtol=1e-4)
