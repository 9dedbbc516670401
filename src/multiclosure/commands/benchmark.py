"""`multiclosure benchmark`: the cost of a study's fits on one core."""

from pathlib import Path

from multiclosure import provenance
from multiclosure.card.model import LEAST_SQUARES
from multiclosure.errors import StudyError
from multiclosure.fit import benchmark as timing
from multiclosure.fit import engine, portable
from multiclosure.jobs import prepare
from multiclosure.jobs.replicas import Fitter
from multiclosure.jobs.resolve import fitted_entries, study_of
from multiclosure.plan import Arm
from multiclosure.storage.layout import Layout

TRAINED = 12


def benchmark(layout: Layout, save: Path | None = None) -> dict[str, object]:
    """Time replicas of the card's first λ. The caller has limited the process to one thread."""
    model = layout.card["model"]
    if layout.card["sets"] or model["kind"] == "linear" or model["optimiser"] == LEAST_SQUARES:
        raise StudyError("This study's replicas are solved or read, and not trained, so it has no epochs to time.")
    prepare.check_data(layout)
    study = study_of(layout)
    inputs = prepare.assemble(study, fitted_entries(study))
    fitter, cpu = Fitter(layout.spec, inputs, Arm(layout.card["lambdas"][0])), engine.open_device("cpu")
    compression = fitter.compression()
    replicas, _ = fitter.draw((0, k) for k in range(TRAINED if fitter.settings.kind == "genetic" else engine.CPU_BATCH))
    if save is not None:
        portable.save(save, compression.problem, replicas[:TRAINED])
    in_torch = timing.time_torch(compression, replicas, fitter.settings, cpu)
    figures = {"us_per_replica_epoch": in_torch}
    if fused := fitter.settings.kind == "network" and engine.has_kernel(compression, cpu):
        # A few replicas of hadronic data cost ten times the others, so their mean needs the whole batch.
        timed = replicas if compression.problem.hadronic else replicas[:TRAINED]
        figures = timing.time_kernel(compression, timed, fitter.settings)
    figures |= {"us_per_replica_epoch_torch": in_torch, "sgemm_gflops": timing.sgemm_gflops()}
    return {key: round(value, 2) for key, value in figures.items()} | {
        "engine": "kernel" if fused else "torch",
        "points": inputs.covariance.n_points,
        "directions": len(compression.gram),
        "threads": 1,
        "hardware": provenance.processor(),
    }
