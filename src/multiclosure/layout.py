"""Where one run of a card keeps its files. Standard library only: every cluster job's Snakefile loads this."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from multiclosure import files, plan
from multiclosure.plan import Arm, Block

SHARE = Path(__file__).parent / "share"
"""The Snakefile, rules, cards and profiles that ship with the package."""

TABLES = ("estimators", "deltas", "pdfs", "replicas")
FLAG_TABLES = ("refits", "flags", "flag_rates")
FIGURES = ("estimators", "deltas", "pdfs", "fits")
FLAG_FIGURES = ("flag_rates",)


def products(tables: tuple[str, ...], figures: tuple[str, ...]) -> list[str]:
    """These tables' and figures' files and the report, relative to a view or to the study's folder."""
    written = [f"tables/{name}.{suffix}" for name in tables for suffix in ("parquet", "csv")]
    return [*written, *(f"figures/{name}.png" for name in figures), "report.html"]


@dataclass(frozen=True)
class Layout:
    """`root` is the study's folder, `card` the resolved card and `spec` all that a replica depends on."""

    root: Path
    card: dict[str, Any]
    spec: dict[str, Any]
    view_hash: str

    @classmethod
    def load(cls, view: Path) -> Self:
        """The layout that `freeze` left in a view."""
        card, spec = (json.loads((view / name).read_bytes()) for name in ("card.json", "spec.json"))
        return cls(view.parents[1], card, spec, view.name)

    def freeze(self) -> None:
        files.write(self.fits / "spec.json", json.dumps(self.spec, indent=1))
        files.write(self.view / "spec.json", json.dumps(self.spec, indent=1))
        files.write(self.view / "card.json", json.dumps(self.card, indent=1))

    @property
    def key(self) -> str:
        return plan.digest(self.spec)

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
    def tables(self) -> tuple[str, ...]:
        return TABLES + FLAG_TABLES if self.refits else TABLES

    @property
    def figures(self) -> tuple[str, ...]:
        trained = tuple(name for name in FIGURES if name != "fits" or not self.card["sets"])
        return trained + FLAG_FIGURES if self.refits else trained

    @property
    def products(self) -> list[str]:
        return products(self.tables, self.figures)

    @property
    def refits(self) -> list[Arm]:
        flagging = self.card["flagging"] or {"lambdas": []}
        return [Arm(lam, name) for lam in flagging["lambdas"] for name in flagging["datasets"]]

    @property
    def arms(self) -> list[Arm]:
        """The plain fits of the scan, those that refits are compared with, and the refits."""
        lambdas = dict.fromkeys([*self.card["lambdas"], *(arm.lam for arm in self.refits)])
        return [*map(Arm, lambdas), *self.refits]

    def size(self, arm: Arm) -> tuple[int, int]:
        """How many fits and replicas the card wants of an arm."""
        wanted = self.card if arm.weighted is None and arm.lam in self.card["lambdas"] else self.card["flagging"]
        return wanted["fits"], wanted["replicas"]

    def stored(self, arm: Arm) -> Arm:
        """The arm whose blocks serve this one. With no inconsistent dataset, every λ has the same fits."""
        scanned = self.card["sets"] or any(entry["role"] == "inconsistent" for entry in self.spec["datasets"])
        return arm if scanned else Arm(1.0, arm.weighted)

    def block(self, arm: Arm, block: Block) -> Path:
        return self.fits / str(self.stored(arm)) / f"{block}.parquet"

    def block_log(self, block: Path) -> Path:
        return self.fits / "logs" / block.relative_to(self.fits).with_suffix(".log")

    def blocks(self, arm: Arm) -> tuple[list[Block], list[Block]]:
        """The finished blocks that an arm needs, and those still to fit."""
        finished = plan.finished_blocks(self.fits / str(self.stored(arm)))
        return plan.cover(finished, *self.size(arm), self.card["replicas_per_job"])

    def missing(self) -> dict[Path, Block]:
        """Every block still to fit."""
        return {self.block(arm, block): block for arm in self.arms for block in self.blocks(arm)[1]}

    def summary(self, arm: Arm) -> Path:
        return self.view / "summaries" / f"{arm}.parquet"

    def estimates(self, lam: float, table: str) -> Path:
        return self.view / "estimates" / repr(lam) / f"{table}.parquet"

    def comparison(self, arm: Arm) -> Path:
        return self.view / "comparisons" / f"{arm}.parquet"
