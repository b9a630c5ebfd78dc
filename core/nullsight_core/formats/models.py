"""A model as a safetensors file, with its card in the metadata."""

import json
import struct

import numpy as np
import safetensors.numpy

from nullsight_core.problem import Model
from nullsight_core.schemas import InputError, validating
from nullsight_core.schemas.models import ModelCard

_KEY = "nullsight"


def encode_model(model: Model) -> bytes:
    weights = {name: np.require(array, requirements="C") for name, array in model.weights.items()}
    return safetensors.numpy.save(weights, {_KEY: model.card.model_dump_json()})


def decode_model(data: bytes) -> Model:
    try:
        weights = safetensors.numpy.load(data)
    except (safetensors.SafetensorError, KeyError, TypeError) as error:  # the last two for a type that NumPy lacks
        raise InputError(f"model: is not a readable safetensors file ({error!s:.160})") from None
    # The library reads metadata only from a path. It has just checked this header.
    (length,) = struct.unpack_from("<Q", data)
    card = (json.loads(data[8 : 8 + length]).get("__metadata__") or {}).get(_KEY)
    if card is None:
        raise InputError("model: is a safetensors file, but nullsight did not train it")
    if not all(array.dtype == np.float32 and np.isfinite(array).all() for array in weights.values()):
        raise InputError("model: its weights must be finite float32 values")
    with validating("model"):
        return Model(ModelCard.model_validate_json(card), weights)
