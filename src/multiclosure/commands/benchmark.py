"""`multiclosure benchmark`: the cost of a study's fits on one core."""

from multiclosure import provenance
from multiclosure.fit import benchmark as timing
from multiclosure.jobs import prepare
from multiclosure.jobs.blocks import Fitter
from multiclosure.layout import Layout
from multiclosure.study import Study


def benchmark(layout: Layout) -> dict[str, object]:
    """Time a job of the card's size, at its first λ. The caller has limited the process to one thread."""
    prepare.check_data(layout)
    inputs = prepare.assemble(Study.model_validate(layout.card), prepare.fitted_entries(layout))
    fitter = Fitter(layout.spec, inputs, layout.arms[0])
    compression, count = fitter.compression(), layout.card["replicas_per_job"]
    replicas, _ = fitter.draw((0, replica) for replica in range(count))
    return {
        "us_per_replica_epoch": round(timing.us_per_replica_epoch(compression, replicas, fitter.settings), 2),
        "sgemm_gflops": round(timing.sgemm_gflops(), 1),
        "replicas": count,
        "points": inputs.covariance.n_points,
        "directions": len(compression.gram),
        "threads": 1,
        "hardware": provenance.processor(),
    }
