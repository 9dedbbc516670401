"""The manual's commands and snippets run, page by page, in one working folder. The cards there are cut down.

A block whose first line is `# NAME.yaml`, `.py` or `.csv` is saved as that file. One below a comment that starts with
`not run` is left out. Cluster commands are dry runs: tests/cluster has the real ones.
"""

import importlib
import re
import subprocess
import sys

import pytest
import yaml
from studies import BIN, QUICK, ROOT, Workspace

from multiclosure.report import catalogue
from multiclosure.storage import schemas

PAGES = ["first-study", "python", "results", "cluster", "own-data", "own-model", "nnpdf", "diagnosis"]
PAGES += ["repair", "comparing", "extending", "theory-errors"]
BLOCK = re.compile(r"(<!-- not run.*?-->\n)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SHELL = 'snakemake() { case "$*" in *--profile*) command snakemake "$@" -n ;; *) command snakemake "$@" ;; esac; }\n'
MARKDOWN = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def small(text):
    card = yaml.safe_load(text)
    if card.get("theory") == "tables" or "plugins" in card or "datasets" not in card:
        return text
    card["datasets"] = [each for k, each in enumerate(card["datasets"]) if k < 3 or "251GEV" in each["dataset"]]
    card["model"] = card.get("model", {}) | QUICK["model"]
    if card.get("flagging"):
        card["flagging"] = {"datasets": [card["datasets"][0]["dataset"]], "alpha": 0.5, "null_fits": 1}
    sizes = {"fits": 2, "replicas": 4, "lambdas": [1.0, 0.0], "positivity": [], "integrability": []}
    if card.get("truth") == "measured":
        del sizes["lambdas"]
    return yaml.safe_dump(card | sizes | {"estimators": QUICK["estimators"]})


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual")
    Workspace(folder).call("multiclosure", "init", ".")
    for card in folder.glob("config/*.yaml"):
        card.write_text(small(card.read_text()))
    return folder


@pytest.mark.parametrize("page", PAGES)
def test_a_pages_examples_run(page, folder, request, monkeypatch):
    monkeypatch.setenv("PATH", str(BIN), prepend=":")
    if page in ("nnpdf", "diagnosis", "repair"):  # the sample of FK tables stands for the whole theory
        shared = folder / f"share-{page}/theories"
        shared.mkdir(parents=True)
        (shared / "theory_40000000").symlink_to(request.getfixturevalue("reference") / "theory_sample")
        (profile := shared / "profile.yaml").write_text(f"nnpdf_share: {shared.parent}\ntheory_urls: []\n")
        monkeypatch.setenv("NNPDF_PROFILE_PATH", str(profile))
    blocks = BLOCK.findall((ROOT / f"docs/{page}.md").read_text())
    assert blocks
    for language, text in ((language, text) for skipped, language, text in blocks if not skipped):
        if named := re.match(r"# (\S+\.(?:yaml|yml|py|csv))\n", text):
            (folder / named[1]).write_text(small(text) if language == "yaml" else text[named.end() :])
        elif language != "text":
            command = {"sh": ["bash", "-ec", SHELL + text], "python": [sys.executable, "-c", text]}[language]
            done = subprocess.run(
                command, cwd=folder, env=Workspace(folder).environment, capture_output=True, text=True
            )
            assert done.returncode == 0, f"{text}\n{done.stdout}\n{done.stderr}"


@pytest.mark.parametrize("name", ["reference", "validation"])
def test_a_generated_page_is_current(name):
    script = importlib.import_module(name)
    assert script.PAGE.read_text() == script.page(), "run `make docs`"


def test_every_table_and_figure_is_in_the_manual():
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*)", (ROOT / "docs/results.md").read_text(), re.MULTILINE))
    of_repaired_fits = re.findall(r"`(repaired_\w+)`", (ROOT / "docs/results.md").read_text())
    assert {*rows, *of_repaired_fits} >= schemas.TABLES.keys()
    assert set(re.findall(r"`(\w+)`", (ROOT / "docs/report.md").read_text())) >= {
        *catalogue.FIGURES,
        *catalogue.SUMMARIES,
    }


@pytest.mark.parametrize("page", MARKDOWN, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], anchor
