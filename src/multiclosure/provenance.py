"""The software and hardware that make a result."""

import contextlib
import platform
import re
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

PACKAGES = ("multiclosure", "nnpdf-data", "hoppet", "torch", "llvmlite", "numpy", "scipy", "snakemake")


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
        with contextlib.suppress(PackageNotFoundError):
            about[package] = version(package)
    return about
