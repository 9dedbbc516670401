"""`multiclosure run`: check a card, and hand it to Snakemake."""

import json
import os
import sys
from pathlib import Path

from multiclosure.api.preflight import check_files
from multiclosure.card.reading import find_card
from multiclosure.cli import studies
from multiclosure.layout import SHARE
from multiclosure.workflow import control


def run(study: str, options: list[str], cores: int | None, results: Path, changes: list[str]) -> None:
    """This process becomes Snakemake, which is given the `options`."""
    is_dry = not {"-n", "--dry-run", "--dryrun"}.isdisjoint(options)
    # Here a mistake is one line, with none of Snakemake's around it.
    check_files(studies.of_card(study, changes, results, download=not is_dry, planning_only=is_dry).study)
    request = {"card": str(find_card(study).resolve()), "results": str(results), "set": changes}
    os.environ[control.REQUEST] = json.dumps(request)
    command = [sys.executable, "-m", "snakemake", "--quiet", "rules", "host", "--snakefile", str(SHARE / "Snakefile")]
    command += ["--workflow-profile", str(SHARE / "profiles/default")]  # not that of some other workflow here
    os.execv(sys.executable, [*command, "--cores", str(cores or "all"), *options])
