"""What a study's jobs cost. docs/performance.md has the measurements behind these numbers."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from multiclosure.api.fitting import seconds_per_repair
from multiclosure.api.steps import Step
from multiclosure.card.study import Study
from multiclosure.data.measurement import Measurement
from multiclosure.theory.sources import theory_of

BASE_MEGABYTES = 1200
MEGABYTES_PER_HADRONIC_ROW = 0.4
CUDA_MEGABYTES = 4000
"""Of the host, for the libraries."""
MEGABYTES_PER_NUMBER = 8e-6
COPIES_OF_A_MATRIX = 16
"""A job holds up to so many arrays of the size of its largest."""

SECONDS_PER_OPERATION = 5e-11
"""For one multiplication and addition in a product of matrices."""
OPERATIONS_OF_A_DECOMPOSITION = 10
"""To decompose a matrix (m, n) with m ≥ n takes so many times m·n²."""
SECONDS_PER_DATASET = 2e-4
"""For each replica's draws, or each bootstrap sample."""
SLOWER_IF_TIED = 2
"""A replica of hadronic data takes so many times as long if a theory uncertainty ties all points together."""
SECONDS_TO_START = 1
SECONDS_TO_COMPILE = 3
LIGHT_SECONDS = 5
"""A step that is usually light goes to the cluster if the study's size makes it take longer than this."""


@dataclass(frozen=True)
class Extent:
    """The size of a study's data. A fit of PDFs counts no `parameters`, whose cost is part of its model's."""

    points: int = 0
    largest_dataset: int = 0
    parameters: int = 0

    @classmethod
    def of(cls, measurements: Sequence[Measurement], parameters: int) -> Self:
        sizes = [len(measurement.index) for measurement in measurements]
        return cls(sum(sizes), max(sizes), parameters)


@dataclass(frozen=True)
class Costs:
    """The typical times of a study's jobs on one core, and the most memory that they need."""

    study: Study
    extent: Extent

    @property
    def seconds_per_replica(self) -> float:
        hadronic_rows = theory_of(self.study).hadronic_cost()
        of_model = self.study.fitted_model.cost(hadronic_rows).seconds
        if self._is_tied and hadronic_rows:
            of_model *= SLOWER_IF_TIED
        of_draws = SECONDS_PER_DATASET * len(self.study.in_sample)
        has_split = any(self.study.frac_of(entry) < 1 for entry in self.study.in_sample)
        of_products = 10 * SECONDS_PER_OPERATION * self.extent.points * (self.extent.parameters + 100)
        return of_model + of_draws + of_products + (self._solving if has_split else 0)

    @property
    def seconds_to_set_up(self) -> float:
        """What a fit job takes before its first replica."""
        return SECONDS_TO_START + self._solving + (SECONDS_TO_COMPILE if self.study.fitted_model.is_trained else 0)

    @property
    def seconds_per_repair(self) -> float:
        return seconds_per_repair(self.study) + self._searching

    def seconds_of(self, step: Step) -> float:
        """The time of one of this step's jobs."""
        study = self.study
        seconds = (step.seconds or SECONDS_TO_START) + self._solving
        if study.flagging and step.is_test and step.seconds:
            seconds += self._searching * max(study.refit_size.fits, study.flagging.null_fits or 0)
        if step.resamples:
            directions = min(self.extent.parameters, self._replicas)
            of_sample = _decomposing(directions, directions) + SECONDS_PER_OPERATION * directions**2 * self._replicas
            seconds += step.resamples * (len(study.datasets) + 3) * (of_sample + SECONDS_PER_DATASET)
        return seconds

    def is_light(self, step: Step) -> bool:
        """Whether its jobs may run on a cluster's login node."""
        return step.seconds is None and self.seconds_of(step) < LIGHT_SECONDS

    @property
    def fit_megabytes(self) -> int:
        """The memory of a fit job, besides that of its replicas' records."""
        study = self.study
        hadronic_rows = theory_of(study).hadronic_cost()
        of_theory = hadronic_rows * MEGABYTES_PER_HADRONIC_ROW
        of_device = CUDA_MEGABYTES if study.device == "cuda" else 0
        of_matrices = self._megabytes(self.extent.parameters + study.replicas) + self._of_theory_covariance
        of_model = study.fitted_model.cost(hadronic_rows).megabytes
        return math.ceil(BASE_MEGABYTES + of_theory + of_matrices + of_model + of_device)

    @property
    def analysis_megabytes(self) -> int:
        study = self.study
        of_theory = 2 * theory_of(study).hadronic_cost() * MEGABYTES_PER_HADRONIC_ROW  # the out-of-sample data too
        of_fits = study.fits * (0.5 + 0.03 * study.replicas)
        of_matrices = self._megabytes(self.extent.parameters + study.fits + study.replicas)
        of_search = COPIES_OF_A_MATRIX * MEGABYTES_PER_NUMBER * self.extent.largest_dataset**2
        is_searched = study.flagging or study.repair
        return math.ceil(BASE_MEGABYTES + of_theory + of_fits + of_matrices + (of_search if is_searched else 0))

    @property
    def _replicas(self) -> int:
        return self.study.fits * self.study.replicas

    @property
    def _solving(self) -> float:
        """The time to decompose the forward map."""
        return _decomposing(max(self.extent.points, self.extent.parameters), self.extent.parameters)

    @property
    def _searching(self) -> float:
        """What large datasets add to one universe's search for a missing uncertainty."""
        return self._solving + 3 * _decomposing(self.extent.points, self.extent.largest_dataset)

    @property
    def _of_theory_covariance(self) -> float:
        return self._megabytes(self.extent.points) if self._is_tied else 0

    @property
    def _is_tied(self) -> bool:
        """Whether a theory uncertainty ties all points of a PDF fit together, which gives it large matrices."""
        return self.study.fits_pdfs and bool(self.study.theory_covariance or self.study.measure)

    def _megabytes(self, columns: int) -> float:
        rows = max(self.extent.points, self.extent.parameters)
        return COPIES_OF_A_MATRIX * MEGABYTES_PER_NUMBER * rows * columns


def _decomposing(rows: int, columns: int) -> float:
    return OPERATIONS_OF_A_DECOMPOSITION * SECONDS_PER_OPERATION * rows * columns**2
