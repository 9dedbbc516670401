"""Turn a process in a region of phase space into a hadronic cross section, as a quadratic form in the PDF at Q0."""

from dataclasses import dataclass

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.theory import grid
from multiclosure.theory.builtin import phase_space
from multiclosure.theory.builtin.matrix_elements import Process
from multiclosure.theory.evolution.operator import Evolution

_ISOSPIN_PARTNER = {1: 2, 2: 1, -1: -2, -2: -1}
_PROTON = np.eye(len(grid.PARTONS))
_NEUTRON = _PROTON[[grid.PARTONS.index(_ISOSPIN_PARTNER.get(code, code)) for code in grid.PARTONS]]
TARGETS = {
    "proton": _PROTON,
    "antiproton": _PROTON[::-1],
    "deuteron": (_PROTON + _NEUTRON) / 2,
    "copper": (29 * _PROTON + 34.6 * _NEUTRON) / 63.6,
}
"""For each target, the matrix (partons, partons) that gives its partons per nucleon from those of a proton."""


@dataclass(frozen=True)
class Term:
    """A multiple of the cross section in pb of a proton on a target.

    Attributes:
        process: The matrix element.
        region: The part of phase space that it is integrated over.
        scale: The scale in GeV of the PDFs and of the strong coupling, which is one for the whole region.
        factor: The factor on the cross section, for its units and the bin's width.
        target: One of the `TARGETS`.
    """

    process: Process
    region: phase_space.Region
    scale: float
    factor: float
    target: str = "proton"


def matrix(evolution: Evolution, term: Term) -> FloatArray:
    """Return the matrix K (flavours × nodes, flavours × nodes) for which a term is f·K·f, for a flattened PDF f."""
    alpha_s, to_partons = evolution.at(term.scale)
    g2 = 4 * np.pi * alpha_s
    events = phase_space.sample(term.region)
    beam_nodes, at_x1 = grid.sparse_interpolation(events.x1)
    target_nodes, at_x2 = grid.sparse_interpolation(events.x2)
    weighted_at_x1 = at_x1 * events.weight

    # This is the cross section as a matrix (partons × beam nodes, partons × target nodes) on x·f at the term's scale.
    n_partons = len(grid.PARTONS)
    partonic = np.zeros((n_partons * len(beam_nodes), n_partons * len(target_nodes)))
    for channel in term.process(events, g2):
        by_nodes = weighted_at_x1 * channel.squared @ at_x2.T
        partonic += np.kron(channel.partons @ TARGETS[term.target], by_nodes)

    to_beam = to_partons[:, beam_nodes].reshape(-1, to_partons.shape[-1])
    to_target = to_partons[:, target_nodes].reshape(-1, to_partons.shape[-1])
    return term.factor * to_beam.T @ partonic @ to_target
