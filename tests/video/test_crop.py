import numpy as np
import pytest
import torch
from PIL import Image

import mtclib
from mtclib.data.clips import augment
from mtclib.data.download import public_file, public_names
from mtclib.video import face

ANNA, BEN = np.array([100.0, 100, 60]), np.array([300.0, 100, 50])


def boxes(detections):
    """The tracker's box on each frame, when its searches find these faces."""

    def detect(window):  # the pixels say which search it is, and where the window lies
        half_left, odd_and_search, top = window.getpixel((0, 0))
        search, odd = divmod(odd_and_search, 2)
        return [box - [2 * half_left + odd, top, 0] for box in detections[search]]

    y, x = np.mgrid[:200, :500]
    planes = (np.dstack([x // 2, x % 2 + 2 * search, y]) for search in range(len(detections)))
    frames = [im for p in planes for im in [Image.fromarray(p.astype(np.uint8))] * face.EVERY]
    first = face.first_box(frames, detect, "clip")
    return np.array([box for _, box, _ in face.track(frames, detect, first)])


def test_a_jittering_detector_gives_a_still_box():
    rng = np.random.RandomState(0)
    followed = boxes([[ANNA + rng.uniform(-2, 2, 3)] for _ in range(40)])
    assert not np.ptp(followed, axis=0).any() and np.abs(followed[0] - ANNA).max() < 2


def test_the_box_glides_after_a_face_that_walks():
    followed = boxes([[ANNA + np.array([5 * i, 0, 0])] for i in range(40)])
    assert abs(followed[-1, 0] - 295) < 20 and np.abs(np.diff(followed[:, 0])).max() < 3


@pytest.mark.filterwarnings("ignore:clip shows more than one face")
def test_a_lost_face_is_not_exchanged_for_another():
    followed = boxes([[BEN, ANNA]] * 5 + [[BEN]] * 6 + [[]] * 6 + [[ANNA, BEN]] * 3)
    assert (followed == ANNA).all()


def test_after_a_cut_the_box_jumps_to_the_new_face_and_back_but_not_to_a_false_alarm():
    followed = boxes([[ANNA]] * 5 + [[BEN], [], [ANNA]] + [[BEN]] * 3 + [[ANNA]] * 2)
    np.testing.assert_equal(followed[:: face.EVERY], [ANNA] * 9 + [BEN] * 3 + [ANNA])


def test_one_large_false_alarm_does_not_win_and_a_late_face_is_waited_for():
    followed = boxes([[], [], [2 * BEN, ANNA], *[[ANNA]] * 5])
    assert len(followed) == 40 and (followed == ANNA).all()


def test_no_face_is_refused_by_name(videos):
    with pytest.raises(ValueError, match=r"no frontal face in .*0\.mp4"):
        mtclib.read_video(videos / "0.mp4", size=64, crop="face")


@pytest.mark.parametrize("name", public_names("grid"))
def test_a_real_face_ends_up_in_the_middle(name):
    frames = mtclib.read_video(public_file("grid", name), size=96, crop="face")
    assert len(frames) == 75
    for frame in frames[::37]:
        x, y, side = max(face.haar()(Image.fromarray(frame)), key=lambda box: box[2])
        assert max(abs(x - 48), abs(y - 48)) < 12 and 55 < side < 85


@pytest.mark.filterwarnings("ignore:The centre crop leaves out 50%")
@pytest.mark.parametrize("shape", [(40, 80), (1080, 2160)])
def test_centre_and_letterbox(tmp_path, shape):
    frames = np.full((2, *shape, 3), 255, np.uint8)
    frames[:, :, : shape[1] // 5, 1:] = 0  # a red left edge
    mtclib.write_video(tmp_path / "a.mp4", frames)
    centre, boxed = (
        mtclib.read_video(tmp_path / "a.mp4", 32, crop=c)[0] for c in ("centre", "letterbox")
    )
    assert centre[:, 2:].min() > 230
    assert not boxed[:8].any() and not boxed[24:].any()
    np.testing.assert_allclose(boxed[16, [2, 20]], [[255, 0, 0], [255, 255, 255]], atol=20)


def test_augmentation_changes_a_video_but_adds_no_motion(puppets):
    still = puppets[0].video[:1].expand(4, -1, -1, -1)
    first, again, other = (augment(still, seed) for seed in (1, 1, 2))
    assert torch.equal(first, again) and not torch.equal(first, other)
    assert not first.diff(dim=0).any() and 0 <= first.min() <= first.max() <= 1
