"""What is fitted to a universe. Each kind of model is one module, and implements `model.Model`."""

from multiclosure.models.custom import Custom
from multiclosure.models.existing import ExistingSets
from multiclosure.models.genetic import Genetic
from multiclosure.models.hessian import Hessian
from multiclosure.models.linear import Linear
from multiclosure.models.model import MODELS, Model, of_kind
from multiclosure.models.network import Network

__all__ = [
    "DEFAULT_MODEL",
    "MODELS",
    "Custom",
    "ExistingSets",
    "Genetic",
    "Hessian",
    "Linear",
    "Model",
    "Network",
    "model_from_keys",
]

DEFAULT_MODEL = Network()


def model_from_keys(keys: dict[str, object]) -> Model:
    """The model that a card's `model` describes."""
    return of_kind(str(keys.get("kind", DEFAULT_MODEL.kind)), keys)
