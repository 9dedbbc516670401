"""Fit one block of replicas."""

import json
import time

from multiclosure import plan, provenance
from multiclosure.errors import StudyError
from multiclosure.jobs import anchors, existing, linear, logs, own_modules, replicas
from multiclosure.jobs.universes import Universes
from multiclosure.progress import Progress
from multiclosure.storage import parquet, schemas
from multiclosure.storage.layout import Layout


def fit_block(layout: Layout, arm: plan.Arm, block: plan.Block) -> None:
    start, card = time.monotonic(), layout.card
    inputs = anchors.load(layout, arm, whole=arm.kind == plan.ABC, to_fit=True).fitted()
    abc = card["flagging"] and card["flagging"]["abc"]
    if card["sets"]:
        rows = existing.read_block(layout, inputs, arm, block)
    elif card["model"]["kind"] == "linear":
        rows = linear.solve_block(Universes(layout.spec, inputs, arm, abc), block)
    else:
        fitter = replicas.Fitter(layout.spec, inputs, arm, abc)
        progress = Progress(logs.TRAINING, len(block) * fitter.settings.epochs)
        rows = replicas.fit(fitter.compression(), *fitter.draw(block), fitter.settings, card["device"], progress.update)
    model = layout.spec["model"]
    if "imports" in model and own_modules.hashes(model["source"]) != model["imports"]:
        raise StudyError("A module that the custom model imports changed during the run. Run the study again.")
    parquet.write(
        layout.block(arm, block),
        [row | {"fit": fit, "replica": replica} for row, (fit, replica) in zip(rows, block, strict=True)],
        schemas.BLOCK,
        made_from=layout.key,
        points=str(inputs.covariance.n_points),
        parameters=str(inputs.truth.size),
        seconds=f"{time.monotonic() - start:.1f}",
        provenance=json.dumps(provenance.here(card["device"])),
    )
