"""Install into an empty environment, and run a study away from the checkout. Run these with `make test-install`."""

import shutil
import subprocess
import sys

import pytest
from studies import CARD, ROOT, Workspace


@pytest.fixture(scope="module")
def environment(tmp_path_factory):
    """It starts empty. Its libraries take minutes to install, so the second test keeps those of the first."""
    folder = tmp_path_factory.mktemp("environment")
    subprocess.run([sys.executable, "-m", "venv", folder], check=True)
    yield folder
    shutil.rmtree(folder)  # gigabytes, which pytest would keep


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_study_runs_after_a_plain_install(environment, tmp_path, source):
    pip, package = [environment / "bin/pip", "--quiet"], f"git+{ROOT.as_uri()}"
    if source == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (package,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "uninstall", "--yes", "multiclosure"], check=True)
    subprocess.run([*pip, "install", "--no-compile", "-c", ROOT / "constraints.txt", package], check=True)

    study = Workspace(tmp_path / "my work", draws=True, forks=False).write(CARD, lambdas=[0.0], replicas=4)
    command, snakemake = environment / "bin/multiclosure", environment / "bin/snakemake"
    if source == "wheel":
        assert "2576 in sample" in study.call(command, "check", "dis")
        study.call(command, "run", study.card)
    else:
        study.call(command, "init", ".")
        study.call(snakemake, "--cores", 2, "--configfile", study.card)
    assert "Closure test: small" in (study.root / "report.html").read_text()
