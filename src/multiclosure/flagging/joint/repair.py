"""The automatic repair of one universe."""

from dataclasses import replace

import numpy as np

from multiclosure.arrays import FloatArray
from multiclosure.closure.experiments import experiments
from multiclosure.closure.repair import Repair
from multiclosure.closure.universe import Universe
from multiclosure.flagging.joint import candidates
from multiclosure.flagging.joint.evidence import Evidence
from multiclosure.flagging.joint.search import Search


def find_repair(universe: Universe, replicas: FloatArray, *, may_tie_parameters: bool) -> Repair:
    """The terms that this universe's data need, judging by the `replicas` of its plain fit. See `Evidence.of`.

    Every significant excess first gets the form that explains it best. A fit absorbs much of a missing systematic,
    so the residuals can be far from significant although the result is biased. Therefore each dataset and experiment
    then gets a smooth source at its most likely size, whether that is significant or not.

    If two datasets disagree and nothing says which is wrong, then blaming one would make the fit trust the other. So
    each gets the term that it would need alone.
    """
    evidence = Evidence.of(universe, replicas, may_tie_parameters=may_tie_parameters)
    forms = evidence.forms
    every = [candidate for name in universe.covariance.parts for candidate in candidates.of_dataset(forms, name)]
    every += candidates.of_experiments(forms, experiments(universe.problem, universe.scenario.lam))
    search = Search(evidence)
    search.extend(every)
    search.settle([candidate for candidate in every if candidate.is_generic])

    rivals = [(finding.term, finding.gain) for finding in search.rivals]
    by_gain = sorted([*zip(search.terms, search.gains, strict=True), *rivals], key=lambda pair: -round(pair[1], 3))
    # The sizes are rounded, so that a card which lists them has exactly the terms that were checked.
    terms = [replace(term, size=float(f"{term.size:.3g}")) for term, _ in by_gain]
    return Repair(terms, [gain for _, gain in by_gain], np.concatenate(list(forms.predictions.values())))
