"""NNPDF4.0's neural network."""

from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from multiclosure.arrays import FloatArray
from multiclosure.card.relevance import Idle
from multiclosure.card.values import Integer
from multiclosure.fit import network
from multiclosure.fit.replica import Replica
from multiclosure.fit.settings import Settings
from multiclosure.models.model import Cost
from multiclosure.models.trained import SECONDS_PER_HADRONIC_ROW, SHARE_OF_EPOCHS_USED, DescentModel, PreprocessedModel
from multiclosure.theory import grid

if TYPE_CHECKING:
    from multiclosure.fit.network_fitter import NetworkFitter

SECONDS_PER_EPOCH = 27e-6


class Network(DescentModel, PreprocessedModel):
    """NNPDF4.0's network of x and ln x, trained by gradient descent. It fits PDFs."""

    kind: Literal["network"] = "network"
    layers: Annotated[tuple[Annotated[Integer, Field(ge=1, le=1000)], ...], Field(max_length=10)] = (25, 20)
    """The units of each hidden layer of the network."""
    activation: Literal["tanh", "sigmoid", "relu"] = "tanh"
    """The activation of the hidden layers: `tanh`, `sigmoid` or `relu`."""

    def fitter(self, settings: Settings) -> "NetworkFitter":
        from multiclosure.fit.network_fitter import NetworkFitter

        return NetworkFitter(self.layers, self.activation, self.exponents, settings, self.optimiser_settings())

    def evaluate(self, replica: Replica, x: FloatArray) -> FloatArray:
        """The network itself is evaluated, so nothing is interpolated."""
        if replica.parameters is None or replica.alpha is None or replica.beta is None:
            raise ValueError("This replica has no weights.")
        layers = (2, *self.layers, len(grid.FLAVOURS))
        exponents = replica.alpha, replica.beta
        return network.evaluate(layers, replica.parameters, exponents, (grid.X, grid.QUADRATURE), x, self.activation)

    def idle_keys(self) -> list[Idle]:
        return [] if self.layers else [Idle("model.activation", "the network has no hidden layer")]

    def description(self) -> str:
        return "The model is NNPDF4.0's network."

    def cost(self, hadronic_rows: int) -> Cost:
        epoch = SECONDS_PER_EPOCH + hadronic_rows * SECONDS_PER_HADRONIC_ROW
        return Cost(seconds=self.settings().epochs * SHARE_OF_EPOCHS_USED * epoch)
