"""NNPDF3.1's fit: a small network for each flavour, bred by mutation."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

from pydantic import Field

from multiclosure.card.values import Integer, Positive, Share
from multiclosure.fit.settings import Settings
from multiclosure.models.model import Cost
from multiclosure.models.trained import MEGABYTES_OF_A_TORCH_BATCH, PreprocessedModel

if TYPE_CHECKING:
    from multiclosure.fit.fitter import Fitter

MUTANTS_PER_GRADIENT = 4
"""So many mutants cost as much as one epoch of gradient descent."""


class Genetic(PreprocessedModel):
    """NNPDF3.1's genetic algorithm, on NNPDF4.0's loss. It fits PDFs, and an epoch is a generation."""

    kind: Literal["genetic"] = "genetic"
    mutants: Annotated[Integer, Field(ge=1, le=1000)] = 80
    """The mutants in a generation."""
    mutation_rate: Share = 0.05
    """The chance that a node mutates."""
    mutation_size: Positive = 15.0
    """The largest change of a parameter."""

    usual_epochs: ClassVar[int] = 30_000
    usual_patience: ClassVar[float] = 1.0

    def fitter(self, settings: Settings) -> Fitter:
        from multiclosure.fit.torch.genetic import GeneticFitter

        return GeneticFitter(self.exponents, settings, self.mutants, self.mutation_rate, self.mutation_size)

    def description(self) -> str:
        return "The model is NNPDF3.1's genetic fit."

    def cost(self, hadronic_rows: int) -> Cost:
        seconds = self.torch_seconds(hadronic_rows) * self.mutants / MUTANTS_PER_GRADIENT
        return Cost(seconds, MEGABYTES_OF_A_TORCH_BATCH)

    def replicas_per_job(self, device: str, *, fits_pdfs: bool) -> int:
        return {"cpu": 10, "cuda": 200}[device]
