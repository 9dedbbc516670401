"""Write one universe of the `dis` study at λ = 1 as n3fit wants it: data, tables, a runcard and a profile."""

import json
import shutil
import typing
from pathlib import Path

import numpy as np
import yaml

from multiclosure import Problem
from multiclosure.card.data import DatasetInput
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.data import catalogue
from multiclosure.fit.loss import support
from multiclosure.models.fit_inputs import usual_end
from multiclosure.models.trained import Flavour
from multiclosure.theory import grid
from multiclosure.theory.forward import Observable

STUDY = read_study(find_card("dis")).resolved("cpu")
THEORY, FIT = 40_000_000, 0
EVOLUTION_IDS = np.array([100, 21, 200, 203, 208, 103, 108, 115])


def in_sample() -> Problem:
    return STUDY.load_problem(STUDY.in_sample)


def write(folder: Path) -> None:
    ours = in_sample()
    _write_data(folder / "commondata", ours)
    _write_tables(folder / "tables", ours)
    _write_t0_set(folder / "lhapdf/unused")
    kinds = "fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs"
    profile = {"nnpdf_share": str(folder / "share"), "data_path": [str(folder / "commondata")]}
    (folder / "nnprofile.yaml").write_text(yaml.safe_dump(profile | {f"{kind}_urls": [] for kind in kinds}))


def _write_data(root: Path, ours: Problem) -> None:
    """The level-1 data in place of the measured values. Every uncertainty is scaled to the truth and made
    additive, which gives n3fit our covariance whatever its t0 set is."""
    level1 = ours.level1(STUDY.seed, FIT)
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
    # One grid for all but integrability, from the first node that is used: n3fit is fastest that way.
    shared = [*ours.observables, *ours.positivity]
    first = min(_used(each).any(axis=(0, 1)).argmax() for each in shared)
    for each in [*shared, *ours.integrability]:
        about = catalogue.metadata(DatasetInput(dataset=each.name))
        nodes = slice(first, None) if each.name not in catalogue.INTEGRABILITY else slice(1)
        x, count = grid.X[nodes], int(about["ndata"])
        parts = (
            _tables(each).reshape(len(_tables(each)), len(each.index), -1, grid.NODES)[..., nodes] * x
        )  # of f, not x·f
        if each.is_hadronic:
            pairs = sum(np.einsum("pax,pby->pabxy", parts[k], parts[k + 1]) for k in (0, 2))
            operands = [pairs.reshape(len(pairs), -1, len(x), len(x))]
            channels = np.array([(a, b) for a in EVOLUTION_IDS for b in EVOLUTION_IDS])
        else:
            operands, channels = list(parts), EVOLUTION_IDS[:, None]
        for names, operand in zip(about["theory"]["FK_tables"], operands, strict=True):
            kept = support(np.abs(operand).reshape(len(operand), len(channels), -1).max(axis=2)).any(axis=0)
            whole = np.zeros((count, kept.sum(), *operand.shape[2:]))
            whole[each.index] = operand[:, kept] / float(about["theory"].get("conversion_factor", 1))
            for name, piece in zip(names, np.array_split(whole, len(names)), strict=True):
                np.savez(folder / name, table=piece, x=x, channels=channels[kept])


def _tables(observable: Observable) -> np.ndarray:
    return np.concatenate([part for part in (observable.numerator, observable.denominator) if part is not None])


def _used(observable: Observable) -> np.ndarray:
    return support(np.vstack(_tables(observable))).reshape(-1, len(grid.FLAVOURS), grid.NODES)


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


def runcard(epochs: int) -> str:
    """The NNPDF4.0 methodology, from the constants that our own fit uses."""
    model = STUDY.model
    settings = model.settings()
    exponents = [
        (name, list(a), list(b)) for name, (a, b) in zip(typing.get_args(Flavour), model.exponents, strict=True)
    ]
    positivity = [{"dataset": name, "maxlambda": usual_end(name)} for name in catalogue.POSITIVITY]
    integrability = [{"dataset": name, "maxlambda": settings.integrability_end} for name in catalogue.INTEGRABILITY]
    return yaml.safe_dump(
        {
            "description": "One universe of multiclosure's DIS study",
            "dataset_inputs": [entry.model_dump(include={"dataset", "variant", "frac"}) for entry in STUDY.in_sample],
            "datacuts": {"t0pdfset": "unused", "q2min": 3.49, "w2min": 12.5},
            "theory": {"theoryid": THEORY},
            "trvlseed": 1,
            "nnseed": 2,
            "mcseed": 3,
            "genrep": True,
            "diagonal_basis": False,
            "parallel_models": True,
            "maxcores": 1,
            "parameters": {
                "nodes_per_layer": [*model.layers, len(grid.FLAVOURS)],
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
            },
            "fitting": {
                "fitbasis": "EVOL",
                "savepseudodata": False,
                "basis": [{"fl": name, "trainable": False, "smallx": a, "largex": b} for name, a, b in exponents],
            },
            "positivity": {"posdatasets": positivity},
            "integrability": {"integdatasets": integrability},
        }
    )
