"""NNPDF's neural network, as in 4.0 or as in 4.1."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, model_validator

from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.relevance import Idle
from multiclosure.card.sections import Section
from multiclosure.card.values import Integer, Positive, Share
from multiclosure.closure.universe import Universe
from multiclosure.fit import network, schedule, sum_rules
from multiclosure.fit.replica import Replica
from multiclosure.fit.settings import Settings
from multiclosure.models.model import Cost, OnProgress
from multiclosure.models.trained import SHARE_OF_EPOCHS_USED, DescentModel, Epochs, PreprocessedModel, one_torch_thread
from multiclosure.theory import grid

if TYPE_CHECKING:
    from multiclosure.fit.fitter import Fitter
    from multiclosure.fit.inputs import FitInputs, ReplicaDraws
    from multiclosure.fit.network_fitter import NetworkFitter

SECONDS_PER_EPOCH = 22e-6
SECONDS_PER_HADRONIC_ROW = 3.5e-8
"""What a row of hadronic data adds to that."""
NNPDF41 = {"split": "diagonal", "feature_scaling": True, "charm_asymmetry": True}
"""The keys that `preset: nnpdf41` fills in. It also has its own ranges of α, and its own positivity sets."""

Layers = Annotated[tuple[Annotated[Integer, Field(ge=1, le=1000)], ...], Field(max_length=10)]
Activation = Literal["tanh", "sigmoid", "relu"]


class Architecture(Section):
    """One of the networks among which replicas take turns. A key that it leaves out is the model's."""

    layers: Layers | None = None
    """The units of each hidden layer."""
    activation: Activation | None = None
    """Their activation."""
    optimiser: Literal["nadam", "adam"] | None = None
    """`nadam` or `adam`."""
    learning_rate: Positive | None = None
    """The optimiser's rate."""
    clip_norm: Positive | None = None
    """The norm to which each tensor's gradient is clipped."""
    epochs: Epochs | None = None
    """The longest training."""
    patience: Share | None = None
    """Training stops this share of `epochs` after the best epoch."""
    positivity_start: Positive | None = None
    """The first multiplier of positivity."""


class Network(DescentModel, PreprocessedModel):
    """NNPDF's network, trained by gradient descent. It fits PDFs."""

    kind: Literal["network"] = "network"
    preset: Literal["nnpdf40", "nnpdf41"] = "nnpdf40"
    """`nnpdf41` gives [that method's](comparing.md#nnpdf41) defaults to `split`, `feature_scaling`, `charm_asymmetry`,
    `preprocessing` and the card's `positivity`."""
    layers: Layers = (25, 20)
    """The units of each hidden layer of the network."""
    activation: Activation = "tanh"
    """The activation of the hidden layers: `tanh`, `sigmoid` or `relu`."""
    feature_scaling: bool = False
    """Whether the one input is x mapped to [−1, 1], and NN(x) − NN(1) takes the place of (1 − x)^β."""
    feature_scaling_points: Annotated[Integer, Field(ge=2, le=grid.NODES)] = 5
    """The number of evenly spaced knots of that map."""
    charm_asymmetry: bool = False
    """Whether V15 is a ninth flavour, so that charm may differ from anticharm."""
    architectures: Annotated[tuple[Architecture, ...], Field(max_length=100)] = ()
    """Networks among which the replicas take turns: of n, replica k gets number k mod n, counted from 0."""

    keyed_if_set: ClassVar[tuple[str, ...]] = (
        *DescentModel.keyed_if_set,
        *("preset", "feature_scaling", "feature_scaling_points", "charm_asymmetry", "architectures"),
    )

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, keys: Any) -> Any:
        return NNPDF41 | keys if isinstance(keys, dict) and keys.get("preset") == "nnpdf41" else keys

    @property
    def usual_exponents(self) -> network.Exponents:
        alphas = [alpha for alpha, _ in network.EXPONENTS] + [network.NNPDF41_ALPHAS[sum_rules.V15]]
        betas = [beta for _, beta in network.EXPONENTS]
        betas.append(betas[sum_rules.V])
        if self.preset == "nnpdf41":
            alphas = list(network.NNPDF41_ALPHAS)
        if self.feature_scaling:
            betas = [(0.0, 0.0)] * len(betas)
        n_flavours = sum_rules.N_FLAVOURS + self.charm_asymmetry
        return tuple(zip(alphas, betas, strict=True))[:n_flavours]

    @property
    def turns(self) -> list[Network]:
        """A model for each of the `architectures`, or this one alone."""
        updates = [architecture.model_dump(exclude_none=True) for architecture in self.architectures]
        return [self.model_copy(update=update | {"architectures": ()}) for update in updates] or [self]

    def fitter(self, settings: Settings) -> NetworkFitter:
        from multiclosure.fit.network_fitter import NetworkFitter

        scaling_points = self.feature_scaling_points if self.feature_scaling else None
        optimiser = self.optimiser_settings()
        return NetworkFitter(self.layers, self.activation, self.exponents, settings, optimiser, scaling_points)

    def set_up(self, universes: Sequence[Universe], replicas: range) -> tuple[Fitter, FitInputs, list[ReplicaDraws]]:
        """One fitter has one architecture, so all these replicas get the first."""
        return DescentModel.set_up(self.turns[0], universes, replicas)

    def fit_together(
        self, universes: Sequence[Universe], replicas: range, device: str, on_progress: OnProgress
    ) -> list[Replica]:
        """The replicas of each architecture are trained together, and all share the compression."""
        inputs = self.inputs(universes[0])
        turns = self.turns
        fitted: dict[tuple[int, int], Replica] = {}
        with one_torch_thread():
            compression = self.fitter(self.settings()).compress(inputs)
            for start in range(min(len(turns), len(replicas))):
                numbers = replicas[start :: len(turns)]
                model = turns[numbers[0] % len(turns)]
                fitter, draws = model.draws(universes, numbers)
                cases = [(position, number) for position in range(len(universes)) for number in numbers]
                level1 = [universes[position].data for position, _ in cases]

                def on_progress_of_turn(done: float, before: int = len(fitted)) -> None:
                    on_progress(before + done)

                trained = fitter.fit_compressed(compression, draws, level1, device, on_progress_of_turn)
                for case, replica in zip(cases, trained, strict=True):
                    fitted[case] = self._with_common_history(replica, model.checkpoints)
        return [fitted[case] for case in sorted(fitted)]

    def _with_common_history(self, replica: Replica, own_checkpoints: IntArray) -> Replica:
        """A shorter training has other checkpoints, so its χ² is interpolated to those of the longest."""
        if replica.history is None or np.array_equal(own_checkpoints, self.checkpoints):
            return replica
        return replace(replica, history=np.interp(self.checkpoints, own_checkpoints, replica.history, right=np.nan))

    def evaluate(self, replica: Replica, x: FloatArray) -> FloatArray:
        """The network itself is evaluated, unless its inputs or its layers are not known from the model alone."""
        if self.feature_scaling or self.architectures:
            return super().evaluate(replica, x)
        if replica.parameters is None or replica.alpha is None or replica.beta is None:
            raise ValueError("This replica has no weights.")
        architecture = network.Architecture((2, *self.layers, len(replica.alpha)), self.activation)
        exponents = replica.alpha, replica.beta
        return network.evaluate(architecture, replica.parameters, exponents, (grid.X, grid.QUADRATURE), x)

    def idle_keys(self) -> list[Idle]:
        rules = PreprocessedModel.idle_keys(self)
        if not any(model.layers for model in self.turns):
            rules.append(Idle("model.activation", "the network has no hidden layer"))
        if self.feature_scaling:
            rules.append(Idle("model.preprocessing.*.beta", "with feature scaling there is no factor (1 − x)^β"))
        else:
            rules.append(Idle("model.feature_scaling_points", "it needs model.feature_scaling"))
        for key in Architecture.model_fields:
            if self.architectures and all(getattr(each, key) is not None for each in self.architectures):
                rules.append(Idle(f"model.{key}", "every one of model.architectures has its own"))
        return rules

    def description(self) -> str:
        name = {"nnpdf40": "NNPDF4.0", "nnpdf41": "NNPDF4.1"}[self.preset]
        features = {
            "the diagonal split": self.split == "diagonal",
            "feature scaling": self.feature_scaling,
            "a charm asymmetry": self.charm_asymmetry,
            f"{len(self.architectures)} architectures in turn": len(self.architectures) > 1,
        }
        listed = ", ".join(feature for feature, is_used in features.items() if is_used)
        return f"The model is {name}'s network, with {listed}." if listed else f"The model is {name}'s network."

    @property
    def checkpoints(self) -> IntArray:
        return schedule.checkpoints(self.longest_training)

    @property
    def longest_training(self) -> int:
        return max(model.settings().epochs for model in self.turns)

    def cost(self, hadronic_rows: int) -> Cost:
        epoch = SECONDS_PER_EPOCH + hadronic_rows * SECONDS_PER_HADRONIC_ROW
        return Cost(seconds=self.longest_training * SHARE_OF_EPOCHS_USED * epoch)
