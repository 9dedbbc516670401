"""Write a view's figures. Those that no other view has already are drawn, on all the job's cores."""

import functools
import gc
import json
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from multiclosure import files
from multiclosure.report import catalogue, figures
from multiclosure.storage import copies
from multiclosure.storage.layout import Layout
from multiclosure.storage.results import results_of
from multiclosure.workflow import reuse, workers

OBJECTS_BETWEEN_COLLECTIONS = 200_000
"""A figure makes very many small objects, and Python's usual searches among them for garbage slow it down."""


def draw_figures(layout: Layout) -> None:
    folder = layout.view / "figures"
    hashes = {name: reuse.figure_hash(layout, catalogue.FIGURES[name]) for name in results_of(layout).figures}
    earlier = reuse.drawn_before(layout)
    to_draw = []
    for name, digest in hashes.items():
        if digest in earlier and all(copies.checksum(path) == value for path, value in earlier[digest].items()):
            for path in earlier[digest]:
                files.write(folder / path.name, path.read_bytes())
        else:
            to_draw.append(name)
    print("Drawing:", ", ".join(to_draw) or "nothing", file=sys.stderr, flush=True)
    cores = int(os.environ.get(workers.CORES, 1))
    with ProcessPoolExecutor(
        cores, multiprocessing.get_context("fork"), gc.set_threshold, (OBJECTS_BETWEEN_COLLECTIONS,)
    ) as pool:
        list(pool.map(functools.partial(_draw, layout.view), to_draw))
    listing = {
        digest: {path.name: copies.checksum(path) for path in folder.glob(f"{name}.???")}
        for name, digest in hashes.items()
    }
    files.write(layout.view / reuse.FIGURE_LIST, json.dumps(listing))


def _draw(view: Path, name: str) -> None:
    layout = Layout.load(view)
    for suffix, content in figures.render(name, layout.card, results_of(layout).tables).items():
        files.write(view / "figures" / f"{name}.{suffix}", content)
