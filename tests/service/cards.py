"""Model files with a sound card and meaningless weights, which is all that the store looks at."""

import numpy as np

from nullsight_core.formats.models import encode_model
from nullsight_core.problem import Model, operator_key
from nullsight_core.schemas.models import Architecture, ModelCard


def make_card(spec, channels=1, **changes):
    architecture = Architecture(kind="unrolled", channels=channels, is_complex=False, dimensions=2, width=4)
    facts = {"recipe": {}, "measurements": 1, "sigma": 0, "steps": 1, "seconds": 1, "curve": [], "findings": []}
    fields = {"method": "moi", "architecture": architecture, "operators": [operator_key(spec)], "versions": {}}
    return ModelCard(**facts | fields | changes)


def model_file(spec, **changes):
    return encode_model(Model(make_card(spec, **changes), {"weight": np.ones(2, np.float32)}))
