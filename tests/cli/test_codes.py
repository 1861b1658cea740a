import numpy as np
import pytest

import mtclib
from mtclib.cli.scoring import export_codes


@pytest.mark.parametrize(("name", "data"), [("warp-grid", "faces"), ("mtcvae-puppets", "puppets")])
def test_a_long_clip_has_the_codes_of_one_pass(tmp_path, name, data):
    model = mtclib.load(name)
    model.block_frames = 6
    video = mtclib.dataset(data, "val", size=model.settings.size, frames=21)[0].video
    video = (video * 255).round() / 255
    export_codes(model, [[video]], tmp_path / "codes.npz")
    saved, whole = np.load(tmp_path / "codes.npz"), model.encode(video[None], pool=False)
    assert saved["frame"].tolist() == model.chunk_starts(21).tolist()
    np.testing.assert_allclose(saved["motion"], whole.motion[0], atol=1e-3)
    np.testing.assert_allclose(saved["content"], whole.content[0], atol=1e-3)
