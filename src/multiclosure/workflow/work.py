"""The jobs that some plans still need, with the time that each should take. Standard library only."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from multiclosure.storage.blocks import Block
from multiclosure.workflow.plan import Plan
from multiclosure.workflow.terminal import Work

SECONDS_PER_FIGURE = 0.7


def to_do(plans: Sequence[Plan]) -> tuple[list[Work], list[Work]]:
    """The jobs that prepare the problems, and all the others that take any time."""
    preparing = [Work(Path(plan.fits, "inputs.parquet"), Path(plan.fits, "logs/inputs.log"), 0) for plan in plans]
    by_output = {job.output: job for plan in plans for job in _jobs(plan)}  # scenarios can share their blocks
    return preparing, [job for job in by_output.values() if not job.output.exists()]


def _jobs(plan: Plan) -> Iterator[Work]:
    def log_of(output: Path) -> Path:
        return Path(plan.fits, "logs", output.relative_to(plan.fits)).with_suffix(".log")

    for path in (Path(path) for scenario in plan.scenarios for path in plan.blocks(scenario)):
        block = Block.parse(path.stem)
        yield Work(path, log_of(path), plan.fit_seconds(block), len(block))
    for path in (Path(path) for folder in plan.first_fits for path in plan.repairs(folder)):
        yield Work(path, log_of(path), len(Block.parse(path.stem)) * plan.seconds_per_repair)
    for step in plan.steps:
        for scenario in step.jobs:
            log = Path(plan.view, "logs", step.name, f"{scenario}.log")
            yield Work(Path(step.outputs(scenario)[0]), log, step.seconds)
    for figure in map(Path, plan.in_view("figures/")):
        if figure.suffix == ".png":
            yield Work(figure, Path(plan.view, "logs/figures.log"), SECONDS_PER_FIGURE)
