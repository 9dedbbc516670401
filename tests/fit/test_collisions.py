"""The compiled hadronic predictions against those of each observable in double precision."""

import numpy as np
import pytest

from multiclosure.fit.llvm.collisions import Collisions
from multiclosure.fit.llvm.jit import Machine
from multiclosure.theory.forward import Observable

SIZE, COLUMNS = 45, np.r_[3:20, 25:45]


def observable(generator, kind):
    points, coordinates = generator.integers(1, 9), generator.integers(1, 40)
    basis = np.zeros((coordinates, SIZE))
    basis[:, COLUMNS] = generator.random((coordinates, len(COLUMNS)))
    above, below = (
        generator.random((2 * generator.integers(1, 6), rows, coordinates))
        for rows in (points, 1 if kind == "normalised" else points)
    )
    if kind == "on the grid":
        return Observable(kind, np.arange(points), above @ basis)
    return Observable(kind, np.arange(points), above, None if kind == "plain" else below, basis)


@pytest.mark.parametrize("seed", range(3))
def test_values_and_derivatives_are_those_of_each_observable(seed, machine):
    generator = np.random.default_rng(seed)
    kinds = generator.permutation(2 * ["plain", "ratio", "normalised", "on the grid"])
    observables = [observable(generator, kind) for kind in kinds]
    collisions = Collisions(observables, COLUMNS, np.eye(len(COLUMNS)), machine)
    for pdf in generator.random((2, SIZE)):  # nothing of the first may stay
        found = [(one, *one.linearise(pdf)) for one in observables]
        values = np.concatenate([value for _, value, _ in found])
        jacobian = np.vstack([one.on_grid(slope) for one, _, slope in found])[:, COLUMNS] / values[:, None]
        weights = generator.normal(size=(2, len(values)))
        assert collisions.predict(pdf[COLUMNS]) == pytest.approx(values, rel=1e-5)
        assert collisions.jacobian() / values[:, None] == pytest.approx(jacobian, abs=1e-6)
        assert collisions.pull_back(weights / values) == pytest.approx(weights @ jacobian, abs=1e-5)


def test_inputs_may_have_only_ratios_that_the_kernel_divides():
    collisions = Collisions([], COLUMNS, np.eye(len(COLUMNS)), Machine.host())
    assert collisions.predict(np.ones(len(COLUMNS))).shape == (0,)
    assert collisions.jacobian().shape == (0, len(COLUMNS))
    assert np.array_equal(collisions.pull_back(np.zeros((2, 0))), np.zeros((2, len(COLUMNS))))
