"""A linear problem in users' tables: 10 parameters, and three fitted datasets that share one systematic."""

import in_process
import numpy as np
import pandas as pd
import pytest
from studies import Workspace

NAMES, POINTS = [f"p{k}" for k in range(10)], 60
FITTED = "first", "second", "third"


class Problem(Workspace):
    """`forward` and `covariance` are those of the fitted points, and `values` their measured values."""

    def __init__(self, folder, names=NAMES):
        super().__init__(folder, draws=True)
        folder.mkdir(parents=True, exist_ok=True)
        generator, x = np.random.default_rng(0), np.linspace(-1, 1, POINTS)
        self.truth, self.frames = np.concatenate([[50], generator.normal(0, 0.3, len(NAMES) - 1)]), {}
        self.save("truth", pd.DataFrame({"parameter": names, "value": self.truth}))
        for name in (*FITTED, "unseen"):
            forward = np.column_stack([np.ones(POINTS), generator.standard_normal((POINTS, len(NAMES) - 1))])
            own = {f"sys_{name}{k}": 0.7 * np.cos(k * np.arccos(x)) for k in range(4)}
            data = pd.DataFrame({"x": x, "value": forward @ self.truth, "stat": 1 + 0.2 * x, "sys_shared": 0.3} | own)
            self.save(f"{name}_forward", pd.DataFrame(forward, columns=names))
            self.save(name, data)
        stacked = pd.concat(self.frames[name] for name in FITTED).fillna(0)
        sources = stacked.filter(like="sys_").to_numpy()
        self.forward = np.vstack([self.frames[f"{name}_forward"] for name in FITTED])
        self.covariance = np.diag(stacked["stat"] ** 2) + sources @ sources.T
        self.values = generator.multivariate_normal(stacked["value"], self.covariance, method="cholesky")
        self.measure(self.values)

    def save(self, name, frame):
        self.frames[name] = frame
        frame.to_csv(self.folder / f"{name}.csv", index=False)

    def measure(self, values):
        for name, own in zip(FITTED, values.reshape(len(FITTED), -1), strict=True):
            self.save(name, self.frames[name].assign(value=own))

    def describe(self, second=None, **changes):
        """Write the card. `second` has more keys for that dataset."""
        more = {"second": second or {}, "unseen": {"role": "out"}}
        datasets = [
            {"dataset": name, "data": f"{name}.csv", "forward": f"{name}_forward.csv"} | more.get(name, {})
            for name in (*FITTED, "unseen")
        ]
        card = {"name": "linear", "theory": "tables", "truth": {"parameters": "truth.csv"}, "datasets": datasets}
        sizes = {"lambdas": [1.0], "fits": 200, "estimators": {"bootstrap": 40}}
        return self.write(card | sizes | {"model": {"kind": "linear"}}, **changes)

    def analyse(self, **overrides):
        """The tables of the study, fitted in memory. Each is computed when it is first read."""
        return in_process.analyse(self.layout(**overrides).study)

    def report(self, tables, **overrides):
        return in_process.report(self.layout(**overrides), tables)


class Line(Problem):
    """A straight line through one dataset, in any `unit`."""

    def __init__(self, folder, points=40, unit=1.0, slope=0.5, **systematics):
        Workspace.__init__(self, folder)
        folder.mkdir(parents=True, exist_ok=True)
        x, self.frames = np.linspace(-1, 1, points), {}
        self.save("truth", pd.DataFrame({"parameter": ["offset", "slope"], "value": [unit, slope * unit]}))
        self.save("line_forward", pd.DataFrame({"offset": 1.0, "slope": x}))
        self.save("line", pd.DataFrame({"x": x, "value": 0.0, "stat": 0.1 * unit} | systematics))

    def describe(self, role="in", **changes):
        datasets = [{"dataset": "line", "data": "line.csv", "forward": "line_forward.csv", "role": role}]
        card = {"name": "line", "theory": "tables", "truth": {"parameters": "truth.csv"}, "datasets": datasets}
        sizes = {"lambdas": [1.0], "fits": 25, "replicas": 20, "estimators": {"bootstrap": 2}}
        return self.write(card | sizes | {"model": {"kind": "linear"}}, **changes)


def estimates(tables, group, lam=1.0, table="estimators"):
    rows = tables[table]
    return rows[(rows["group"] == group) & (rows["lambda"] == lam)].set_index("estimator")


def assert_as_forecast(tables, group, lam=1.0, names=("R_b", "R_bv", "xi_1sigma", "bias", "variance")):
    found, expected = (estimates(tables, group, lam, table) for table in ("estimators", "forecast"))
    for name in names:
        assert found["value"][name] == pytest.approx(expected["value"][name], abs=3 * found["error"][name]), name
