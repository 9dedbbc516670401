"""The card's `model`: what is fitted, and how."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from multiclosure.card.sections import Section, Text, without_spellings
from multiclosure.card.values import File, Integer, Number, Positive, Range, Share, SomeNames

Flavour = Literal["sng", "g", "v", "v3", "v8", "t3", "t8", "t15"]
Decay = Annotated[Number, Field(ge=0, lt=1)]

_TRAINED = """epochs patience warmup chi2_threshold positivity_threshold positivity_start positivity_end
    integrability_start integrability_end"""
_DESCENT = f"{_TRAINED} optimiser learning_rate clip_norm beta1 beta2 epsilon"
STEP_KEYS = ("learning_rate", "clip_norm", "beta1", "beta2", "epsilon", "patience", "warmup", "chi2_threshold")
"""The keys that Nadam and Adam have, and a least-squares fit has not."""

LEAST_SQUARES = "levenberg-marquardt"

KEYS = {
    "network": f"{_DESCENT} layers activation preprocessing".split(),
    "linear": ["prior", "parameters"],
    "genetic": f"{_TRAINED} mutants mutation_rate mutation_size preprocessing".split(),
    "custom": f"{_DESCENT} module options".split(),
}
"""The keys on which each kind's replicas depend."""


class Exponents(Section):
    alpha: Range
    """The range from which α is drawn."""
    beta: Range
    """That of β."""


class Prior(Section):
    kernel: Literal["squared_exponential", "matern52", "matern32", "exponential", "white"] = "squared_exponential"
    """For PDFs, the kernel of each flavour's Gaussian process, in −ln x + 5(1 − x)."""
    length: Positive = 0.5
    """Its correlation length."""
    amplitude: Positive = 0.3
    """Its standard deviation, over a smooth envelope of the flavour."""
    file: File | None = None
    """With `theory: tables`, a Gaussian prior: a table with the columns `parameter`, `mean` and `sigma`. Every
    universe is fitted with it as it is written."""


class Model(Section):
    kind: Literal["network", "linear", "genetic", "custom"] = "network"
    """NNPDF4.0's `network`, the `linear` solution, NNPDF3.1's `genetic` fit, or a `custom` torch module."""
    epochs: Annotated[Integer, Field(ge=100, le=1_000_000)] | None = None
    """The longest training: 17,000 epochs, 30,000 generations, or 1000 steps of a least-squares fit."""
    patience: Share | None = None
    """Training stops this share of `epochs` after the best epoch: 0.1, or 1 for the genetic fit."""
    warmup: Decay = 1 / 17
    """No epoch in this first share of `epochs` is accepted."""
    chi2_threshold: Positive | None = None
    """Training does not stop early while validation χ²/N is above 3.5, or above this. If this is set, a replica that
    never gets below it is vetoed, as in n3fit. Refits of single datasets have no threshold."""
    layers: Annotated[tuple[Annotated[Integer, Field(ge=1, le=1000)], ...], Field(max_length=10)] = (25, 20)
    """The units of each hidden layer of the network."""
    activation: Literal["tanh", "sigmoid", "relu"] = "tanh"
    """That of the hidden layers: `tanh`, `sigmoid` or `relu`."""
    preprocessing: dict[Flavour, Exponents] = Field(default={})
    """Ranges of exponents other than NNPDF4.0's, for `sng`, `g`, `v`, `v3`, `v8`, `t3`, `t8` and `t15`."""
    optimiser: Literal["nadam", "adam", "levenberg-marquardt"] = "nadam"
    """`nadam` or `adam`. A custom model of tables gets a least-squares fit, `levenberg-marquardt`, unless the card sets
    a key that only those two have."""
    learning_rate: Positive = 2.621e-3
    """The optimiser's rate."""
    beta1: Decay = 0.9
    """The decay of its mean gradient."""
    beta2: Decay = 0.999
    """That of its mean squared gradient."""
    epsilon: Positive = 1e-7
    """What it adds to the root of that square."""
    clip_norm: Positive = 6.073e-6
    """The norm to which each tensor's gradient is clipped."""
    positivity_threshold: Positive = 1e-6
    """Each positivity set's penalty must be below this."""
    positivity_start: Positive = 184.8
    """The first multiplier of positivity."""
    positivity_end: dict[Text, Positive] = Field(default={})
    """By set, the last multiplier, if not 1e6, or 1e10 for Drell-Yan."""
    integrability_start: Positive = 10.0
    """The first multiplier of integrability."""
    integrability_end: Positive = 100.0
    """The last."""
    mutants: Annotated[Integer, Field(ge=1, le=1000)] = 80
    """The genetic fit's mutants in a generation."""
    mutation_rate: Share = 0.05
    """The chance that a node mutates."""
    mutation_size: Positive = 15.0
    """The largest change of a parameter."""
    module: Annotated[str, Field(pattern=r"^.+\.py:\w+$")] | None = None
    """A custom model, as `file.py:ClassName`."""
    options: dict[str, JsonValue] = Field(default={})
    """The keyword arguments of that class."""
    prior: Prior | None = None
    """The prior of the linear model, which the forecast and the likelihood tests use too. The default is the Gaussian
    process for PDFs, and `flat` for tables."""
    parameters: SomeNames | None = None
    """With `theory: tables`, the parameters that a linear model fits, if not all. The others are zero."""
    veto_chi2_sigmas: Positive = 4.0
    """Standard deviations above the fit's mean χ² at which a replica is vetoed."""
    veto_arc_length_sigmas: Positive = 4.0
    """The same for arc lengths."""
    veto_integrability: Positive | None = None
    """The limit on the sum of |x·f| at small x: 0.5, or twice the fit's median if that is more."""
    veto_min_survivors: Share = 0.5
    """The study fails if a smaller share of a fit's replicas survive, or fewer than two."""

    @field_validator("prior", mode="before")
    @classmethod
    def _flat(cls, value: object) -> object:
        if isinstance(value, str) and value != "flat":
            raise ValueError(f"expected 'flat', {{file: NAME}} or {{kernel: NAME}}, not '{value}'")
        return None if value == "flat" else value

    @field_validator("options", mode="before")
    @classmethod
    def _plain_numbers(cls, value: object) -> object:
        return without_spellings(value)

    @model_validator(mode="after")
    def _keys_of_its_kind(self) -> Self:
        for key in sorted(set().union(*KEYS.values()) - {"prior", *KEYS[self.kind]}):
            if getattr(self, key) != type(self).model_fields[key].default:
                raise ValueError(f"'{key}' does nothing for the kind '{self.kind}'")
        if self.kind == "custom" and self.module is None:
            raise ValueError("the kind 'custom' needs the key 'module', as in 'module: my_model.py:MyModel'")
        return self

    def completed(self, *, has_tables: bool) -> Self:
        """With the defaults that depend on the kind of model and of theory."""
        defaults: dict[str, Any] = {} if has_tables else {"prior": self.prior or Prior()}
        chooses_steps = not self.model_fields_set.isdisjoint(["optimiser", *STEP_KEYS])
        if self.optimiser == LEAST_SQUARES or (has_tables and self.kind == "custom" and not chooses_steps):
            defaults |= {"optimiser": LEAST_SQUARES, "epochs": self.epochs or 1000}
        elif self.kind != "linear":
            epochs, patience = (30_000, 1.0) if self.kind == "genetic" else (17_000, 0.1)
            defaults |= {"epochs": self.epochs or epochs, "patience": self.patience or patience}
        return self.model_copy(update=defaults)

    def of_its_kind(self) -> dict[str, Any]:
        return self.model_dump(mode="json", include={"kind", *KEYS[self.kind]})
