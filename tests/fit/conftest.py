from types import SimpleNamespace

import pytest

from multiclosure.jobs import replicas
from multiclosure.jobs.blocks import Fitter
from multiclosure.plan import Arm

SPEC = {"seed": 1, "model": {}}


@pytest.fixture(scope="session", params=[Arm(1.0), Arm(0.0, "NMC_NC_NOTFIXED_EM-F2")], ids=str)
def fitted(request, dis_inputs):
    """Four replicas of the DIS study, trained in full."""
    fitter = Fitter(SPEC, dis_inputs, request.param)
    compression, (drawn, level1) = fitter.compression(), fitter.draw([(0, 0), (0, 1), (1, 0), (2, 5)])
    rows = replicas.fit(compression, drawn, level1, fitter.settings)
    return SimpleNamespace(arm=request.param, compression=compression, drawn=drawn, rows=rows, settings=fitter.settings)


@pytest.fixture(scope="session")
def consistent(dis_inputs):
    fitter = Fitter(SPEC, dis_inputs, Arm(1.0))
    return SimpleNamespace(fitter=fitter, compression=fitter.compression())
