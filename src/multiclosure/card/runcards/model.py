"""Carry over a runcard's network, optimiser and constraints."""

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

N3FIT_LEARNING_RATES = {"Nadam": 0.001, "Adam": 0.01}
"""The optimisers that a card can have, with n3fit's default rates."""

N3FIT_CLIP_NORM = 1.0
N3FIT_CHI2_THRESHOLD = 10.0


def take_model(runcard: Settings, notes: Notes) -> Settings:
    """Take the network and its training out of the runcard, and return them as a card's `model`."""
    parameters = section(runcard, "parameters")
    model: Settings = {}
    if "epochs" in parameters:
        model["epochs"] = parameters.pop("epochs")
    if "stopping_patience" in parameters:
        model["patience"] = parameters.pop("stopping_patience")
    chi2_threshold = parameters.pop("threshold_chi2", N3FIT_CHI2_THRESHOLD)
    if chi2_threshold != USUAL_CHI2_THRESHOLD:
        model["chi2_threshold"] = chi2_threshold
    if "nodes_per_layer" in parameters:  # the last layer is the output, with a unit for each flavour
        model["layers"] = parameters.pop("nodes_per_layer")[:-1]
    n_hidden = len(model.get("layers", Network().layers))
    for activation in network.ACTIVATIONS:
        if parameters.get("activation_per_layer") == [activation] * n_hidden + ["linear"]:
            model["activation"] = activation if n_hidden else Network().activation
            del parameters["activation_per_layer"]
    optimiser = section(parameters, "optimizer")
    if optimiser:
        model |= _take_optimiser(optimiser, notes)
    if scaling_points := parameters.pop("feature_scaling_points", None):
        model |= {"feature_scaling": True, "feature_scaling_points": scaling_points}
    fitting = section(runcard, "fitting")
    if fitting.get("fitbasis") == "CCBAR_ASYMM":
        del fitting["fitbasis"]
        model["charm_asymmetry"] = True
    exponents = _take_preprocessing(fitting, model, notes)
    if exponents:
        model["preprocessing"] = exponents
    return model


def _take_optimiser(optimiser: Settings, notes: Notes) -> Settings:
    name = optimiser.pop("optimizer_name")
    if name not in N3FIT_LEARNING_RATES:  # its rate would mean something else to Nadam
        notes.add(f"The optimiser {name}, with its settings", "The card has Nadam, with NNPDF4.0's rate and clipping")
        optimiser.clear()
        return {}
    return {
        "optimiser": name.lower(),
        "learning_rate": optimiser.pop("learning_rate", N3FIT_LEARNING_RATES[name]),
        "clip_norm": optimiser.pop("clipnorm", N3FIT_CLIP_NORM),
    }


def _take_preprocessing(fitting: Settings, model: Settings, notes: Notes) -> Settings:
    """Return the ranges of the exponents α and β of each flavour whose ranges are not a card's defaults."""
    if str(fitting.get("fitbasis")).startswith("POLARIZED"):
        raise StudyError(f"The basis {fitting['fitbasis']} is polarised, and only unpolarised PDFs are fitted.")
    usual = Network(charm_asymmetry="charm_asymmetry" in model).exponents
    defaults = dict(zip(typing.get_args(Flavour), usual, strict=False))
    exponents: Settings = {}
    for settings in fitting.pop("basis", None) or ():
        flavour = settings.pop("fl")
        if flavour not in defaults:
            notes.add("The exponents", f"The fitted flavours are {', '.join(defaults)}", of=flavour)
            continue
        default_alpha, default_beta = defaults[flavour]
        alpha = settings.pop("smallx")
        beta = settings.pop("largex", None)
        if beta is None or "feature_scaling" in model:  # with feature scaling, n3fit ignores β
            if tuple(alpha) != default_alpha:
                exponents[flavour] = {"alpha": alpha}
        elif (tuple(alpha), tuple(beta)) != (default_alpha, default_beta):
            exponents[flavour] = {"alpha": alpha, "beta": beta}
        if settings.pop("trainable", True):
            notes.add("Trainable exponents", "The exponents stay as they are drawn", of=flavour)
        notes.add_leftovers(settings, of=flavour)
    return exponents


def take_constraints(runcard: Settings, card: Settings, notes: Notes) -> None:
    """Move the positivity and integrability sets, and their Lagrange multipliers, from the runcard to the card.

    The card must have its `model` already.
    """
    model = card["model"]
    first, last_by_set = _take_multipliers(runcard, "positivity", "posdatasets", model, notes)
    card["positivity"] = list(last_by_set)
    threshold = section(runcard, "parameters.positivity").pop("threshold", None)
    if last_by_set:
        model["positivity_start"] = first
        if threshold is not None:
            model["positivity_threshold"] = threshold
        not_default = {name: last for name, last in last_by_set.items() if last != usual_end(name)}
        if not_default:
            model["positivity_end"] = not_default

    first, last_by_set = _take_multipliers(runcard, "integrability", "integdatasets", model, notes)
    card["integrability"] = list(last_by_set)
    if last_by_set:
        model["integrability_start"] = first
        model["integrability_end"] = _shared_multiplier(last_by_set, "last", "integrability", notes)


def _take_multipliers(
    runcard: Settings, constraint: str, list_key: str, model: Settings, notes: Notes
) -> tuple[float, dict[str, float]]:
    """Return the first multiplier of one kind of constraint, and the last multiplier of each of its sets.

    n3fit raises a multiplier by a factor every 100 epochs. Any two of that factor, the first value and `maxlambda`
    fix the third, and if all three are given it ignores `maxlambda`.

    Args:
        runcard: The runcard.
        constraint: "positivity" or "integrability".
        list_key: The key under which the runcard lists that constraint's sets.
        model: The card's `model`, for its number of epochs.
        notes: What is not carried over is recorded here.
    """
    parameters = section(runcard, f"parameters.{constraint}")
    first = parameters.pop("initial", None)
    factor = parameters.pop("multiplier", None)
    last_by_set = {}
    for settings in section(runcard, constraint).pop(list_key, None) or ():
        name = catalogue.renamed(settings.pop("dataset"))["dataset"]
        last_by_set[name] = float(settings.pop("maxlambda" if "maxlambda" in settings else "poslambda"))
        notes.add_leftovers(settings, of=name)
    if factor is None or not last_by_set:
        return float(1 if first is None else first), last_by_set

    n_raises = float(model.get("epochs", Network.usual_epochs)) // schedule.RAISE_EVERY
    total_rise = float(factor) ** n_raises
    if first is None:
        first_by_set = {name: last / total_rise for name, last in last_by_set.items()}
        return _shared_multiplier(first_by_set, "first", constraint, notes), last_by_set
    return float(first), dict.fromkeys(last_by_set, float(first) * total_rise)


def _shared_multiplier(by_set: dict[str, float], first_or_last: str, constraint: str, notes: Notes) -> float:
    """Return the commonest of the sets' multipliers, where a card has one for all, and note the sets that differ."""
    commonest = max(statistics.multimode(by_set.values()))
    reason = f"The {constraint} sets share one, which is {commonest:.4g}"
    for name, multiplier in by_set.items():
        if multiplier != commonest:
            notes.add(f"The {first_or_last} multiplier {multiplier:.4g}", reason, of=name)
    return commonest
