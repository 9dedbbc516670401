"""Names for the array types, and a choice among equivalent bases that is the same on every machine."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import NDArray

FloatArray = NDArray[np.float64]
IntArray = NDArray[np.int64]
BoolArray = NDArray[np.bool_]


def orientation(columns: FloatArray) -> FloatArray:
    """The rotation Q (k, k) for which B·Q depends on B (n, k) only through B·Bᵀ.

    Eigenvectors and singular vectors are not unique: their signs, and any mixture of those with equal values, differ
    between processors. Random numbers that multiply them would then give other draws. But for fixed vectors G, the
    decomposition Bᵀ·G = Q·R is unique once the diagonal of R is positive, and Q turns along with B.

    >>> b = np.array([[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]])
    >>> turned = b @ [[0.6, 0.8], [0.8, -0.6]]
    >>> np.allclose(b @ orientation(b), turned @ orientation(turned))
    True
    """
    fixed = np.random.default_rng(0).standard_normal(columns.shape[::-1]).T
    rotation, triangle = np.linalg.qr(columns.T @ fixed)
    return rotation * np.where(triangle.diagonal() < 0, -1, 1)


def merged(groups: Iterable[Sequence[int] | IntArray], size: int) -> list[IntArray]:
    """Join the `groups` of numbers below `size` that overlap. The result is in the order of their smallest numbers.

    >>> [group.tolist() for group in merged([[3, 1], [2], [0, 3]], 4)]
    [[0, 1, 3], [2]]
    """
    leader = list(range(size))
    is_used = np.zeros(size, bool)

    def leader_of(number: int) -> int:
        while leader[number] != number:
            leader[number] = number = leader[leader[number]]
        return number

    for group in groups:
        is_used[group] = True
        leaders = {leader_of(number) for number in group}
        smallest = min(leaders)
        for other in leaders:
            leader[other] = smallest
    members: dict[int, list[int]] = {}
    for number in np.flatnonzero(is_used).tolist():
        members.setdefault(leader_of(number), []).append(number)
    return [np.array(group) for group in members.values()]
