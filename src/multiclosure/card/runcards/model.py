"""A runcard's network, optimiser and constraints."""

import statistics
import typing

from multiclosure.card.runcards.notes import Notes
from multiclosure.card.runcards.reading import Settings, section
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.fit import network, schedule
from multiclosure.models import Network
from multiclosure.models.fit_inputs import usual_end
from multiclosure.models.trained import USUAL_CHI2_THRESHOLD, Flavour

LEARNING_RATES = {"Nadam": 0.001, "Adam": 0.01}
"""The optimisers that we have, with n3fit's default rates."""
CLIP_NORM, CHI2_THRESHOLD = 1.0, 10.0
"""n3fit's defaults."""


def take_model(runcard: Settings, notes: Notes) -> Settings:
    parameters, model = section(runcard, "parameters"), Settings()
    for key, ours in ("epochs", "epochs"), ("stopping_patience", "patience"):
        if key in parameters:
            model[ours] = parameters.pop(key)
    if (threshold := parameters.pop("threshold_chi2", CHI2_THRESHOLD)) != USUAL_CHI2_THRESHOLD:
        model["chi2_threshold"] = threshold
    if "nodes_per_layer" in parameters:  # the last has a unit for each flavour
        model["layers"] = parameters.pop("nodes_per_layer")[:-1]
    hidden = len(model.get("layers", Network().layers))
    for activation in network.ACTIVATIONS:
        if parameters.get("activation_per_layer") == [activation] * hidden + ["linear"]:
            model["activation"] = activation if hidden else Network().activation
            del parameters["activation_per_layer"]
    if optimiser := section(parameters, "optimizer"):
        model |= _optimiser(optimiser, notes)
    if exponents := _preprocessing(runcard, notes):
        model["preprocessing"] = exponents
    return model


def _optimiser(given: Settings, notes: Notes) -> Settings:
    name = given.pop("optimizer_name")
    if name not in LEARNING_RATES:  # its rate would mean something else to Nadam
        notes.add(f"The optimiser {name}, with its settings", "The card has Nadam, with NNPDF4.0's rate and clipping")
        given.clear()
        return {}
    rate, clip_norm = given.pop("learning_rate", LEARNING_RATES[name]), given.pop("clipnorm", CLIP_NORM)
    return {"optimiser": name.lower(), "learning_rate": rate, "clip_norm": clip_norm}


def _preprocessing(runcard: Settings, notes: Notes) -> Settings:
    """With feature scaling n3fit has no large-x exponent, which our network cannot do without."""
    fitting, found = section(runcard, "fitting"), Settings()
    if str(fitting.get("fitbasis")).startswith("POLARIZED"):
        raise StudyError(f"The basis {fitting['fitbasis']} is polarised, and only unpolarised PDFs are fitted.")
    usual = dict(zip(typing.get_args(Flavour), network.EXPONENTS, strict=True))
    for given in fitting.pop("basis", None) or ():
        if (flavour := given.pop("fl")) not in usual:
            notes.add("The exponents", f"The fitted flavours are {', '.join(usual)}", of=flavour)
            continue
        alpha, beta = given.pop("smallx"), given.pop("largex", None)
        if beta is None or section(runcard, "parameters").get("feature_scaling_points"):
            beta = list(usual[flavour][1])
        if (tuple(alpha), tuple(beta)) != usual[flavour]:
            found[flavour] = {"alpha": alpha, "beta": beta}
        if given.pop("trainable", True):
            notes.add("Trainable exponents", "The exponents stay as they are drawn", of=flavour)
        notes.add_leftovers(given, of=flavour)
    return found


def take_constraints(runcard: Settings, card: Settings, notes: Notes) -> None:
    model = card["model"]
    start, ends = _multipliers(runcard, "positivity", "posdatasets", model, notes)
    card["positivity"], threshold = list(ends), section(runcard, "parameters.positivity").pop("threshold", None)
    if ends:
        model["positivity_start"] = start
        if threshold is not None:
            model["positivity_threshold"] = threshold
        if unusual := {name: end for name, end in ends.items() if end != usual_end(name)}:
            model["positivity_end"] = unusual
    start, ends = _multipliers(runcard, "integrability", "integdatasets", model, notes)
    card["integrability"] = list(ends)
    if ends:
        model["integrability_start"] = start
        model["integrability_end"] = _one_for_all(ends, "last", "integrability", notes)


def _multipliers(runcard: Settings, kind: str, key: str, model: Settings, notes: Notes) -> tuple[float, Settings]:
    """The first multiplier, and each set's last.

    n3fit multiplies by a factor every 100 epochs. Of that factor, the first value and `maxlambda`, it uses two.
    """
    rising = section(runcard, f"parameters.{kind}")
    first, factor, ends = rising.pop("initial", None), rising.pop("multiplier", None), Settings()
    for given in section(runcard, kind).pop(key, None) or ():
        name = catalogue.renamed(given.pop("dataset"))["dataset"]
        ends[name] = float(given.pop("maxlambda") if "maxlambda" in given else given.pop("poslambda"))
        notes.add_leftovers(given, of=name)
    if factor is None or not ends:
        return float(1 if first is None else first), ends
    rise = float(factor) ** (float(model.get("epochs", Network.usual_epochs)) // schedule.RAISE_EVERY)
    if first is None:
        return _one_for_all({name: end / rise for name, end in ends.items()}, "first", kind, notes), ends
    return float(first), dict.fromkeys(ends, float(first) * rise)


def _one_for_all(values: dict[str, float], which: str, kind: str, notes: Notes) -> float:
    commonest = max(statistics.multimode(values.values()))
    for name, value in values.items():
        if value != commonest:
            notes.add(
                f"The {which} multiplier {value:.4g}", f"The {kind} sets share one, which is {commonest:.4g}", name
            )
    return commonest
