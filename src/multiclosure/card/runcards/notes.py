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
    "fitbasis": "The fit is in the EVOL basis. `model.charm_asymmetry` would make it CCBAR_ASYMM",
    "sum_rules": "The momentum and valence sum rules are always imposed",
    "weight": "Datasets are weighted only by `flagging`",
    "theorycovmatconfig": "Only 3, 7 and 9 scale points of a theory that has them are carried over. A card can read "
    "any other covariance from a file, as `theory_covariance`",
    "hyperscan_config kfold": "Hyperparameters are not searched",
    "trial_specs": "Trials are not fetched, so the layers are NNPDF4.0's. List them as `model.architectures`",
    "load load_weights_from_fit": "Every replica starts from random weights",
    "fiatlux": "There is no photon PDF",
    "description debug maxcores parallel_models save savepseudodata tensorboard custom_group": "No effect on the fits",
    "errorsize printpdf4gen rancutmethod rancutprob rancuttrnval combocuts dymasscut_max dymasscut_min jetcfactcut "
    "jetptcut_lhc jetptcut_tev jetycut_lhc jetycut_tev wptcut_lhc mutprob mutsize pos": "n3fit ignores these too",
}
"""Why a card lacks a runcard's keys. Keys that have the same reason are listed together, with spaces between them."""

REASON_OF = {key: reason for keys, reason in REASONS.items() for key in keys.split()}
WIDTH = 116
"""The length of a line of notes, which leaves room for the # of a comment."""


class Notes:
    """The settings of a runcard that are not carried over, gathered by the reason for that."""

    def __init__(self) -> None:
        # For each reason and each of its settings, these are the datasets or flavours that have the setting.
        self._by_reason: dict[str, dict[str, list[str]]] = {}

    def add(self, setting: str, reason: str, of: str | None = None) -> None:
        """Record that a `setting` is not carried over. `of` is the dataset or flavour that has it, if there is one."""
        owners = self._by_reason.setdefault(reason, {}).setdefault(setting, [])
        if of is not None:
            owners.append(of)

    def add_leftovers(self, settings: Settings, prefix: str = "", of: str | None = None) -> None:
        """Record every setting that has not been taken out of a mapping, whose dotted key is `prefix`."""
        for dotted_key, value in _leaves(settings, prefix):
            setting = dotted_key
            if not isinstance(value, dict):
                setting += f" = {textwrap.shorten(repr(value), 60, placeholder=' …')}"
            self.add(setting, REASON_OF.get(_last_key(dotted_key), NO_SUCH_SETTING), of)

    def lines(self) -> list[str]:
        """Return the notes as lines of text, with a paragraph for each reason.

        No line break from the runcard survives, so each line can be made a comment.
        """
        if not self._by_reason:
            return []
        lines = ["Not carried over:"]
        for reason, settings in self._by_reason.items():
            listed = [
                f"{setting} of {', '.join(owners)}" if owners else setting for setting, owners in settings.items()
            ]
            paragraph = f"- {'; '.join(listed)}. {reason}."
            one_line = " ".join(paragraph.split())
            lines += textwrap.wrap(
                one_line, WIDTH, subsequent_indent="  ", break_long_words=False, break_on_hyphens=False
            )
        return lines


def _last_key(dotted_key: str) -> str:
    return dotted_key.rpartition(".")[2]


def _leaves(node: Any, dotted_key: str) -> Iterator[tuple[str, Any]]:
    """Yield the dotted key and the value of each setting in a nested mapping.

    A section that is in `REASON_OF` counts as one setting. An empty value asks for nothing, and is skipped.
    """
    if isinstance(node, dict) and _last_key(dotted_key) not in REASON_OF:
        for key, value in node.items():
            yield from _leaves(value, f"{dotted_key}.{key}".removeprefix("."))
    elif node not in (None, [], {}):
        yield dotted_key, node
