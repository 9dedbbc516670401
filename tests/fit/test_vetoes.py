import numpy as np
import pytest
from scipy import integrate

from multiclosure.fit import vetoes


def test_vetoes_are_one_sided_iterated_and_keep_their_reason():
    generator = np.random.default_rng(0)
    chi2, arcs = generator.uniform(0.99, 1.01, 100), generator.uniform(0.9, 1.1, (100, 5))
    small_x, status = np.zeros((100, 5)), [vetoes.OK] * 100
    chi2[:3] = 100, 1.3, np.nan  # the second hides behind the first
    status[2] = vetoes.NOT_FINITE
    arcs[3, 1], arcs[4, 2], small_x[5, 4] = 3, 0.1, 0.6
    found = vetoes.apply(status, chi2, arcs, small_x, vetoes.Thresholds(4, 4, 0.5))
    assert found == ["chi2", "chi2", "not finite", "arc length", "ok", "integrability"] + ["ok"] * 94


def test_arc_length_is_that_of_x_squared_f():
    expected = integrate.quad(lambda x: np.hypot(1, 3 - 6 * x), 1e-6, 1)[0]
    assert vetoes.arc_lengths(np.tile(3 * (1 - vetoes.ARC_X), (8, 1))) == pytest.approx([expected] * 5, rel=1e-4)


@pytest.mark.parametrize(("count", "stuck"), [(10, 1), (20, 2)])
def test_stuck_replicas_cannot_hide_in_a_small_fit(count, stuck):
    chi2, others = np.append(np.full(stuck, 100.0), np.linspace(1, 2, count - stuck)), np.zeros((count, 5))
    found = vetoes.apply([vetoes.OK] * count, chi2, others, others, vetoes.Thresholds(4, 4, 0.5))
    assert found == ["chi2"] * stuck + ["ok"] * (count - stuck)


def test_a_fit_that_bad_data_push_past_the_integrability_limit_keeps_its_usual_replicas():
    ones, small_x = np.ones((5, 5)), np.outer([0.6, 0.7, 0.8, 0.9, 5], np.ones(5))
    for limit, expected in (None, ["ok"] * 4 + ["integrability"]), (0.5, ["integrability"] * 5):
        assert vetoes.apply([vetoes.OK] * 5, ones[0], ones, small_x, vetoes.Thresholds(4, 4, limit)) == expected


@pytest.mark.parametrize(("best", "expected"), [(1.1, vetoes.NEVER_ACCEPTED), (300, vetoes.OK)])
def test_replicas_that_never_obey_positivity_count_only_if_none_fits_the_data(best, expected):
    status = [vetoes.OK, vetoes.NEVER_ACCEPTED, vetoes.NOT_FINITE]
    assert vetoes.blame_the_data(status, np.array([best, 400, np.nan])) == [vetoes.OK, expected, vetoes.NOT_FINITE]
