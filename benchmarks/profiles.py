"""Where the time of a fit job goes, and that of one compiled epoch."""

import contextlib
import pkgutil
import time
from collections import Counter
from collections.abc import Callable, Iterator
from unittest import mock

from multiclosure.api import fitting
from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.closure.scenarios import Scenario
from multiclosure.fit.devices import training_arithmetic
from multiclosure.fit.llvm.jit import Function, Machine
from multiclosure.fit.llvm.kernel import Kernel
from multiclosure.fit.llvm.step import Step
from multiclosure.storage.blocks import Block

BLOCK = Block(range(2), range(25))
REPEATS = 20_000
OF_A_JOB = {
    "the compiled epochs": "fit.llvm.step:Step.advance",
    "validation": "fit.llvm.kernel:Kernel.run",
    "expansions of χ²": "fit.llvm.forms:NonHadronicForms.expand",
    "corrections: predictions": "fit.llvm.collisions:Collisions.predict",
    "corrections: curvatures": "fit.llvm.surrogate:Surrogate._curvature",
    "corrections: the rest": "fit.llvm.kernel:Kernel.correct",
    "each replica's matrices": "fit.llvm.kernel:Kernel.load",
    "each replica's draws": "models.trained:TrainedModel.draws",
    "each replica's record": "fit.fitter:Fitter._record",
    "once: the compression": "fit.fitter:Fitter.compress",
    "once: compiling": "fit.llvm.kernel:Kernel.__init__",
}
"""The parts of a job, each with its method. A part's time leaves out that of any other which it calls."""


@contextlib.contextmanager
def timed_parts() -> Iterator[Counter[str]]:
    seconds: Counter[str] = Counter()
    running = ["the rest"]

    def timed(part: str, method: Callable) -> Callable:
        def call(*arguments: object) -> object:
            running.append(part)
            start = time.perf_counter()
            result = method(*arguments)
            taken = time.perf_counter() - start
            seconds[running.pop()] += taken
            seconds[running[-1]] -= taken
            return result

        return call

    with contextlib.ExitStack() as patches:
        for part, place in OF_A_JOB.items():
            owner, _, name = f"multiclosure.{place}".rpartition(".")
            cls = pkgutil.resolve_name(owner)
            patches.enter_context(mock.patch.object(cls, name, timed(part, getattr(cls, name))))
        start = time.perf_counter()
        yield seconds
        seconds["the rest"] += time.perf_counter() - start


@training_arithmetic()
def microseconds_of_stages(step: Step) -> dict[str, float]:
    """Each stage is compiled and repeated by itself. Positivity cannot be, since its cost depends on the training."""
    stages = {
        "the network, both ways": [step.network.forward, step.network.backward],
        "the sum rules": [step.normalisation.forward, step.normalisation.backward],
        "the ratios": [step.arguments.forward, step.arguments.backward],
        "χ² and its gradient": [step.chi2.forward_and_backward],
        "Nadam": [lambda code: step.descent.update(code, 1000)],
    }
    microseconds = {}
    for name, emitters in stages.items():
        code = Function(Machine.host(), n_arguments=2)
        with code.loop(*code.arguments):
            for emit in emitters:
                emit(code)
        repeat = code.compile(code.integer(0))
        start = time.perf_counter()
        repeat(0, REPEATS)
        microseconds[name] = (time.perf_counter() - start) / REPEATS * 1e6
    return microseconds


def show(card: str) -> None:
    study = read_study(find_card(card)).resolved("cpu")
    problem = study.load_problem(study.in_sample_by_name)
    with timed_parts() as seconds, mock.patch.object(Kernel, "replay", autospec=True, side_effect=Kernel.replay) as spy:
        replicas = fitting.fit_block(study.fitted_model, problem, Scenario(1.0), BLOCK, "cpu")
    epochs = sum(replica.stop_epoch for replica in replicas)
    print(f"\n{card}: {len(replicas)} replicas of {epochs / len(replicas):,.0f} epochs, in {seconds.total():.1f} s")
    for part, taken in seconds.most_common():
        print(f"  {part:28}{taken / len(replicas) * 1e3:7.1f} ms for each replica {taken / seconds.total():6.0%}")
    stages = microseconds_of_stages(spy.call_args.args[0].step)
    stages["positivity, and the cache"] = seconds["the compiled epochs"] / epochs * 1e6 - sum(stages.values())
    for stage, taken in stages.items():
        print(f"  {stage:28}{taken:7.1f} µs of a compiled epoch", flush=True)
