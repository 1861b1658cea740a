import numpy as np
import pytest
from scipy.linalg import sqrtm
from skimage.metrics import structural_similarity

from mtclib.metrics.codes import factorvae_score, mig, probe, sap
from mtclib.metrics.swaps import accuracy, entropies, frechet_distance, ssim

RNG = np.random.RandomState(0)
FACTORS, NOISE = RNG.randint(10, size=(3000, 5)), RNG.randn(3000, 5)


def test_the_factors_themselves_are_a_perfect_code():
    assert factorvae_score(FACTORS, FACTORS) == 1
    assert mig(FACTORS, FACTORS) > 0.98


def test_a_dead_code_scores_nothing():
    dead = np.zeros((3000, 5))
    assert factorvae_score(dead, FACTORS) == mig(dead, FACTORS) == sap(dead, FACTORS) == 0


def test_a_second_copy_of_each_unit_closes_both_gaps():
    twice = np.tile(FACTORS, 2)
    assert mig(twice, FACTORS) == sap(twice, FACTORS) == 0
    assert factorvae_score(twice, FACTORS) == 1


def test_noise_scores_chance():
    assert factorvae_score(NOISE, FACTORS[:, :2] % 2) == pytest.approx(0.5, abs=0.05)
    assert probe(NOISE, FACTORS[:, 0]) == pytest.approx(0.1, abs=0.04)


def test_sap_and_the_probe_on_two_classes():
    bits = FACTORS[:, :2] % 2
    assert sap(2 * bits - 1, bits) == pytest.approx(0.5, abs=0.05)  # the runner-up scores chance
    assert probe(bits @ [[1, 1], [1, -1]], bits[:, 0]) == 1


@pytest.mark.parametrize("metric", [factorvae_score, mig, sap])
@pytest.mark.parametrize(
    ("codes", "factors", "cause"),
    [
        (NOISE[:9], FACTORS, r"\(N, units\)"),
        (NOISE * np.nan, FACTORS, "not finite"),
        (NOISE, 0 * FACTORS, "only one value"),
    ],
)
def test_bad_codes_are_refused(metric, codes, factors, cause):
    with pytest.raises(ValueError, match=cause):
        metric(codes, factors)


def test_ssim_agrees_with_scikit_image(puppets):
    a, b = (puppets[i].video[:3].numpy() for i in range(2))
    options = {"gaussian_weights": True, "sigma": 1.5, "use_sample_covariance": False}
    theirs = [
        structural_similarity(x, y, data_range=1, channel_axis=0, **options)
        for x, y in zip(a, b, strict=True)
    ]
    assert ssim(a, b) == pytest.approx(np.mean(theirs), abs=1e-5)
    assert ssim(a, a) == pytest.approx(1)
    flat = np.ones((16, 16))
    assert ssim(0.2 * flat, 0.6 * flat) == pytest.approx(0.2401 / 0.4001, abs=1e-4)
    with pytest.raises(ValueError, match=r"\[0, 1\]"):
        ssim(255 * a, 255 * b)


def test_frechet_distance():
    assert frechet_distance(NOISE, NOISE + 2) == pytest.approx(5 * 4)
    other = NOISE @ RNG.randn(5, 5)
    s, t = np.cov(NOISE.T), np.cov(other.T)
    direct = np.square(NOISE.mean(0) - other.mean(0)).sum() + np.trace(s + t - 2 * sqrtm(s @ t))
    assert frechet_distance(NOISE, other) == pytest.approx(direct.real)
    assert frechet_distance(NOISE[:3], NOISE[:3]) == pytest.approx(0, abs=1e-5)  # singular


def test_frechet_distance_has_the_closed_form_of_two_gaussians():
    rng = np.random.RandomState(1)
    mean, first, second = rng.randn(4), rng.uniform(0.5, 3, 4), rng.uniform(0.5, 3, 4)
    turn = np.linalg.qr(rng.randn(4, 4))[0]
    a, b = first * rng.randn(50_000, 4) @ turn, (mean + second * rng.randn(50_000, 4)) @ turn
    exact = np.square(mean).sum() + np.square(first - second).sum()
    assert frechet_distance(a, b) == pytest.approx(exact, rel=0.02)


def test_frechet_distance_is_exact_with_fewer_samples_than_features():
    few = np.random.RandomState(1).randn(20, 2048)
    few -= few.mean(0)
    assert frechet_distance(few, few) == pytest.approx(0, abs=1e-9)
    assert frechet_distance(few, 3 * few + 1) == pytest.approx(2048 + 4 * few.var(0, ddof=1).sum())


def test_a_judges_scores():
    assert entropies(np.eye(6)) == pytest.approx((0, np.log(6), 6))
    assert entropies([[0.5, 0.5]] * 4) == pytest.approx((np.log(2), np.log(2), 1))
    p = RNG.dirichlet(np.ones(4), 50)
    assert entropies(p)[2] == pytest.approx(np.exp((p * np.log(p / p.mean(0))).sum(1).mean()))
    assert accuracy([0, 1, 2, 3], [0, 1, 2, 2]) == 0.75
    with pytest.raises(ValueError, match="sums to 1"):
        entropies(2 * p)
