"""What a card does not take from a runcard, and why."""

import textwrap
from collections.abc import Iterator
from typing import Any

from multiclosure.card.runcards.reading import Settings

NO_SUCH_SETTING = "A card has no such setting"
REASONS = {
    "t0pdfset t0theoryid": "In a closure test, t0 is the truth",
    "trvlseed nnseed mcseed filterseed seed rngalg": "All draws come from the card's seed, and differ from n3fit's",
    "activation_per_layer": "The card has tanh: its hidden layers are all tanh, all sigmoid or all relu",
    "initializer": "The weights start from glorot_normal",
    "fitbasis": "The fit is in the EVOL basis, with eight flavours and no charm asymmetry",
    "sum_rules": "The momentum and valence sum rules are always imposed",
    "feature_scaling_points": "The network takes x and ln x, and keeps its large-x exponents",
    "weight": "Datasets are weighted only by `flagging`",
    "theorycovmatconfig": "No theory covariance is computed. A card can read one, as `theory_covariance`",
    "hyperscan_config kfold": "Hyperparameters are not searched",
    "trial_specs": "The hyperparameters of a search are not fetched",
    "load load_weights_from_fit": "Every replica starts from random weights",
    "fiatlux": "There is no photon PDF",
    "description debug maxcores parallel_models save savepseudodata tensorboard custom_group": "No effect on the fits",
    "errorsize printpdf4gen rancutmethod rancutprob rancuttrnval combocuts dymasscut_max dymasscut_min jetcfactcut "
    "jetptcut_lhc jetptcut_tev jetycut_lhc jetycut_tev wptcut_lhc mutprob mutsize pos": "n3fit ignores these too",
}
REASON_OF = {key: reason for keys, reason in REASONS.items() for key in keys.split()}
WIDTH = 116


class Notes:
    """By reason: the settings, each with the datasets or flavours that have it."""

    def __init__(self) -> None:
        self._found: dict[str, dict[str, list[str]]] = {}

    def add(self, setting: str, reason: str, of: str | None = None) -> None:
        owners = self._found.setdefault(reason, {}).setdefault(setting, [])
        if of is not None:
            owners.append(of)

    def add_leftovers(self, settings: Settings, place: str = "", of: str | None = None) -> None:
        """Every setting that has not been taken out."""
        for dotted, value in _leaves(settings, place):
            reason = REASON_OF.get(dotted.rpartition(".")[2], NO_SUCH_SETTING)
            shown = "" if isinstance(value, dict) else f" = {textwrap.shorten(repr(value), 60, placeholder=' …')}"
            self.add(dotted + shown, reason, of)

    def lines(self) -> list[str]:
        """One paragraph for each reason. No line break of the runcard's own survives, so they can be comments."""
        found = []
        for reason, settings in self._found.items():
            listed = [
                f"{setting} of {', '.join(owners)}" if owners else setting for setting, owners in settings.items()
            ]
            words = " ".join(f"- {'; '.join(listed)}. {reason}.".split())
            found += textwrap.wrap(words, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False)
        return ["Not carried over:", *found] if found else []


def _leaves(node: Any, dotted: str) -> Iterator[tuple[str, Any]]:
    """A section that has a reason of its own counts as one setting. An empty value asks for nothing."""
    if isinstance(node, dict) and dotted.rpartition(".")[2] not in REASON_OF:
        for key, value in node.items():
            yield from _leaves(value, f"{dotted}.{key}".removeprefix("."))
    elif node not in (None, [], {}):
        yield dotted, node
