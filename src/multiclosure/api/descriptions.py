"""What the report says of a study's model, theory and truth. Each of those describes itself."""

import json
from collections.abc import Mapping
from typing import Any

from multiclosure.card.study import Study
from multiclosure.models import priors
from multiclosure.report.page import Descriptions
from multiclosure.theory.sources import theory_of


def descriptions_of(study: Study, resolved: Mapping[str, Any]) -> Descriptions:
    """The words for this study. `resolved` is its card as it is stored, which the report shows in full."""
    theory = theory_of(study)
    model = study.fitted_model
    return Descriptions(
        model=model.description(),
        theory=theory.description(),
        truth="" if study.truth.measured else theory.truth_description(),
        prior=priors.description(model.prior),
        epochs=model.longest_training,
        card_text=json.dumps(resolved, indent=1, ensure_ascii=False),
    )
