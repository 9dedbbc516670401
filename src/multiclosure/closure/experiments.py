"""Which fitted datasets belong to one experiment."""

from collections import defaultdict

from multiclosure.closure.problem import Problem
from multiclosure.data.covariance import independent_groups


def experiments(problem: Problem, lam: float) -> dict[str, list[str]]:
    """By name, the datasets of each experiment that has several, sorted.

    They are the card's `flagging.groups`, if it has any. Otherwise NNPDF's datasets go by the first word of their
    names, and a user's own by the systematics that the fit is told they share at this λ.
    """
    names = sorted(problem.fitted_names)
    found: dict[str, list[str]] = defaultdict(list)
    if problem.card.flagging and problem.card.flagging.groups is not None:
        found |= {name: sorted(members) for name, members in problem.card.flagging.groups.items()}
    elif problem.parameters:
        told = problem.told(lam)
        for members in independent_groups({name: set(told.select([name]).experimental_labels) for name in names}):
            found["+".join(members) if len(members) < 4 else f"{members[0]} and {len(members) - 1} more"] = members
    else:
        for name in names:
            found[name.split("_")[0]].append(name)
    several = {name: members for name, members in sorted(found.items()) if len(members) > 1}
    return {f"all of {name}" if name in problem.roles else name: members for name, members in several.items()}
