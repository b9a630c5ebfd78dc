"""The array fields of a spec: numbers, or a string that says where the numbers are."""

import os
from typing import Annotated, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, PlainValidator, WithJsonSchema

Array: TypeAlias = NDArray[Any]


def as_array(value: object) -> Array:
    """A masked array's holes become NaN, or they would pass for values."""
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError("the rows of the nested list differ in length") from None
    if array.dtype.kind in "biufc" and isinstance(value, np.ma.MaskedArray) and value.mask.any():
        return np.where(value.mask, np.nan, array)
    return array


def _parse(value: object) -> Array | str:
    if isinstance(value, str | os.PathLike):
        return os.fsdecode(value)
    array = as_array(value)
    if array.dtype.kind not in "biufc" or array.ndim == 0 or array.size == 0:
        raise ValueError("expected an array of numbers, or the name of a file that holds one")
    return array


ArrayField: TypeAlias = Annotated[
    Array | str,
    PlainValidator(_parse),
    PlainSerializer(lambda value: value if isinstance(value, str) else value.tolist(), when_used="json"),
    WithJsonSchema({"anyOf": [{"type": "array", "items": {}}, {"type": "string"}]}),
]
