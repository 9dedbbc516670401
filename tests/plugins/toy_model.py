"""A model in one file: least squares that ignores all correlations, with a ridge."""

import numpy as np

import multiclosure as mc


class Ridge(mc.Model):
    kind: str = "ridge"
    strength: float = 0.0

    def fit_replica(self, universe, replica):
        data, _ = universe.replica_data(replica)
        _, forward = universe.problem.linearise(np.zeros((1, len(universe.problem.parameters))))
        weighed = forward.T / universe.covariance.matrix().diagonal()
        return np.linalg.solve(weighed @ forward + self.strength * np.eye(len(weighed)), weighed @ data)

    def description(self):
        return f"The model is a <ridge> of strength {self.strength:g}."
