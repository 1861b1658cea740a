"""The toy model of the flow, against answers worked out independently."""

import numpy as np
import pytest

from mtclib.book.toys.discrete_frames import CopiedFrames, entropy, information


def close(*values):
    return pytest.approx(values, abs=1e-4)


def test_a_die_and_its_parity():
    die = np.arange(6)
    values = entropy(die), information(die, die % 2), information(die % 3, die % 2)
    assert values == close(np.log(6), np.log(2), 0)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((2, 16, True), (1.9606, 3.2688, -5.2294, -5.5452, -7.5058)),
        ((3, 16, True), (3.9246, 3.4896, -7.4143, -8.3178, -12.2424)),
        ((3, 16, False), (4.2344, 3.4896, -7.7241, -8.3178, -12.5522)),
    ],
)
def test_the_shuffled_objective_is_no_bound(options, expected):
    found = CopiedFrames(*options).objectives()
    assert tuple(found[k] for k in ("decoder cost", "KL", "S", "-H(x)", "sum")) == close(*expected)


def test_copying_beats_an_empty_code():
    found = CopiedFrames().objectives()
    loss = 10 * found["decoder cost"] + 0.5 * found["KL"]
    assert (found["mean"], loss, -10 * found["-H(x)"]) == close(-6.1950, 21.2403, 55.4518)


def test_the_six_term_identity_holds_for_codes_that_vary_and_poor_priors():
    toy = CopiedFrames(symbols=4)
    w = (toy.x - toy.shuffled) % 4
    cost_w, cost_z = -np.log(np.array([0.4, 0.3, 0.2, 0.1])[w]).sum(1).mean(), np.log(7)
    likelihood = entropy(toy.x) - information(toy.x, toy.shuffled) + information(w, toy.shuffled)
    kl = information(toy.x, toy.z) + cost_z - entropy(toy.z)
    terms = 10 * (likelihood + cost_w - entropy(w)) + 0.5 * kl
    assert (10 * cost_w + 0.5 * cost_z, terms) == close(25.2166, 25.2166)


def test_the_shuffle_hides_less_than_the_entropy_of_the_order():
    toy = CopiedFrames()
    assert (entropy(toy.x) - information(toy.x, toy.shuffled),) == close(0.6498)
