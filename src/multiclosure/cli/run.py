"""`multiclosure run` and `scan`: check a card, and hand it to Snakemake."""

import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from multiclosure.api.preflight import check_files
from multiclosure.card.reading import find_card
from multiclosure.card.yaml_text import parse_changes
from multiclosure.layout import SHARE
from multiclosure.workflow import control, planning


def run(
    study: str, options: list[str], cores: int | None, results: Path, changes: list[str], varied: Sequence[str] = ()
) -> None:
    """This process becomes Snakemake, which is given the `options`. If keys are `varied`, it runs their scan."""
    is_dry = not {"-n", "--dry-run", "--dryrun"}.isdisjoint(options)
    # Here a mistake is one line, with none of Snakemake's around it.
    studies, folder = planning.studies_of(find_card(study), parse_changes(changes), varied, results)
    for each in studies:
        if not is_dry:
            planning.download(each)
        check_files(planning.resolve(each, folder, planning_only=is_dry).study)
    request = {"card": str(find_card(study).resolve()), "results": str(results), "set": changes, "vary": varied}
    os.environ[control.REQUEST] = json.dumps(request)
    command = [sys.executable, "-m", "snakemake", "--quiet", "rules", "host", "--snakefile", str(SHARE / "Snakefile")]
    command += ["--workflow-profile", str(SHARE / "profiles/default")]  # not that of some other workflow here
    os.execv(sys.executable, [*command, "--cores", str(cores or "all"), *options])
