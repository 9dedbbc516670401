"""Where a study keeps its files. `docs/results.md` shows the folders."""

import copy
import functools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from multiclosure import files, hashing, plugins
from multiclosure.card.card import Card, Size
from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.closure.scenarios import ABC, REPAIRED, Scenario
from multiclosure.errors import StudyError
from multiclosure.storage.blocks import REPAIRS, Block, Cover, cover, finished_blocks


@dataclass(frozen=True)
class Layout:
    """The files of one card's results."""

    root: Path
    """The study's folder."""
    resolved: dict[str, Any]
    """The card as it is stored, with every default written out. `card` and `study` are its typed forms."""
    spec: dict[str, Any]
    """All that a replica depends on."""
    view_hash: str

    @classmethod
    def load(cls, view: Path) -> Self:
        """The layout that `freeze` left in a view."""
        return cls(view.parents[1], _read_json(view / "card.json"), _read_json(view / "spec.json"), view.name)

    @classmethod
    def on_show(cls, root: Path) -> Self:
        """The layout of the view whose report and tables are at the top of a study's folder."""
        shown = views_on_show(root)
        if not shown:
            raise StudyError(f"{root} holds no finished study. Name the folder of its report, as in results/demo.")
        return cls.load(shown[0])

    @functools.cached_property
    def card(self) -> Card:
        """The card's keys. Results of any earlier version have these, and reading them runs no user's code."""
        return self._typed(Card)

    @functools.cached_property
    def study(self) -> Study:
        """The card with its model and theory, for a run of this version. This runs the card's plug-ins."""
        plugins.load(self.card.plugins)
        return self._typed(Study)

    def _typed[C: Card](self, cls: type[C]) -> C:
        """The stored card also has the notes of `keys.resolved_card`, which are no keys."""
        keys = self.resolved | {"flagging": copy.deepcopy(self.resolved["flagging"])}
        fracs_from_model = keys.pop("fracs_from_model", ())
        keys.pop("repair_digest", None)
        if keys["flagging"] and keys["flagging"]["abc"]:
            del keys["flagging"]["abc"]["digests"]
        return cls.model_validate(keys).noting_fracs_from_model(fracs_from_model)

    @property
    def frozen(self) -> dict[Path, dict[str, Any]]:
        """The files that `freeze` writes, with their content."""
        return {
            self.fits / "spec.json": self.spec,
            self.view / "spec.json": self.spec,
            self.view / "card.json": self.resolved,
        }

    def freeze(self) -> None:
        """Store the card and the spec, so that jobs never read the user's card, which may change meanwhile."""
        for path, content in self.frozen.items():
            files.write_if_changed(path, json.dumps(content, indent=1))

    @functools.cached_property
    def key(self) -> str:
        return hashing.digest(self.spec)

    @property
    def fits(self) -> Path:
        return self.root / "fits" / self.key

    @property
    def view(self) -> Path:
        return self.root / "views" / self.view_hash

    @property
    def stamp(self) -> Path:
        """Its presence says that the study's folder shows this view."""
        return self.root / f".shown-{self.view_hash}"

    @property
    def lock(self) -> Path:
        return self.root / ".lock"

    @property
    def fit_problem(self) -> Path:
        """The file of the fitted datasets, which every card with this key shares."""
        return self.fits / "inputs.parquet"

    @property
    def whole_problem(self) -> Path:
        """The file of all datasets, with any templates and prior, which the analysis reads."""
        return self.view / "inputs.parquet"

    @functools.cached_property
    def scenarios(self) -> dict[Scenario, Size]:
        return scenarios.sizes(self.card)

    def folder(self, scenario: Scenario) -> Path:
        """The folder of the blocks that serve a scenario. Its name has a hash of whatever else they depend on."""
        name = str(scenarios.fitted_as(self.card, scenario))
        if scenario.kind == ABC:
            digest = self.resolved["flagging"]["abc"]["digests"][scenario.dataset]
            name = name.replace(f"/{ABC}-", f"/{ABC}.{digest}-")
        if scenario.kind == REPAIRED:
            name += f".{self.resolved['repair_digest']}"
        return self.fits / name

    def repairs_file(self, scenario: Scenario, block: Block) -> Path:
        return self.folder(scenario) / REPAIRS / f"{block}.parquet"

    def block(self, scenario: Scenario, block: Block) -> Path:
        return self.folder(scenario) / f"{block}.parquet"

    def blocks(self, scenario: Scenario) -> Cover:
        """The finished blocks that a scenario needs, and those still to fit."""
        fits, replicas = scenarios.size(self.card, scenario)
        return cover(finished_blocks(self.folder(scenario)), fits, replicas, self.card.replicas_per_job or replicas)

    def missing(self) -> dict[Path, Block]:
        """Every block still to fit."""
        return {
            self.block(scenario, block): block for scenario in self.scenarios for block in self.blocks(scenario).missing
        }

    def logs_of(self, folder: Path) -> Path:
        """The folder that has the logs of a folder of blocks."""
        return self.fits / "logs" / folder.relative_to(self.fits)

    def anchor(self, iteration: Scenario) -> Path:
        """The file of a t0 iteration's mean."""
        return self.fits / f"{iteration.kind}.parquet"

    def summary(self, scenario: Scenario) -> Path:
        return self.view / "summaries" / f"{scenario}.parquet"

    def pieces(self, step: str, *, is_test: bool) -> Path:
        """The folder of a step's pieces. In it, each is at SCENARIO/TABLE.parquet."""
        return self.view / ("comparisons" if is_test else "pieces") / step

    def table(self, name: str) -> Path:
        return self.view / "tables" / f"{name}.parquet"


def views_on_show(root: Path) -> list[Path]:
    """The view that a study's folder shows, if there is one."""
    return [root / "views" / stamp.name.removeprefix(".shown-") for stamp in root.glob(".shown-*")]


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except FileNotFoundError, ValueError:
        raise StudyError(f"{path} is missing or damaged. Run the study again to remake it.") from None
