"""Four experiments that measure one curve. The second has systematics that its fit can be denied."""

import numpy as np

import multiclosure as mc

POINTS = 40
RANGES = {"A": (-1.0, 0.3), "B": (-0.7, 0.9), "C": (-0.2, 1.0), "D": (-1.0, 1.0)}
POSITIVE = np.array([10.0, 2.0, -1.5, 1.0, 0.5, -0.3])
THROUGH_ZERO = np.array([0.0, 2.0, -1.5, 1.0, 0.5, -0.3])
STAT = 0.1


def steps(x):
    return {f"step {edge}": 0.3 * (x > edge) for edge in (-0.3, 0.15, 0.55)}


def bumps(x):
    return {f"bump {centre}": 0.4 * np.exp(-(((x - centre) / 0.1) ** 2) / 2) for centre in (-0.4, 0.1, 0.6)}


def tilts(x):
    return {"level": np.full(len(x), 0.3), "tilt": 0.3 * x, "bend": 0.3 * (2 * x**2 - 1)}


def datasets(missing=tilts, **keys_of_b):
    """By name, the keyword arguments of each `Dataset`."""
    found = {}
    for name, (low, high) in RANGES.items():
        x = np.linspace(low, high, POINTS)
        forward = np.polynomial.chebyshev.chebvander(x, len(POSITIVE) - 1)
        found[name] = {"forward": forward, "x": x, "stat": STAT, "systematics": {f"level of {name}": 0.03}}
    found["B"] |= {"systematics": missing(found["B"]["x"]), "role": "inconsistent"} | keys_of_b
    return found


def problem(missing=tilts, truth=POSITIVE, **keys_of_b):
    described = datasets(missing, **keys_of_b)
    return mc.Problem.from_arrays({name: mc.Dataset(**keys) for name, keys in described.items()}, truth)
