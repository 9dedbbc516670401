from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from multiclosure.fit.kernel import trainer as fused
from multiclosure.fit.kernel.jit import Machine
from multiclosure.fit.objective import single
from multiclosure.jobs import replicas
from multiclosure.jobs.replicas import Fitter

from multiclosure.closure.scenarios import Scenario
from multiclosure.fit import quadratic, trainer

SPEC = {"seed": 1, "model": {}}


class Torch:
    """What the tests ask of each engine, for the second replica of a batch of two."""

    def __init__(self, device):
        self.device = torch.device(device)

    def _trainer(self, compression, replica, settings):
        return trainer.Trainer(compression, [replace(replica, data=2 * replica.data), replica], settings, self.device)

    def evaluate(self, compression, replica, settings, epoch):
        loss = self._trainer(compression, replica, settings).loss
        found = loss(single([replica.parameters] * 2, self.device), torch.tensor([epoch], device=self.device))
        parts = found.chi2_training, found.chi2_validation, found.positivity, torch.cat(found.gradients, dim=1)
        return [part[1].cpu().numpy() for part in parts]

    def steps(self, compression, replica, settings):
        state = self._trainer(compression, replica, settings)
        while True:
            yield state.parameters[1].cpu().numpy().copy()
            state.advance(1)


class Fused:
    """The kernel, with vectors of this processor's width or of another's."""

    def __init__(self, **shape):
        self.machine = replace(Machine.host(), **shape)

    def evaluate(self, compression, replica, settings, epoch):
        kernel = fused.Kernel(compression, settings, self.machine)
        kernel.load(replica)
        step = kernel.step
        kernel.stretch(0)
        step.advance(epoch, 1)
        chi2, penalties = kernel.validate(step.history[:1])
        return kernel.training_chi2(), chi2[0], penalties[0], step.gradient[step.layers.places]

    def steps(self, compression, replica, settings):
        kernel = fused.Kernel(compression, settings, self.machine)
        kernel.load(replica)
        for epoch in range(settings.epochs):
            yield kernel.parameters
            kernel.advance(epoch, 1)


ENGINES = {
    "torch": Torch("cpu"),
    "kernel-16": Fused(width=16, registers=32),
    "kernel-8": Fused(width=8, registers=16),
    "kernel-4": Fused(width=4, registers=32),
} | ({"cuda": Torch("cuda")} if torch.cuda.is_available() else {})


@pytest.fixture(params=ENGINES)
def engine(request):
    return ENGINES[request.param]


@pytest.fixture(scope="session", params=[Scenario(1.0), Scenario(0.0, "NMC_NC_NOTFIXED_EM-F2")], ids=str)
def fitted(request, dis_inputs):
    """Four replicas of the DIS study, trained in full."""
    fitter = Fitter(SPEC, dis_inputs, request.param)
    compression, (drawn, level1) = fitter.compression(), fitter.draw([(0, 0), (0, 1), (1, 0), (2, 5)])
    rows = replicas.fit(compression, drawn, level1, fitter.settings)
    return SimpleNamespace(arm=request.param, compression=compression, drawn=drawn, rows=rows, settings=fitter.settings)


@pytest.fixture(scope="session")
def consistent(dis_inputs):
    fitter = Fitter(SPEC, dis_inputs, Scenario(1.0))
    return SimpleNamespace(fitter=fitter, compression=fitter.compression())


@pytest.fixture(scope="session")
def bare(consistent):
    """A problem with no ratio and no constraint."""
    problem = consistent.compression.problem
    none = np.empty((0, problem.tables.shape[1]))
    return quadratic.Compression(
        replace(problem, ratios=np.empty(0, int), denominators=none, positivity=[], integrability=none)
    )
