"""From a card's `model.prior` to a Gaussian distribution of PDFs or of parameters."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from multiclosure import hashing
from multiclosure.card.prior import Prior
from multiclosure.closure.problem import Problem
from multiclosure.data import own_tables, sheets
from multiclosure.data.sheets import Notes
from multiclosure.errors import StudyError, nearest
from multiclosure.fit import functions
from multiclosure.fit.linear import Gaussian
from multiclosure.theory import grid, pdfs
from multiclosure.theory.bases import USUAL, Basis


class GivenPrior(Prior):
    """A `Gaussian` of a problem's parameters that was given in Python."""

    gaussian: Any


def gaussian(prior: Prior | None, problem: Problem, free: Sequence[str] | None, notes: Notes) -> Gaussian:
    """The prior of a problem's PDFs or parameters. If some of those are named as `free`, the others are zero."""
    parameters = problem.parameters
    if not parameters:
        if isinstance(prior, GivenPrior):
            raise StudyError("A Gaussian can be the prior of parameters. For PDFs, give a kernel, length or amplitude.")
        return of_pdfs(prior or Prior(), problem.basis)
    keys = [sheets.key(name) for name in parameters]
    for name in free or ():
        if sheets.key(name) not in keys:
            raise StudyError(f"model.parameters: the tables have no parameter '{name}'. {nearest(name, parameters)}")
    is_free = np.isin(keys, [sheets.key(name) for name in free or parameters])

    if isinstance(prior, GivenPrior):
        given: Gaussian = prior.gaussian
        if given.mean.shape != (len(parameters),) or len(given.root) != len(parameters):
            raise StudyError(f"The prior has {given.mean.size} parameters, and the problem has {len(parameters)}.")
        return Gaussian(given.mean * is_free, given.root * is_free[:, None], given.flat)
    if prior is None or prior.file is None:
        return Gaussian(np.zeros(len(parameters)), np.eye(len(parameters))[:, is_free], flat=True)
    _, (mean, sigma) = own_tables.read_parameters(Path(prior.file), ["mean", "sigma"], notes, parameters)
    if (sigma <= 0).any():
        raise StudyError(f"{prior.file}: the sigma of '{parameters[int(np.argmax(sigma <= 0))]}' must be above zero.")
    return Gaussian(mean * is_free, np.diag(sigma)[:, is_free])


def of_pdfs(prior: Prior, basis: Basis = USUAL) -> Gaussian:
    """A Gaussian process for each flavour. It takes its envelope from the built-in truth, whatever the study's is."""
    centre = pdfs.builtin_truth(basis)
    return functions.pdf_prior(grid.X, grid.QUADRATURE, centre, prior.kernel, prior.length, prior.amplitude)


def file_hash(prior: Prior | None) -> str | None:
    return hashing.file_hash(Path(prior.file)) if prior and prior.file else None


def description(prior: Prior | None) -> str:
    """The prior in words that can follow "with"."""
    if prior is None:
        return "a flat prior"
    if isinstance(prior, GivenPrior):
        return "a Gaussian prior"
    if prior.file:
        return f"the Gaussian prior of {Path(prior.file).name}"
    kernel = prior.kernel.replace("_", "-")
    return (
        f"a Gaussian process for each flavour, with the {kernel} kernel of length {prior.length:g}, "
        f"an amplitude of {prior.amplitude:.0%}, and the sum rules"
    )
