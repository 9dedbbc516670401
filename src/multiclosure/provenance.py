"""The software and hardware that make a result."""

import contextlib
import functools
import hashlib
import platform
import re
from importlib import metadata
from pathlib import Path

PACKAGES = ("multiclosure", "nnpdf-data", "hoppet", "adani", "torch", "llvmlite", "numpy", "scipy", "snakemake")


@functools.cache
def code_hash(*parts: str) -> str:
    """A hash of the code and templates in these files and folders of the package, or in all of it."""
    package, digest = Path(__file__).parent, hashlib.sha256()
    for path in sorted([*package.rglob("*.py"), *package.glob("report/templates/*.html")]):
        if not parts or path.relative_to(package).parts[0] in parts:
            digest.update(path.read_bytes())
    return digest.hexdigest()


@functools.cache
def version(package: str) -> str:
    """The installed version of a package. Looking it up takes as long as writing a small Parquet file."""
    return metadata.version(package)


def processor() -> str:
    with contextlib.suppress(OSError):
        if name := re.search(r"^model name\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE):
            return name[1]
    return platform.machine()


def here(device: str = "cpu") -> dict[str, str]:
    about = {"hardware": processor(), "system": platform.system(), "python": platform.python_version()}
    if device == "cuda":
        import torch

        about["hardware"] += f", {torch.cuda.get_device_name()}"
    for package in PACKAGES:
        with contextlib.suppress(metadata.PackageNotFoundError):
            about[package] = version(package)
    return about
