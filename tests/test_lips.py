"""The measures of ``benchmarks/lips.py``, on meshes whose answer is known."""

import numpy as np
import pytest

from benchmarks import lips


def test_the_measures_of_a_mouth_that_opens_half_as_far():
    rng = np.random.RandomState(0)
    source, other = rng.uniform(40, 200, (2, 1, 478, 2)) @ [1, 1j]
    talk, nod = rng.rand(2, 20, 1)
    meshes = {"source": source}
    for name, person, reach in (("driver", other, 8), ("output", source, 4)):
        mesh = meshes[name] = person + 3j * nod
        mesh[:, lips.LIPS[1]] = mesh[:, lips.LIPS[0]] + reach * talk[:, 0]
        mesh[:, lips.CORNERS[1]] = mesh[:, lips.CORNERS[0]] + 40 + (reach - 6) * talk[:, 0]
        mesh[:, lips.EYE_TO_EYE[1]] = mesh[:, lips.EYE_TO_EYE[0]] + 90
    meshes["output"][0] = np.nan
    photo = rng.randint(0, 256, (1, 256, 256, 3))
    scores = lips.measures({"source": photo, "output": photo.repeat(20, 0) / 2}, meshes)
    expected = {"opening/timing": 1, "opening/range": 0.5, "width/timing": -1, "width/range": 1}
    expected |= {
        "nodding/timing": 1,
        "nodding/range": 1,
        "found": 0.95,
        "kept": 1,
        "shut": 1,
        "sharpness": 0.5,
    }
    assert scores == pytest.approx(expected, abs=0.01)  # and nobody blinks
    meshes["output"][:, lips.LIPS[1]] += 5  # a mouth that hangs open
    assert lips.measures({"source": photo, "output": photo.repeat(20, 0)}, meshes)["shut"] == 0


def test_a_mesh_without_errors_agrees_with_its_mirror_and_a_noisy_one_does_not(monkeypatch):
    rng = np.random.RandomState(0)
    mesh = (rng.uniform(40, 200, (478, 2)) + rng.randn(400, 478, 2)) @ [1, 1j]
    video, mirrored = rng.randint(0, 256, (400, 256, 256, 1), np.uint8), 256 - mesh.conj()
    for error, timing in ((0, 1), (1, 0.5**0.5)):
        found = mirrored + error * rng.randn(400, 478, 2) @ [1, 1j]
        monkeypatch.setattr(lips, "landmarks", lambda _, found=found: found)
        expected = {f"{name}/timing": timing for name in ("opening", "width", "nodding")}
        assert lips.mirror_timing(video, mesh) == pytest.approx(expected, abs=0.07)
