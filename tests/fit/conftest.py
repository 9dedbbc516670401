"""The inputs of the tests, each made once. Only this file knows of cards and of how a study draws its universes."""

import functools
import gc
from dataclasses import replace

import numpy as np
import pytest
from fit_checks import BACK_ENDS, MACHINES, NNPDF40, TORCH_BACK_ENDS, Example, Fitted, changed

from multiclosure import Network
from multiclosure.card.reading import find_card
from multiclosure.card.study import Study, read_study
from multiclosure.closure.scenarios import Scenario
from multiclosure.closure.universe import draw_universes
from multiclosure.models.fit_inputs import fit_inputs
from multiclosure.storage.keys import METHOD

MIXED_DATASETS = {
    "HERA_NC_318GEV_EP-SIGMARED": "legacy",
    "BCDMS_NC_NOTFIXED_P_EM-F2": "legacy_dw",
    "NUTEV_CC_NOTFIXED_FE_NB-SIGMARED": "legacy_dw",  # It is linear, and shares nuclear systematics with E605.
    "DYE605_Z0_38P8GEV_DW_PXSEC": "legacy",
    "NMC_NC_NOTFIXED_EM-F2": "legacy_dw",  # This DIS ratio is given a systematic in common with E866.
    "DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO": "legacy",
    "DYE906_Z0_120GEV_DW_PDXSECRATIO": "legacy",
    "D0_Z0_1P96TEV_ZRAP": "legacy",  # One denominator serves all its points.
    "CMS_WPWM_7TEV_MUON_ASY": "legacy",
    "CMS_TTBAR_7TEV_TOT_X-SEC": "legacy",
    "CMS_2JET_7TEV_M12-Y": "legacy",
}


def example_of(problem, scenario, change_covariance=lambda covariance: covariance):
    @functools.cache
    def universe(fit):
        (drawn,) = draw_universes(problem, scenario, [fit])
        return replace(drawn, covariance=change_covariance(drawn.covariance))

    def replica(fit, number):
        return *universe(fit).replica_data(number), universe(fit).streams_of(number).generator

    first = universe(0)
    return Example(
        fit_inputs(first.problem, first.covariance),
        first.problem.level0,
        lambda fit: universe(fit).data,
        replica,
        first.covariance.rows,
        problem.card.model.fitter(problem.card.model.settings()),
    )


@pytest.fixture(scope="session")
def dis(dis_inputs):
    """The DIS study at λ = 1."""
    return example_of(dis_inputs, Scenario(1.0))


@pytest.fixture(scope="session")
def weighted(dis_inputs):
    """The DIS study at λ = 0, with a large weight on the NMC ratio."""
    return example_of(dis_inputs, Scenario(0.0, "NMC_NC_NOTFIXED_EM-F2"))


def mixed_example(**model):
    entries = [{"dataset": name, "variant": variant} for name, variant in MIXED_DATASETS.items()]
    entries[-1] |= {"role": "inconsistent", "inconsistency": {"treatments": ["MULT"]}}
    study = Study(name="mixed", datasets=entries, model=model)
    nmc_and_e866 = list(MIXED_DATASETS)[4:6]
    deuteron = np.full((136, 136), 1e-4)
    return example_of(study.load_problem(), Scenario(0.2), lambda given: given.plus(nmc_and_e866, deuteron, "deuteron"))


@pytest.fixture(scope="session")
def mixed():
    """A small study at λ = 0.2 that has every kind of point."""
    return mixed_example()


@pytest.fixture(scope="session")
def mixed41():
    """The same, for NNPDF4.1's method."""
    return mixed_example(preset="nnpdf41")


@pytest.fixture(scope="session")
def dis41():
    """The DIS study at λ = 1, for NNPDF4.1's method."""
    study = read_study(find_card("dis"), {"model.preset": "nnpdf41"})
    return example_of(study.load_problem(study.in_sample), Scenario(1.0))


@pytest.fixture
def default_fitter():
    """The fitter of a card that says nothing of its model."""
    return Network().fitter(Network().settings())


@pytest.fixture
def method():
    """The number that must rise whenever fitted values change."""
    return METHOD


# Nothing below depends on how those are made.


@pytest.fixture(scope="session", autouse=True)
def spare_the_garbage_collector():
    """Writing a kernel makes so many objects that it would search all the imported libraries again and again."""
    before = gc.get_threshold()
    gc.set_threshold(200_000)
    yield
    gc.set_threshold(*before)


@pytest.fixture(scope="session")
def bare(dis):
    """The DIS study with no ratio and no constraint."""
    none = np.empty((0, dis.inputs.n_columns))
    inputs = replace(dis.inputs, ratios=np.empty(0, int), denominators=none, positivity=[], integrability=none)
    return replace(dis, inputs=inputs)


DIS_REPLICAS = (0, 0), (0, 1), (1, 0), (2, 5)


@pytest.fixture(scope="session")
def fitted_dis(dis):
    return Fitted.of(dis, NNPDF40, DIS_REPLICAS)


@pytest.fixture(scope="session")
def fitted_weighted(weighted):
    """A weighted refit is there to show a bad χ², so it has no threshold."""
    return Fitted.of(weighted, changed(NNPDF40, chi2_threshold=np.inf), DIS_REPLICAS)


@pytest.fixture(scope="session")
def fitted_mixed(mixed):
    return Fitted.of(mixed, NNPDF40, [(fit, 0) for fit in range(4)])


@pytest.fixture(params=["fitted_dis", "fitted_weighted"])
def fitted(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=BACK_ENDS)
def back_end(request):
    return BACK_ENDS[request.param]


@pytest.fixture(params=TORCH_BACK_ENDS)
def torch_back_end(request):
    return TORCH_BACK_ENDS[request.param]


@pytest.fixture(params=MACHINES)
def machine(request):
    return MACHINES[request.param]


@pytest.fixture
def record_every_epoch():
    """A function that makes a shared kernel skip no epoch for its positivity, until the test ends."""
    floors = []

    def lower_the_floor(kernel):
        floor = kernel.step.penalties.floor
        floors.append((floor, floor[0]))
        floor[0] = -np.inf

    yield lower_the_floor
    for floor, value in floors:
        floor[0] = value
