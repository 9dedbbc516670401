"""The compression is chosen from a 25-20 tanh network. These tests show how well it serves the other models.

Some of them take minutes to fit, so `fitted_weights.npz` holds the weights of their first replicas of the DIS study,
each trained in full. If that file is deleted, the next run of these tests fits them again and writes it.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest
import torch
from fit_checks import GENETIC, NNPDF40, changed
from studies import ROOT

from multiclosure.fit.devices import CPU
from multiclosure.fit.forms import Forms
from multiclosure.fit.plain import PlainLoss
from multiclosure.fit.torch.custom import ModuleFitter

WEIGHTS = Path(__file__).with_name("fitted_weights.npz")
N_REPLICAS = 4

POLYNOMIAL = runpy.run_path(ROOT / "config/polynomial.py")["Polynomial"]
FITTERS = {
    "one small layer": changed(NNPDF40, hidden_layers=(10,)),
    "three layers": changed(NNPDF40, hidden_layers=(40, 30, 20)),
    "sigmoid": changed(NNPDF40, activation="sigmoid"),
    "relu": changed(NNPDF40, activation="relu"),
    "polynomial": ModuleFitter(POLYNOMIAL, NNPDF40.settings, NNPDF40.optimiser),
    "genetic": GENETIC,
}

SMOOTH = 0.1
"""The error in χ² that is allowed for the network itself."""

SHARP = 0.5
"""relu and the genetic fit do not meet that. Their PDFs have kinks and steps, which the random networks lack."""

ALLOWED = dict.fromkeys(FITTERS, SMOOTH) | {"relu": SHARP, "genetic": SHARP}


@pytest.fixture(scope="module")
def weights(dis):
    if not WEIGHTS.exists():
        fits = {name: dis.fit(fitter, dis.draws(N_REPLICAS, fitter)) for name, fitter in FITTERS.items()}
        np.savez(WEIGHTS, **{name: [replica.parameters for replica in fit] for name, fit in fits.items()})
    with np.load(WEIGHTS) as stored:
        return dict(stored)


@pytest.fixture(scope="module")
def forms(dis):
    """The centre and the matrices of each replica. Its data are the same for every model."""
    return [(centres[0], matrices[0]) for centres, matrices in Forms(dis.compression, CPU).of(dis.draws(N_REPLICAS))]


@pytest.mark.parametrize("name", FITTERS)
def test_the_compressed_chi2_is_near_the_exact_one_for_fitted_replicas(dis, weights, forms, name):
    fitter = FITTERS[name]
    draws = dis.draws(N_REPLICAS, fitter)
    errors = []
    for draw, pdf, (centre, matrices) in zip(draws, fitter.pdfs(dis.inputs, draws, weights[name]), forms, strict=True):
        plain = PlainLoss(dis.inputs, draw, fitter.settings)
        exact = np.array([plain.chi2(torch.tensor(pdf), training=training).item() for training in (True, False)])
        assert exact.sum() / len(draw.data) < 3, "These weights do not fit the data. Delete their file."
        z = np.concatenate([dis.compression.linear @ pdf, dis.inputs.predict(pdf)[dis.inputs.ratios]])
        delta = np.append(z - centre.numpy(), 1)
        errors.append(delta @ matrices.numpy() @ delta - exact)
    assert np.abs(errors).max() < ALLOWED[name]
