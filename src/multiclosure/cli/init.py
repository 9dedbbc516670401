"""`multiclosure init`: write a working folder, for use away from a checkout."""

from pathlib import Path

from rich.console import Console

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.layout import SHARE

SNAKEFILE = """# The rules come from the installed package. With no --configfile, the card is config/demo.yaml.
from multiclosure.layout import SHARE


include: str(SHARE / "Snakefile")


rule study:
    input:
        everything,
"""
LINKS = ("slurm", "slurm-gpu")
"""Snakemake looks for `--profile slurm` in ./slurm, and not in profiles/."""


def init(folder: Path, console: Console) -> None:
    shipped = [
        *(path for path in (SHARE / "config").rglob("*.*") if path.suffix != ".pyc"),
        *(SHARE / "profiles").rglob("*.yaml"),
    ]
    contents = {folder / "Snakefile": SNAKEFILE.encode()} | {
        folder / path.relative_to(SHARE): path.read_bytes() for path in shipped
    }
    for path in [*contents, *(folder / name for name in LINKS)]:
        if path.exists() or path.is_symlink():
            raise StudyError(f"{path} already exists, and init overwrites nothing. Name a new folder.")
    for path, content in contents.items():
        files.write(path, content)
    for name in LINKS:
        (folder / name).symlink_to(f"profiles/{name}")
    console.print(
        f"Wrote {folder}. There, `snakemake --cores all` runs the card config/demo.yaml.\n"
        "On a cluster, fill in profiles/cluster.yaml and run `snakemake --profile slurm`."
    )
