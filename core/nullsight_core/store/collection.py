"""A training's collection as it is stored: all that an executor needs to read it, with no database."""

from collections.abc import Callable

from nullsight_core.formats import Loaded
from nullsight_core.formats.collection import parts_of
from nullsight_core.problem import Part
from nullsight_core.schemas import Array
from nullsight_core.schemas.training import Collection


class StoredCollection(Collection):
    """Every operator is a spec, and every array a file's id."""

    names: dict[str, str]
    """What the measurements' files were called, for error messages."""
    axes: dict[str, str]
    """Of the files whose metadata had any."""

    def parts(self, read: Callable[[str], Array]) -> list[Part]:
        return parts_of(self, lambda file_id: Loaded(read(file_id), self.axes.get(file_id)), self.names.__getitem__)
