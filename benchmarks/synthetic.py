"""Linear problems of any size, as the tables and the card that a user would write."""

from pathlib import Path

import numpy as np
import pandas as pd
import yaml


def write_study(
    folder: Path, *, datasets: int, points: int, parameters: int, is_measured: bool = False, **keys: object
) -> Path:
    """Write so many datasets of so many points each, which all share one systematic. Returns the card's path."""
    folder.mkdir(parents=True)
    generator = np.random.default_rng(0)
    names = [f"p{k}" for k in range(parameters)]
    truth = generator.standard_normal(parameters)
    pd.DataFrame({"parameter": names, "value": truth}).to_csv(folder / "truth.csv", index=False)
    entries = []
    for number in range(datasets):
        name = f"set{number}"
        forward = generator.standard_normal((points, parameters))
        stat = generator.uniform(0.5, 1.5, points)
        values = forward @ truth + stat * generator.standard_normal(points)
        data = pd.DataFrame({"x": np.linspace(0, 1, points), "value": values, "stat": stat, "sys_offset": 0.5})
        data.to_csv(folder / f"{name}.csv", index=False)
        pd.DataFrame(forward, columns=names).to_csv(folder / f"{name}_forward.csv", index=False, float_format="%.6g")
        entries.append({"dataset": name, "data": f"{name}.csv", "forward": f"{name}_forward.csv"})
    card = {"name": folder.name, "theory": "tables", "model": {"kind": "linear"}, "replicas": 10, "datasets": entries}
    if not is_measured:
        card |= {"truth": {"parameters": "truth.csv"}, "lambdas": [1.0], "fits": 10}
    path = folder / "card.yaml"
    path.write_text(yaml.safe_dump(card | keys))
    return path
