"""Where one run of a card keeps its files. Standard library only: every cluster job's Snakefile loads this."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from multiclosure import files, hashing, plan, products
from multiclosure.errors import StudyError
from multiclosure.plan import Arm, Block

SHARE = Path(__file__).parents[1] / "share"
"""The Snakefile, rules, cards and profiles that ship with the package."""

ESTIMATES = (
    "estimators",
    "universes",
    "variances",
    "deltas",
    "conditioning",
    "points",
    "pdfs",
    "parameters",
    "verdicts",
    "checks",
    "pulls",
)
DETAILS = ("ellipses", "samples", "correlations", "levels")
TESTS = ("likelihood", "null_likelihood", "expected", "roc")


def views_on_show(root: Path) -> list[Path]:
    """The view that a study's folder shows, if there is one."""
    return [root / "views" / stamp.name.removeprefix(".shown-") for stamp in root.glob(".shown-*")]


def _read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        raise StudyError(f"{path} is missing or damaged. Run the study again to remake it.") from None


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
        card, spec = (_read_json(view / name) for name in ("card.json", "spec.json"))
        return cls(view.parents[1], card, spec, view.name)

    @classmethod
    def on_show(cls, root: Path) -> Self:
        """That of the view whose report and tables are at the top of a study's folder."""
        if not (shown := views_on_show(root)):
            raise StudyError(f"{root} holds no finished study. Name the folder of its report, as in results/demo.")
        return cls.load(shown[0])

    @property
    def frozen(self) -> dict[Path, dict[str, Any]]:
        """The files that `freeze` writes, with their content."""
        return {
            self.fits / "spec.json": self.spec,
            self.view / "spec.json": self.spec,
            self.view / "card.json": self.card,
        }

    def freeze(self) -> None:
        for path, content in self.frozen.items():
            text = json.dumps(content, indent=1).encode()
            if not path.exists() or path.read_bytes() != text:
                files.write(path, text)

    @property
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
    def tables(self) -> list[str]:
        return products.chosen(products.TABLES, self.card)

    @property
    def products(self) -> list[str]:
        return products.files(self.card)

    @property
    def measured(self) -> bool:
        return self.card["truth"]["measured"]

    @property
    def lambdas(self) -> list[float]:
        """Those of the scan, and any others that are flagged."""
        return list(dict.fromkeys([*self.card["lambdas"], *(self.card["flagging"] or {"lambdas": []})["lambdas"]]))

    @property
    def reference(self) -> float:
        """The λ of the scan that is nearest to consistent data."""
        return min(self.card["lambdas"], key=lambda lam: abs(lam - 1))

    @property
    def starts(self) -> list[Arm]:
        """The t0 iterations of measured data."""
        return [Arm(1.0, kind=f"{plan.START}{k}") for k in range(self.card["t0_iterations"] * self.measured)]

    def before(self, arm: Arm) -> Arm | None:
        """The iteration whose anchor an arm needs."""
        earlier = self.starts[: self.starts.index(arm)] if arm in self.starts else self.starts
        return earlier[-1] if earlier else None

    @property
    def compared(self) -> list[Arm]:
        """The arms that are set against a plain one: weighted refits, real and null, and ABC universes."""
        if not (flagging := self.card["flagging"]):
            return []
        kinds = {"": flagging["datasets"], plan.NULL: flagging["datasets"] if flagging["null_fits"] else []}
        kinds[plan.ABC] = flagging["abc"]["datasets"] if flagging["abc"] else []
        return [Arm(lam, name, kind) for kind, names in kinds.items() for lam in flagging["lambdas"] for name in names]

    def baseline(self, arm: Arm) -> Arm:
        """The plain arm that one of those is set against."""
        return Arm(arm.lam, kind=plan.NULL if arm.kind == plan.NULL else "")

    @property
    def arms(self) -> list[Arm]:
        compared = self.compared
        levels = [Arm(self.reference, kind=kind) for kind in plan.LEVELS if self.card["components"]]
        without = [Arm(1.0, name, plan.WITHOUT) for name in self.card["flagging"]["datasets"]] if self.measured else []
        plain = [*self.starts, *map(Arm, self.lambdas), *map(self.baseline, compared)]
        return list(dict.fromkeys([*plain, *compared, *levels, *without]))

    def size(self, arm: Arm) -> tuple[int, int]:
        """How many fits and replicas the card wants of an arm."""
        flagging = self.card["flagging"]
        if arm.kind in (plan.NULL, plan.ABC):
            universes = flagging["null_fits"] if arm.kind == plan.NULL else flagging["abc"]["universes"]
            return universes, flagging["replicas"]
        wanted = self.card if arm.dataset is None and arm.lam in self.card["lambdas"] else flagging
        return 1 if self.measured or arm.kind in plan.LEVELS else wanted["fits"], wanted["replicas"]

    def folder(self, arm: Arm) -> Path:
        """That of the blocks which serve an arm. With no inconsistent dataset, every λ has the same fits.

        What ABC universes depend on beyond the key is in their folder's name.
        """
        scanned = self.card["sets"] or any(entry["role"] == "inconsistent" for entry in self.spec["datasets"])
        name = str(arm if scanned else replace(arm, lam=1.0))
        if arm.kind == plan.ABC:
            name = name.replace("/abc-", f"/abc.{self.card['flagging']['abc']['digests'][arm.dataset]}-")
        return self.fits / name

    def block(self, arm: Arm, block: Block) -> Path:
        return self.folder(arm) / f"{block}.parquet"

    def anchor(self, arm: Arm) -> Path:
        return self.fits / f"{arm.kind}.parquet"

    def block_log(self, block: Path) -> Path:
        return self.fits / "logs" / block.relative_to(self.fits).with_suffix(".log")

    def blocks(self, arm: Arm) -> tuple[list[Block], list[Block]]:
        """The finished blocks that an arm needs, and those still to fit."""
        finished = plan.finished_blocks(self.folder(arm))
        return plan.cover(finished, *self.size(arm), self.card["replicas_per_job"])

    def missing(self) -> dict[Path, Block]:
        """Every block still to fit."""
        return {self.block(arm, block): block for arm in self.arms for block in self.blocks(arm)[1]}

    def summary(self, arm: Arm) -> Path:
        return self.view / "summaries" / f"{arm}.parquet"

    def piece(self, name: str) -> Path:
        return self.view / "pieces" / f"{name}.parquet"

    def pieces(self, lam: float | str) -> dict[str, Path]:
        """By table, the part that the estimators of this λ give."""
        return {name: self.piece(f"{lam}/{name}") for name in ESTIMATES if name in self.tables}

    def tests(self, lam: float | str) -> dict[str, Path]:
        """The same for its likelihood tests."""
        return {name: self.piece(f"{lam}/{name}") for name in TESTS}

    @property
    def details(self) -> dict[str, Path]:
        return {name: self.piece(name) for name in DETAILS if name in self.tables}

    def comparison(self, arm: Arm) -> Path:
        return self.view / "comparisons" / f"{arm}.parquet"
