"""`multiclosure import`: turn an n3fit runcard into a card.

Each setting is taken out of the runcard as it is honoured. What is left at the end is what the card lacks.
"""

import re
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from multiclosure import files
from multiclosure.card.data import DatasetInput
from multiclosure.card.model import Flavour, Model
from multiclosure.data import catalogue, cuts
from multiclosure.data.datasets import CORRELATED, load_dataset
from multiclosure.data.inconsistency import name_of
from multiclosure.errors import StudyError
from multiclosure.fit import network
from multiclosure.fit.problem import Settings as FitSettings
from multiclosure.jobs.replicas import strongest
from multiclosure.sections import explain, parse_yaml, without_spellings
from multiclosure.study import Study

Settings = dict[str, Any]

ALWAYS_SO: dict[str, Settings] = {
    "": {"genrep": True, "diagonal_basis": False, "double_precision": False, "resample_negative_pseudodata": False},
    "parameters": {"initializer": "glorot_normal", "layer_type": "dense", "dropout": 0},
    "parameters.positivity": {"multiplier": None},
    "parameters.integrability": {"multiplier": None},
    "fitting": {"fitbasis": "EVOL", "sum_rules": True, "genrep": True},
    "closuretest": {"fakedata": True, "fakenoise": True},
}
"""What multiclosure always does, by section."""

REASONS = {
    "t0pdfset": "t0 is the truth",
    "trvlseed|nnseed|mcseed|filterseed": "every draw comes from the card's one seed, and differs from n3fit's",
    "diagonal_basis": "points are split into training and validation as they are",
    "genrep|fakenoise|fakedata": "the card is a level-2 closure test, unless you set `level`",
    "optimizer_name": "the optimisers are Nadam and Adam",
    "activation_per_layer": "the hidden layers are all tanh, sigmoid or relu, and the last is linear",
    "trainable": "the exponents stay as they are drawn",
    "multiplier": "multipliers rise geometrically from their first value to their last",
    "description|debug|maxcores|parallel_models|save|savepseudodata": "it does not affect the fits",
}


def convert(path: Path, out: Path | None) -> None:
    if out is not None and out.exists():
        raise StudyError(f"{out} already exists, and import overwrites nothing.")
    runcard = parse_yaml(path.read_bytes(), str(path))
    if not isinstance(runcard, dict) or not isinstance(runcard.get("dataset_inputs"), list):
        raise StudyError(f"{path} is not an n3fit runcard: it has no list called 'dataset_inputs'.")
    runcard, notes = without_spellings(runcard), list[str]()
    try:
        card = _card(re.sub(r"[^\w-]+", "_", path.stem).strip("_-")[:50] or "imported", runcard, notes)
        catalogue.check_names(Study.model_validate(card))
    except ValidationError as error:
        raise StudyError(f"{path} does not give a valid card: {explain(Study, error)}") from None
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise StudyError(f"{path} is not laid out as an n3fit runcard is ({type(error).__name__}: {error}).") from None
    for key, value in _leaves(runcard, ""):
        last = key.rpartition(".")[2]
        reason = next((text for keys, text in REASONS.items() if last in keys.split("|")), "a card has no such setting")
        notes.append(f"{key} = {value!r:.80}: {reason}")
    lines = ["Not honoured:", *(f"- {' '.join(note.split())}" for note in notes)] if notes else []
    text = "".join(f"# {line}\n" for line in lines) + yaml.safe_dump(
        card, sort_keys=False, default_flow_style=None, width=120
    )
    if out is None:
        print(text, end="")
    else:
        files.write(out, text)
    if out is not None or not sys.stdout.isatty():
        print(*lines, sep="\n", file=sys.stderr)


def _card(name: str, runcard: Settings, notes: list[str]) -> Settings:
    for section, values in ALWAYS_SO.items():
        found = _section(runcard, section)
        for key in [key for key, value in values.items() if key in found and found[key] == value]:
            del found[key]
    datacuts, closure = _section(runcard, "datacuts"), _section(runcard, "closuretest")
    card: Settings = {"name": name, "theory": runcard["theory"].pop("theoryid"), "lambdas": [1.0]}
    if closure.get("faketheoryid") == card["theory"]:
        del closure["faketheoryid"]
    if "fakepdf" in closure:
        card["truth"] = {"lhapdf": closure.pop("fakepdf"), "member": 0}
    else:
        notes.append("the fit to measured data: the card is a closure test, with the built-in truth")
    if "filterseed" in closure:
        card["seed"] = closure["filterseed"]
    if datacuts.get("t0pdfset", ...) == card.get("truth", {}).get("lhapdf"):
        del datacuts["t0pdfset"]
    card["cuts"] = {key: datacuts.pop(key) for key in ("q2min", "w2min") if key in datacuts}
    card["model"] = _model(runcard)
    _constraints(runcard, card, notes)
    card["datasets"] = [_dataset(entry, notes) for entry in runcard["dataset_inputs"]]
    runcard["dataset_inputs"] = dict(
        zip((entry["dataset"] for entry in card["datasets"]), runcard["dataset_inputs"], strict=True)
    )
    if closure.pop("inconsistent_fakedata", False):
        _inconsistency(
            _section(closure, "inconsistent_data_settings") or runcard["inconsistent_data_settings"], card, notes
        )
    return card


def _renamed(name: str) -> Settings:
    """A dataset's present name, and the variant that an old name implies."""
    found = catalogue.read_yaml(catalogue.package() / "commondata/dataset_names.yml").get(name, name)
    return {"dataset": found} if isinstance(found, str) else found


def _dataset(given: Settings, notes: list[str]) -> Settings:
    entry = _renamed(given.pop("dataset"))
    if "sys" in given and "variant" in entry:
        entry["variant"] += f"_{given.pop('sys')}"
    entry |= {key: given.pop(key) for key in ("variant", "cfac", "frac") if key in given}
    if given.get("weight") == 1:
        del given["weight"]
    if entry.setdefault("frac", 1) >= 1:  # n3fit's default
        notes.append(f"{entry['dataset']} trains on all its points: here 75% train, and the rest validate")
        del entry["frac"]
    if not cuts.are_known(entry["dataset"]):
        notes.append(
            f"any cuts that validphys has for {entry['dataset']}: they are unknown here, so write them in its `cuts`"
        )
        entry["cuts"] = {}
    return entry


def _model(runcard: Settings) -> Settings:
    parameters, model = _section(runcard, "parameters"), dict[str, Any]()
    # With n3fit's own default, where it has one that differs from ours.
    for section, key, ours, default in (
        ("parameters", "epochs", "epochs", None),
        ("parameters", "stopping_patience", "patience", None),
        ("parameters", "threshold_chi2", "chi2_threshold", 10.0),
        ("parameters.optimizer", "learning_rate", "learning_rate", 1e-3),
        ("parameters.optimizer", "clipnorm", "clip_norm", 1.0),
        ("parameters.positivity", "initial", "positivity_start", 1.0),
        ("parameters.positivity", "threshold", "positivity_threshold", None),
        ("parameters.integrability", "initial", "integrability_start", 1.0),
    ):
        if (value := _section(runcard, section).pop(key, None) or default) is not None:
            model[ours] = value
    if model["chi2_threshold"] == FitSettings.chi2_threshold:
        del model["chi2_threshold"]
    if parameters.get("nodes_per_layer", [0])[-1] == len(network.EXPONENTS):
        model["layers"] = parameters.pop("nodes_per_layer")[:-1]
    hidden = len(model.get("layers", Model().layers))
    for activation in network.ACTIVATIONS:
        if parameters.get("activation_per_layer") == [activation] * hidden + ["linear"]:
            model["activation"] = parameters.pop("activation_per_layer")[0]
    if (optimiser := _section(runcard, "parameters.optimizer")).get("optimizer_name") in ("Nadam", "Adam"):
        model["optimiser"] = optimiser.pop("optimizer_name").lower()
    fitting = _section(runcard, "fitting")
    if "fitbasis" not in fitting:  # it was EVOL
        fitting["basis"] = {each.pop("fl"): each for each in fitting.get("basis", [])}
        for flavour, usual in zip(typing.get_args(Flavour), network.EXPONENTS, strict=True):
            if given := fitting["basis"].get(flavour):
                alpha, beta = given.pop("smallx"), given.pop("largex")
                if (tuple(alpha), tuple(beta)) != usual:
                    model.setdefault("preprocessing", {})[flavour] = {"alpha": alpha, "beta": beta}
                if not given.setdefault("trainable", True):  # n3fit's default
                    del given["trainable"]
    return model


def _constraints(runcard: Settings, card: Settings, notes: list[str]) -> None:
    ends: dict[str, dict[str, float]] = {}
    for kind, key in ("positivity", "posdatasets"), ("integrability", "integdatasets"):
        listed = _section(runcard, kind).get(key) or []
        ends[kind] = {_renamed(each.pop("dataset"))["dataset"]: float(each.pop("maxlambda")) for each in listed}
        card[kind] = list(ends[kind])
        if not listed:  # there is no penalty for these to set
            card["model"] = {key: value for key, value in card["model"].items() if not key.startswith(kind)}
    if unusual := {name: end for name, end in ends["positivity"].items() if end != strongest(name)}:
        card["model"]["positivity_end"] = unusual
    if ends["integrability"]:
        card["model"]["integrability_end"] = largest = max(ends["integrability"].values())
        for name, end in ends["integrability"].items():
            if end != largest:
                notes.append(f"maxlambda = {end:g} of {name}: the integrability sets share one, which is {largest:g}")


def _inconsistency(given: Settings, card: Settings, notes: list[str]) -> None:
    """validphys picks systematics by treatment and by type, where SPECIAL is any that has a shared name."""
    card["lambdas"] = [given.pop("sys_rescaling_factor")]
    treatments, types = given.pop("treatment_names"), given.pop("names_uncertainties")
    for kind in set(types) - {"SPECIAL", *CORRELATED}:
        notes.append(f"names_uncertainties has {kind}: λ multiplies only correlated systematics")
    entries = {entry["dataset"]: entry for entry in card["datasets"]}
    for name in (_renamed(each)["dataset"] for each in given.pop("inconsistent_datasets")):
        if name not in entries:
            notes.append(f"the inconsistent dataset {name}: it is not among dataset_inputs")
            continue
        data = load_dataset(DatasetInput(**entries[name]))
        sources = [data.sources[k] for k in data.systematics().values() if data.sources[k].treatment in treatments]
        chosen = [each for each in sources if (each.type if each.type in CORRELATED else "SPECIAL") in types]
        if not chosen:
            notes.append(
                f"the inconsistent dataset {name}: it has no systematic of the kinds chosen, so it stays consistent"
            )
            continue
        narrowed = {"systematics": list(map(name_of, chosen))} if chosen != sources else {}
        entries[name] |= {"role": "inconsistent", "inconsistency": {"treatments": list(treatments), **narrowed}}


def _section(runcard: Settings, dotted: str) -> Settings:
    for key in filter(None, dotted.split(".")):
        runcard = runcard.get(key) or {}
    return runcard


def _leaves(node: Any, path: str) -> Iterator[tuple[str, Any]]:
    if isinstance(node, list) and all(isinstance(each, dict) for each in node):
        node = dict(enumerate(node))
    if isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, f"{path}.{key}".removeprefix("."))
    else:
        yield path, node
