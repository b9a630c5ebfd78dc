"""A collection as parts that read their files when they are asked to, from a disk or from the service's storage."""

from collections.abc import Callable
from functools import cache, partial

from nullsight_core.formats.base import Loaded
from nullsight_core.formats.spec import load_arrays
from nullsight_core.problem import Part
from nullsight_core.schemas import Array, OperatorSpec, parse_operator
from nullsight_core.schemas.training import Collection, references_of


def parts_of(
    collection: Collection, read: Callable[[str], Loaded], label: Callable[[str], str] = lambda name: name
) -> list[Part]:
    """Every name in the collection is one that `read` takes. Only the operators' arrays are read now."""

    def measurement(name: str, axes: str | None) -> tuple[Array, str | None]:
        loaded = read(name)
        return loaded.array, axes or loaded.axes

    def array(name: str) -> Array:
        return read(name).array

    @cache  # groups with one operator share one object, which is then hashed and built once
    def resolved(document: str) -> OperatorSpec:
        return load_arrays(parse_operator(document.encode()), read)

    parts = []
    for group in collection.groups:
        spec = resolved(parse_operator(group.operator).model_dump_json())
        for name, reference in zip(group.measurements, references_of(group), strict=True):
            load_reference = partial(array, reference) if reference else None
            parts.append(Part(label(name), spec, partial(measurement, name, group.axes), load_reference))
    return parts
