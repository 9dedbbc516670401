"""Write one universe of the `dis` study at λ = 1 as n3fit wants it: data, tables, a runcard and a profile."""

import json
import shutil
import typing
from pathlib import Path

import numpy as np
import yaml

from multiclosure import Problem
from multiclosure.card.constraints import INTEGRABILITY
from multiclosure.card.data import DatasetInput
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.data import catalogue
from multiclosure.fit.loss import support
from multiclosure.models.fit_inputs import used_nodes, usual_end
from multiclosure.models.trained import Flavour
from multiclosure.theory import grid
from multiclosure.theory.forward import Observable

THEORY, FIT = 40_000_000, 0
EVOLUTION_IDS = np.array([100, 21, 200, 203, 208, 103, 108, 115, 215])


def in_sample(preset: str = "nnpdf40") -> Problem:
    """The fitted data, with the flavours and the constraints of this method."""
    study = read_study(find_card("dis"), {"model.preset": preset}).resolved("cpu")
    return study.load_problem(study.in_sample)


def write(folder: Path, ours: Problem) -> None:
    _write_data(folder / "commondata", ours)
    _write_tables(folder / "tables", ours)
    _write_t0_set(folder / "lhapdf/unused")
    kinds = "fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs"
    profile = {"nnpdf_share": str(folder / "share"), "data_path": [str(folder / "commondata")]}
    (folder / "nnprofile.yaml").write_text(yaml.safe_dump(profile | {f"{kind}_urls": [] for kind in kinds}))


def _write_data(root: Path, ours: Problem) -> None:
    """The level-1 data in place of the measured values. Every uncertainty is scaled to the truth and made
    additive, which gives n3fit our covariance whatever its t0 set is."""
    level1 = ours.level1(ours.card.seed, FIT)
    for entry, data in zip(ours.entries, ours.measurements, strict=True):
        folder, about = root / catalogue.folder(entry).name, catalogue.metadata(entry)
        if not folder.exists():
            shutil.copytree(catalogue.folder(entry), folder)
        rows, count = ours.covariance.rows[data.name], int(about["ndata"])
        scale = np.where(
            [each.treatment == "MULT" for each in data.sources], (ours.level0[rows] / data.values)[:, None], 1
        )
        values, sizes = np.ones(count), np.ones((count, len(data.sources)))
        values[data.index], sizes[data.index] = level1[rows], data.sizes * scale
        uncertainties = {
            "definitions": {each.name: {"treatment": "ADD", "type": each.type} for each in data.sources},
            "bins": [{each.name: size for each, size in zip(data.sources, row, strict=True)} for row in sizes.tolist()],
        }
        (name,) = about["data_uncertainties"]
        (folder / name).write_text(yaml.dump(uncertainties, Dumper=yaml.CSafeDumper, sort_keys=False))
        (folder / about["data_central"]).write_text(yaml.safe_dump({"data_central": values.tolist()}))


def _write_tables(folder: Path, ours: Problem) -> None:
    """Each table as (rows, channels, x[, x]) with every uncut row, for `pineappl_tables.py`."""
    folder.mkdir(parents=True, exist_ok=True)
    ids = EVOLUTION_IDS[: len(ours.truth)]
    for each in [*ours.observables, *ours.positivity, *ours.integrability]:
        about = catalogue.metadata(DatasetInput(dataset=each.name))
        nodes = _nodes(ours, each)
        x, count = np.append(grid.X, 1)[nodes], int(about["ndata"])
        tables = _tables(each).reshape(len(_tables(each)), len(each.index), -1, grid.NODES)
        parts = np.pad(tables, [(0, 0)] * 3 + [(0, 1)])[..., nodes] * x  # of f, not x·f
        if each.is_hadronic:
            pairs = sum(np.einsum("pax,pby->pabxy", parts[k], parts[k + 1]) for k in (0, 2))
            operands = [pairs.reshape(len(pairs), -1, len(x), len(x))]
            channels = np.array([(a, b) for a in ids for b in ids])
        else:
            operands, channels = list(parts), ids[:, None]
        for names, operand in zip(about["theory"]["FK_tables"], operands, strict=True):
            kept = support(np.abs(operand).reshape(len(operand), len(channels), -1).max(axis=2)).any(axis=0)
            whole = np.zeros((count, kept.sum(), *operand.shape[2:]))
            whole[each.index] = operand[:, kept] / float(about["theory"].get("conversion_factor", 1))
            for name, piece in zip(names, np.array_split(whole, len(names)), strict=True):
                np.savez(folder / name, table=piece, x=x, channels=channels[kept])


def _tables(observable: Observable) -> np.ndarray:
    return np.concatenate([part for part in (observable.numerator, observable.denominator) if part is not None])


def _nodes(ours: Problem, observable: Observable) -> np.ndarray:
    """Which of our nodes, followed by x = 1, are those of a set's table."""
    if ours.card.model.feature_scaling:  # each set has its own, so that both codes find the same scaling
        used = used_nodes(observable)
        return np.append(used, used[-1])
    if observable.name in INTEGRABILITY:
        return np.append(used_nodes(observable), False)
    # One grid for all the others, from the first node that is used: n3fit is fastest that way.
    first = min(used_nodes(each).argmax() for each in [*ours.observables, *ours.positivity])
    return np.append(np.arange(grid.NODES) >= first, False)


def _write_t0_set(folder: Path) -> None:
    """n3fit insists on a t0 set, though no uncertainty here depends on it."""
    folder.mkdir(parents=True, exist_ok=True)
    x, q = np.append(grid.X, 1), [1.0, 2.0, 4.0, 8.0]
    info = {
        "Format": "lhagrid1",
        "NumMembers": 1,
        "ErrorType": "replicas",
        "Flavors": list(grid.PARTONS),
        "AlphaS_Type": "ipol",
    }
    info |= {"AlphaS_Qs": q, "AlphaS_Vals": [0.3] * 4, "XMin": grid.X_MIN, "XMax": 1, "QMin": 1, "QMax": 8}
    (folder / "unused.info").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in info.items()))
    lines = [x, q, grid.PARTONS, *([(1 - each) ** 3] * len(grid.PARTONS) for each in x for _ in q)]
    body = "".join(" ".join(map(str, line)) + "\n" for line in lines)
    (folder / "unused_0000.dat").write_text(f"PdfType: central\nFormat: lhagrid1\n---\n{body}---\n")


def runcard(ours: Problem, epochs: int) -> str:
    """The method of this problem's study, from the constants that our own fit uses."""
    study, model = ours.card, ours.card.model
    settings = model.settings()
    basis = [
        {"fl": name, "trainable": False, "smallx": list(alpha)}
        | ({} if model.feature_scaling else {"largex": list(beta)})
        for name, (alpha, beta) in zip(typing.get_args(Flavour), model.exponents, strict=False)
    ]
    scaling = {"feature_scaling_points": model.feature_scaling_points} if model.feature_scaling else {}
    positivity = [{"dataset": each.name, "maxlambda": usual_end(each.name)} for each in ours.positivity]
    integrability = [{"dataset": name, "maxlambda": settings.integrability_end} for name in INTEGRABILITY]
    return yaml.safe_dump(
        {
            "description": "One universe of multiclosure's DIS study",
            "dataset_inputs": [entry.model_dump(include={"dataset", "variant", "frac"}) for entry in study.in_sample],
            "datacuts": {"t0pdfset": "unused", "q2min": 3.49, "w2min": 12.5},
            "theory": {"theoryid": THEORY},
            "trvlseed": 1,
            "nnseed": 2,
            "mcseed": 3,
            "genrep": True,
            "diagonal_basis": study.splits_diagonally,
            "diagonal_frac": study.usual_frac,
            "parallel_models": True,
            "maxcores": 1,
            "parameters": {
                "nodes_per_layer": [*model.layers, len(basis)],
                "activation_per_layer": ["tanh", "tanh", "linear"],
                "initializer": "glorot_normal",
                "optimizer": {
                    "optimizer_name": "Nadam",
                    "learning_rate": model.learning_rate,
                    "clipnorm": model.clip_norm,
                },
                "epochs": epochs,
                "positivity": {"initial": settings.positivity_start},
                "integrability": {"initial": settings.integrability_start},
                "stopping_patience": settings.patience if epochs == settings.epochs else 1.0,
                "layer_type": "dense",
                "dropout": 0.0,
                "threshold_chi2": settings.chi2_threshold,
                **scaling,
            },
            "fitting": {
                "fitbasis": "CCBAR_ASYMM" if model.charm_asymmetry else "EVOL",
                "savepseudodata": False,
                "basis": basis,
            },
            "positivity": {"posdatasets": positivity},
            "integrability": {"integdatasets": integrability},
        }
    )
