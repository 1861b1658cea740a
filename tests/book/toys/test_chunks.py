"""The toy model of MTC-VAE, against answers worked out independently."""

import numpy as np
import pytest

from mtclib.book.toys.chunks import GaussianChunks, kl_normal

G = GaussianChunks()


def close(*values):
    return pytest.approx(values, abs=1e-4)


def test_chunkwise_objective_is_no_bound():
    g = GaussianChunks(u=(1, -1), y=(0, 0))
    values = g.chunkwise_elbo(), g.log_evidence_of_chunks(), g.log_evidence(), g.bound()
    assert values == close(-4.9220, -4.9220, -7.6112, -10.5973)


def test_bound_and_violations():
    t = G.terms()
    assert (t["L_r"], t["L_a"], t["L_m"]) == close(-6.6063, -1.4494, -3.3694)
    gap = kl_normal(*G.encoder(G.u), 8 / 9, 1 / 9).mean()  # from the true p(z | x)
    assert (G.bound(), G.log_evidence(), gap) == close(-7.3973, -7.2557, 0.1417)
    halves = tuple(G.objective(*weights) / 2 for weights in ((0, 1), (0, 2), (1, 1)))
    assert halves == close(-5.7126, -8.1220, -7.3126)
    fast, sharp = GaussianChunks(y=(4, -4)), GaussianChunks(noise=1e-4)
    assert (fast.objective() / 2, fast.log_evidence()) == close(-13.0726, -16.8557)
    assert (sharp.objective(), sharp.log_evidence()) == close(0.0696, -3.9169)


def test_the_blind_term_vanishes_for_one_chunk():
    one = GaussianChunks(u=(1,), y=(2,))
    assert (G.blind(), one.blind()) == close(-3.2, 0)


def test_leak():
    values = G.objective(), G.objective(leak=True), G.bound(), G.bound(leak=True)
    assert values == close(-14.6252, -11.4252, -7.3973, -8.1220)


def test_the_bound_can_prefer_the_leak():
    g = GaussianChunks(u=(1, 0))
    assert (g.bound(), g.bound(leak=True)) == pytest.approx((-8.76, -7.72), abs=0.005)


@pytest.mark.parametrize(("noise", "expected"), [(0.25, 0.0047), (1, -0.1534)])
def test_the_bounds_mean_lead_over_the_leak(noise, expected):
    """The lead is quadratic in u, so four points with u's covariance give its exact mean."""
    root = np.linalg.cholesky(2 * (1 + noise * np.eye(2)))
    videos = [GaussianChunks(tuple(u), noise=noise) for u in (*root.T, *-root.T)]
    lead = np.mean([g.bound() - g.bound(leak=True) for g in videos])
    assert (lead, np.log(1 + 1 / noise) / 2 - 1 / (1 + noise)) == close(expected, expected)
