import warnings
from itertools import islice, pairwise, repeat

import numpy as np
import pytest
import torch

import mtclib
from mtclib.checks import DriverWarning
from mtclib.data.download import public_file
from mtclib.data.expressions import NAMES
from mtclib.data.face_art import posed
from mtclib.portrait.head import POSE_LIMITS
from mtclib.portrait.warping import inverse_pose, places, pose_flow, pull, resized
from mtclib.video.read import to_floats

pytestmark = pytest.mark.filterwarnings("error::mtclib.checks.DriverWarning")
FACES = mtclib.dataset("faces", "val", frames=12)


@pytest.fixture(scope="module")
def warp():
    return mtclib.load("warp-grid")


def drawn(person, **columns):
    return FACES.render(person, posed(**columns))


def moved(picture, poses):
    return pull(picture.expand(len(poses), -1, -1, -1), pose_flow(inverse_pose(poses), places(128)))


def codes(warp, driver, fps=25):
    return torch.cat(list(warp.follow(driver[:1], driver, fps)))


@pytest.mark.parametrize("faces", [True, False])
def test_a_zero_code_gives_the_source_back(faces):
    model, photo = mtclib.Warp(size=32, faces=faces), torch.rand(2, 3, 75, 75)
    zero = mtclib.Codes(torch.zeros(2, 3), torch.zeros(2, 1, model.code_sizes[1]), 1, photo)
    torch.testing.assert_close(model.decode(zero)[:, 0], photo, atol=1e-4, rtol=0)


def test_a_warp_takes_any_square_and_draws_at_the_sources_size(warp):
    source, driver = resized(FACES[0].video, 200), resized(FACES[1].video, 96)
    assert warp.reenact(source, driver).shape == (12, 3, 200, 200)
    with pytest.raises(ValueError, match="Videos must be"):
        warp.reenact(source[..., :150], driver)
    with pytest.raises(ValueError, match=r"\[0, 1\]"):
        list(warp.reenact_stream(source, 255 * driver))


def test_motion_is_relative_to_the_frame_that_is_most_like_the_source(warp):
    driver = drawn(7, open=[0.95, 0.65, 0, 0.8], shut=[0, 1, 0, 0])
    source = 0.7 * driver[2:3].flip(1)  # in another light
    errors = (warp.reenact(source, driver) - source).abs().amax((1, 2, 3))
    # The head opens at rest in frame 0, whose open mouth shifts the measured pose a little. So in
    # frame 2 it is a twentieth of a pixel off, which shows at the sharpest edges.
    assert errors[2] < 0.03 and errors[[0, 1, 3]].min() > 0.1


def test_the_reference_of_a_calm_photograph_is_not_a_blink_and_seldom_an_open_mouth(warp):
    videos = [drawn(n, open=[0.95, 0, 0, 0.8, 0.65], shut=[0, 1, 0, 0, 0]) for n in range(1, 33, 3)]
    chosen = [warp.reference(a[2:3], b) for a, b in pairwise(videos)]
    assert 1 not in chosen and chosen.count(2) >= 7


@pytest.mark.parametrize("person", FACES.people[:4])
def test_a_smile_shuts_when_the_drivers_lips_do_and_keeps_its_jaw(warp, person):
    smile, shut = drawn(person, smile=1, sneer=[0.8, 0], pout=[0.8, 0])
    result = warp.reenact(smile[None], drawn(FACES.people[-1], open=[0, 0.5]))[0]
    lips, jaw = np.s_[:, 84:100, 48:80], np.s_[:, 112:]
    assert (result - shut)[lips].square().mean() < 0.4 * (smile - shut)[lips].square().mean()
    assert (result - smile)[jaw].abs().mean() < 0.002


def test_a_driver_who_smiles_as_the_photograph_does_leaves_its_teeth(warp):
    smile = drawn(FACES.people[0], smile=1, sneer=0.8, pout=0.8)
    assert (warp.reenact(smile, smile.repeat(3, 1, 1, 1)) - smile).abs().max() < 0.02


@pytest.mark.parametrize("name", NAMES)
def test_each_expression_reaches_a_stranger(warp, name):
    source, driver = (drawn(person, **{name: [0, 0.5, 1]}) for person in FACES.people[:2])
    result = warp.reenact(source[:1], driver)[2]
    answers = torch.cat([drawn(FACES.people[0], **{other: 1}) for other in NAMES])
    errors = (torch.cat([answers, source[:1]]) - result).square().mean((1, 2, 3))
    assert errors.argmin() == NAMES.index(name)


def test_a_stream_reads_the_source_once_and_only_one_block_ahead(warp, monkeypatch):
    video, sizes, taken, read = FACES[0].video, [], [], warp.read
    monkeypatch.setattr(warp, "read", lambda x: sizes.append(x.shape[-1]) or read(x))
    endless = (taken.append(1) or frame for frame in repeat(video[0]))
    for count, _ in enumerate(islice(warp.reenact_stream(resized(video, 64), endless), 100)):
        assert len(taken) <= count + warp.block_frames and torch.is_grad_enabled()
    assert sizes.count(64) == 1


def test_a_nod_is_copied_and_a_slow_drift_is_absorbed(warp):
    seconds = torch.arange(200) / 10
    poses = torch.zeros(200, 4)
    poses[:, 0], poses[:, 1] = 0.015 * seconds, 0.03 * (5 * seconds).sin()
    w = codes(warp, moved(drawn(4, open=[0]), poses), fps=10)
    assert poses[-1, 0] > 2 * POSE_LIMITS[0] and w[:, 0].abs().max() < 0.7 * POSE_LIMITS[0]
    torch.testing.assert_close(w[:, 1], poses[:, 1], atol=0.006, rtol=0)


def test_a_slow_nod_is_not_taken_for_a_drift(warp):
    poses = torch.zeros(30, 4)
    poses[5:, 1] = 0.04  # held for two and a half seconds
    w = codes(warp, moved(drawn(4, open=[0]), poses), fps=10)
    assert w[-1, 1] > 0.9 * w[5, 1] > 0.03


def test_a_far_roll_is_limited_smoothly_and_at_last_lost(warp):
    poses = torch.zeros(40, 4)
    poses[:, 2] = (0.04 * torch.arange(40)).clamp(max=0.9)
    with pytest.warns(DriverWarning) as caught:
        w = codes(warp, moved(drawn(4, open=[0]), poses))
    assert [" tilts " in str(each.message) for each in caught] == [False, True]
    assert (w[:, :4].abs() <= torch.tensor(POSE_LIMITS)).all()
    assert w[:, 2].max() > 0.8 * POSE_LIMITS[2] and w[:, :4].diff(dim=0).abs().max() < 0.045


def test_a_hidden_face_leaves_the_source_calm_and_is_found_again(warp):
    driver = drawn(4, open=[0, 0.8])[[0] + [1] * 59]
    driver[10:30] = resized(torch.rand(20, 3, 16, 16, generator=torch.manual_seed(0)), 128)
    with pytest.warns(DriverWarning, match="hidden or turned away from 0.40 to 1.20 s"):
        w = codes(warp, driver)
    size = w[:, 4:].norm(dim=1)
    assert size[10] > size[9] / 2 and size[29] < size[9] / 10 and w[:, :4].abs().max() < 0.02
    torch.testing.assert_close(w[-1], w[9], atol=0.01, rtol=0.02)


@pytest.fixture(scope="module")
def filmed():
    """Two talkers in mid-sentence."""
    files = (public_file("grid", name) for name in ("bbaf2n.mpg", "lbax4n.mpg"))
    return [to_floats(mtclib.read_video(f, 128, start=15, stop=45, crop="face")) for f in files]


def test_a_face_after_more_than_a_block_of_black_is_followed_as_if_it_came_first(warp, filmed):
    picture, driver = filmed[0][:1], filmed[1]
    with pytest.warns(DriverWarning, match=r"absent, .* from 0.00 to 1.20 s\."):
        w = torch.cat([*warp.follow(picture, [*torch.zeros(72, 3, 128, 128), *driver], 60)])
    assert not w[:72].any() and torch.equal(w[72:], torch.cat([*warp.follow(picture, driver, 60)]))


def test_a_face_that_comes_into_focus_after_black_is_followed(warp, filmed):
    blurred = [resized(resized(filmed[1][:1], side), 128)[0] for side in (3, 4, 5, 6, 8, 12, 16)]
    driver = [*torch.zeros(70, 3, 128, 128), *blurred, *filmed[1]]
    with pytest.warns(DriverWarning, match="absent"):
        w = torch.cat([*warp.follow(filmed[0][:1], driver, 25)])
    assert w[-20:, 4:].std(0).norm() > 0.5


def test_each_talker_of_a_driver_is_followed_as_if_alone(warp, filmed):
    picture, shots = filmed[0][:1], [filmed[0][:20], filmed[1], filmed[0][20:]]
    alone = [w for shot in shots for w in warp.follow(picture, shot, 25)]
    assert torch.equal(torch.cat([*warp.follow(picture, torch.cat(shots), 25)]), torch.cat(alone))


@pytest.mark.parametrize("degrees", [30, -40])
def test_a_tilt_is_held_at_its_limit_while_the_lips_move_and_leaves_no_trace(
    warp, filmed, degrees, monkeypatch
):
    monkeypatch.setattr(warp, "reference", lambda *_: 0)  # so that only the tilt differs
    driver = torch.cat([filmed[1], filmed[1].flip(0), filmed[1]])
    turn = torch.tensor(np.radians(np.interp(range(90), [0, 15, 70, 85], [0, degrees, degrees, 0])))
    poses = torch.stack([0 * turn, 0 * turn, turn.sin(), turn.cos() - 1], 1).float()
    with pytest.warns(DriverWarning, match=r"tilts .* from 0\.\d+ to 3\.\d+ s") as caught:
        w = codes(warp, moved(driver, poses))
    upright, held = codes(warp, driver), slice(15, 70)
    assert len(caught) == 1 and (w[held, 2] / np.sign(degrees) > 0.95 * POSE_LIMITS[2]).all()
    assert w[held, 3].abs().max() < 0.03 and (w[-1, :4] - upright[-1, :4]).abs().max() < 0.02
    lips = torch.cat([warp.mouth.parting(x[None, held, 16:28]) for x in (w, upright)])
    assert torch.corrcoef(lips)[0, 1] > 0.9 and lips[0].std() > 0.8 * lips[1].std()


def test_a_head_that_moves_too_far_is_said_to_move(warp):
    poses = torch.zeros(20, 4)
    poses[:, 0] = 0.015 * torch.arange(20)
    with pytest.warns(DriverWarning, match=r"head moves .* from 0\.3\d to 0\.80 s"):
        codes(warp, moved(drawn(4, open=[0]), poses))


def test_no_pose_within_reach_folds_the_photograph_or_moves_its_border(warp):
    signs = torch.cartesian_prod(*[torch.tensor([-1.0, 1])] * 4)
    w = torch.cat([signs * torch.tensor(POSE_LIMITS), torch.zeros(16, 25)], 1)
    with torch.no_grad():
        maps = warp.wide_maps(warp.read(FACES[0].video[:1]), w[None])
    assert not maps[:, :, [0, -1]].any() and not maps[..., [0, -1]].any()
    points = places(maps.shape[-1]) + maps[:, :2]
    across, down = points.diff(dim=3)[:, :, 1:], points.diff(dim=2)[..., 1:]
    assert (across[:, 0] * down[:, 1] - across[:, 1] * down[:, 0]).min() > 0


def test_talking_faces_are_scored_without_a_classifier(warp):
    with warnings.catch_warnings(action="ignore"):
        scores = mtclib.evaluate(warp, FACES, pairs=6)
        copying = mtclib.evaluate(lambda source, driver: source, FACES, pairs=2)
    assert copying["swap_skill"] <= 0 < scores["swap_skill"] < scores["own_skill"]
    assert scores["swaps"] == 6 and "reconstruction_mse" in scores


def test_a_face_trains_in_two_stages_that_share_no_weight():
    model = mtclib.Warp(size=32).train()
    windows, trained = resized(FACES[0].video[:4], 32)[None], []
    for stage in model.stages():
        model.zero_grad()
        sum(stage.terms(windows).values()).backward()
        moved = {p for p in model.parameters() if p.grad is not None}
        assert moved == set(stage.parameters)
        trained += moved
    assert len(trained) == len([*model.parameters()])


@pytest.mark.parametrize("share", [0, 1])
def test_each_stage_needs_some_steps(share):
    with pytest.raises(ValueError, match="mouth_share is a share"):
        mtclib.Warp(mouth_share=share)


def test_its_mean_colour_gets_no_content_scores(warp):
    with warnings.catch_warnings(action="ignore"):
        scores = mtclib.evaluate(warp, FACES, pairs=2)
        scores |= mtclib.probe(
            mtclib.Warp(size=32, faces=False), mtclib.dataset("puppets", size=32, clips=12)
        )
    assert {"reencoding/motion", "action/motion"} <= scores.keys()
    assert not [name for name in scores if "content" in name]
