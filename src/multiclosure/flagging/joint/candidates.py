"""The terms that a dataset or an experiment may be missing, and what each would gain in likelihood.

A *gain* is the largest 2·ln[L(τ)/L(0)] over the term's size τ, for one term alone.
"""

import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.card.remedy import USUAL_LENGTH
from multiclosure.closure.repair import SIGNIFICANT
from multiclosure.data.correlations import MATRIX, STATISTICAL_MATRIX
from multiclosure.data.covariance import ADDED
from multiclosure.data.terms import TEMPLATE, Forms, Term
from multiclosure.flagging.joint.evidence import Evidence

SHORT_LENGTH = 0.2
"""The second correlation length that is tried, for errors that change within a small part of a dataset's range."""

INVISIBLE = 1e-9
"""A shape cannot be tested if the model absorbs all but this share of its χ²."""

ROUNDING = 1e-7
"""Gains that differ by a smaller share than this are equal."""

VARIANCES = np.logspace(-2, 10, 97)
"""The values of τ² that are tried, in units of the one at which a term just begins to show."""


@dataclass(frozen=True)
class Candidate:
    """A term of unknown size. If it has `members`, it stands for the best one of those, which each have one shape."""

    term: Term
    members: Sequence[Term] = ()

    @property
    def is_generic(self) -> bool:
        """Whether it is the smooth source that any dataset or experiment is presumed to be able to lack."""
        return self.term.form == "smooth" and self.term.length == USUAL_LENGTH


@dataclass(frozen=True)
class Finding:
    """A candidate's `term` at its most likely size, and its `gain`."""

    gain: float
    term: Term

    def rivals(self, best: Finding) -> bool:
        """Whether the data cannot tell the two apart, because this one is not significantly worse than the `best`."""
        return self.gain > best.gain - SIGNIFICANT


def best_of(findings: Sequence[Finding]) -> Finding:
    """The finding with the largest gain. Rounding must not choose among equals, so of those it is the first."""
    largest = max(finding.gain for finding in findings)
    return next(finding for finding in findings if finding.gain >= (1 - ROUNDING) * largest)


def of_dataset(forms: Forms, name: str) -> Iterator[Candidate]:
    """The candidates of one dataset, with the simplest first."""
    whole = Term(name, (name,), "")
    if TEMPLATE in forms.columns[name]:
        yield Candidate(replace(whole, form="file", column=TEMPLATE))
    if len(forms.index[name]) == 1:  # all other forms are then the same
        yield Candidate(replace(whole, form="statistical"))
        return
    yield from _of_any_group(forms, whole)
    yield Candidate(replace(whole, form="smooth", length=SHORT_LENGTH))
    for length in USUAL_LENGTH, SHORT_LENGTH:
        yield Candidate(replace(whole, form="additive", length=length))
    statistical = replace(whole, form="statistical")
    yield Candidate(statistical, [replace(statistical, points=(point,)) for point in forms.index[name].tolist()])
    yield Candidate(statistical)
    yield Candidate(replace(whole, form="scatter"))


def of_experiments(forms: Forms, experiments: Mapping[str, Sequence[str]]) -> Iterator[Candidate]:
    """The candidates that move all datasets of an experiment together."""
    for name, datasets in experiments.items():
        yield from _of_any_group(forms, Term(name, tuple(sorted(datasets)), ""))


def _of_any_group(forms: Forms, whole: Term) -> Iterator[Candidate]:
    yield Candidate(replace(whole, form="normalisation"))
    labels = forms.covariance.select(whole.datasets).experimental_labels
    # The columns of a matrix's root are no sources that an experiment could look at.
    named = [label for label in labels if not any(word in label for word in (MATRIX, STATISTICAL_MATRIX, ADDED))]
    if len(whole.datasets) > 1:  # a systematic that only one dataset has is a candidate of that dataset
        owners = Counter(label for name in whole.datasets for label in forms.covariance.parts[name].labels)
        named = [label for label in named if owners[label] > 1]
    if named:
        members = [replace(whole, form="systematics", labels=(label,)) for label in named]
        yield Candidate(replace(whole, form="systematics", labels=tuple(named)), members)
    if len(labels) > 1 or labels != named:
        yield Candidate(replace(whole, form="systematics"))
    yield Candidate(replace(whole, form="smooth", length=USUAL_LENGTH))


class Spectrum:
    """A candidate in the directions in which both its covariance and S are diagonal.

    Along each, the residual z is normal with the variance 1 + τ²·μ, so the gain is a sum over them.

    Args:
        candidate: The candidate.
        evidence: The evidence against which it is tested.
        precision: `evidence.precision` at the candidate's points, which all candidates of a group share.
    """

    def __init__(self, candidate: Candidate, evidence: Evidence, precision: FloatArray) -> None:
        self.candidate = candidate
        self.rows = evidence.rows(candidate.term)
        shapes = evidence.forms.shapes(candidate.term)
        if candidate.members:
            strengths = np.einsum("ps,ps->s", shapes, precision @ shapes)
        else:
            if shapes.shape[1] > len(shapes):  # the same T·Tᵀ from fewer columns
                shapes = np.transpose(np.linalg.qr(shapes.T, mode="r"))
            strengths, rotation = np.linalg.eigh(shapes.T @ precision @ shapes)
            shapes = shapes @ rotation
        unabsorbed = np.sum((shapes / evidence.covariance.total[self.rows, None]) ** 2, axis=0)
        scale = unabsorbed if candidate.members else unabsorbed.max(initial=0)
        self.is_visible = strengths > INVISIBLE * scale
        self.strengths = strengths[self.is_visible]
        """μ (directions,)."""
        self.directions = shapes[:, self.is_visible] / np.sqrt(self.strengths)

    def gains(self, weighed: FloatArray) -> FloatArray:
        """The gain (universes,) for the residuals `weighed` (points, universes), as in `Evidence`."""
        return self._choices(weighed).max(axis=0, initial=0)

    def best(self, weighed: FloatArray) -> Finding:
        """The finding for the residuals `weighed` (points,)."""
        gains = self._choices(weighed[:, None])[:, 0]
        if gains.max(initial=0) == 0:
            return Finding(0.0, self.candidate.term)
        best = int(gains.argmax())
        if not self.candidate.members:
            return Finding(gains[best], replace(self.candidate.term, size=float(np.sqrt(self._variances()[best]))))
        z = self.directions[:, best] @ weighed[self.rows]
        member = self.candidate.members[int(np.flatnonzero(self.is_visible)[best])]
        return Finding(gains[best], replace(member, size=float(np.sqrt((z**2 - 1) / self.strengths[best]))))

    def _choices(self, weighed: FloatArray) -> FloatArray:
        """The gain (choices, universes) of each size that is tried, or of each member at its best size."""
        squares = (self.directions.T @ weighed[self.rows]) ** 2
        if not len(squares):
            return squares
        if self.candidate.members:
            # The best of n members has had n chances. Dividing its likelihood by n takes that advantage away.
            excess = np.maximum(squares, 1)
            return excess - 1 - np.log(excess) - 2 * np.log(len(self.candidate.members))
        added = np.outer(self._variances(), self.strengths)
        return (added / (1 + added)) @ squares - np.log1p(added).sum(axis=1, keepdims=True)

    def _variances(self) -> FloatArray:
        return VARIANCES / np.linalg.norm(self.strengths)


def spectra(candidates: Sequence[Candidate], evidence: Evidence) -> Iterator[Spectrum]:
    """The spectrum of each candidate. Neighbours that have the same datasets share their submatrix of S⁻¹."""
    for _, neighbours in itertools.groupby(candidates, lambda candidate: candidate.term.datasets):
        of_group = list(neighbours)
        precision = evidence.precision(evidence.rows(of_group[0].term))
        yield from (Spectrum(candidate, evidence, precision) for candidate in of_group)
