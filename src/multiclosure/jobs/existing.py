"""Blocks that are read from existing LHAPDF sets, in place of being fitted."""

from multiclosure import files, plan
from multiclosure.errors import StudyError
from multiclosure.fit import vetoes
from multiclosure.fit.chi2 import Metric
from multiclosure.jobs.inputs import Inputs
from multiclosure.rows import Row
from multiclosure.storage.layout import Layout
from multiclosure.theory import forward, lhapdf, pdfs

ABSENT = "absent"
"""The status of a block's places beyond a set's last replica."""


def read_block(layout: Layout, inputs: Inputs, arm: plan.Arm, block: plan.Block) -> list[Row]:
    """The sets' makers have had their own vetoes, so every replica counts."""
    metric, rows = Metric(inputs.given_covariance(arm).submatrices()), []
    for fit in block.fits:
        name = layout.card["sets"][repr(arm.lam)][fit]
        replicas, level1 = pdfs.replica_files(name), inputs.level1(layout.spec["seed"], fit, layout.spec["level"])
        members = replicas[block.replicas.start : block.replicas.stop]
        before = files.states(pdfs.with_info(replicas))
        if pdfs.members_hash(replicas) != layout.spec["sets"][repr(arm.lam)][fit]:
            raise StudyError(f"The set {name} changed during the run. Run the study again.")
        values = list(lhapdf.read(members)) if members else []
        files.require_unchanged(before)
        for pdf in values:
            residual = forward.predict(inputs.observables, pdf) - level1
            rows.append({"status": vetoes.OK, "pdf": pdf.ravel(), "chi2_level1": (metric.whiten(residual) ** 2).mean()})
        rows += [{"status": ABSENT}] * (len(block.replicas) - len(members))
    return rows
