"""Rank all datasets by the evidence that they lack an uncertainty, each given what those before it lack."""

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.flagging.joint import candidates
from multiclosure.flagging.joint.candidates import Finding, best_of
from multiclosure.flagging.joint.evidence import Evidence
from multiclosure.flagging.joint.search import Search

TOYS = 9999
"""With so many, the smallest p-value is 1e-4."""
TOYS_AT_A_TIME = 1000


def largest_gains_of_toys(evidence: Evidence, generator: np.random.Generator) -> FloatArray:
    """The largest gain (toys,) of any form in any dataset, in toy universes that lack nothing.

    A p-value against these is corrected for the numbers of datasets and of forms, and for their correlations.
    """
    every = [
        candidate for name in evidence.covariance.parts for candidate in candidates.of_dataset(evidence.forms, name)
    ]
    spectra = list(candidates.spectra(every, evidence))
    largest = []
    for start in range(0, TOYS, TOYS_AT_A_TIME):
        toys = evidence.toys(generator, min(TOYS_AT_A_TIME, TOYS - start))
        largest.append(np.max([spectrum.gains(toys) for spectrum in spectra], axis=0))
    return np.concatenate(largest)


def rank(evidence: Evidence, threshold: float) -> dict[str, Finding]:
    """Each dataset's finding, by its name.

    While the best dataset gains more than the `threshold`, it is given the terms that it needs, and the others are
    tested again. So a dataset that is merely in tension with a faulty one is not blamed. But one that explains the
    excess about as well is not cleared, and keeps its finding.
    """
    untested = {name: list(candidates.of_dataset(evidence.forms, name)) for name in evidence.covariance.parts}
    search = Search(evidence)
    findings: dict[str, Finding] = {}
    suspects: list[Finding] = []
    while untested:
        for name, of_dataset in untested.items():
            findings[name] = best_of(search.findings(of_dataset))
        worst = best_of([findings[name] for name in untested])
        if worst.gain <= threshold:
            break
        of_worst = untested.pop(worst.term.group)
        suspects += [
            findings[name] for name in untested if findings[name].gain > threshold and findings[name].rivals(worst)
        ]
        search.add([worst.term])
        search.extend(of_worst)
        search.settle([candidate for candidate in of_worst if candidate.is_generic])
    for suspect in suspects:
        findings[suspect.term.group] = best_of([findings[suspect.term.group], suspect])
    return findings
