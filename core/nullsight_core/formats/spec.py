"""An operator spec in a JSON file, with the arrays that it names."""

from collections.abc import Callable
from pathlib import Path

from nullsight_core.formats.base import Loaded
from nullsight_core.formats.files import read
from nullsight_core.schemas import Array, InputError, OperatorSpec, parse_operator


def parse_spec(path: Path) -> OperatorSpec:
    """The spec as it is written, its arrays still named by their paths."""
    try:
        return parse_operator(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_spec(path: Path) -> OperatorSpec:
    """The spec with its arrays loaded from paths relative to its own folder."""
    return load_arrays(parse_spec(path), lambda name: read(path.parent / name))


def load_arrays(spec: OperatorSpec, read: Callable[[str], Loaded]) -> OperatorSpec:
    """The spec with an array in place of each name. A kernel's axes are put in order, whatever its file's."""
    from nullsight_core.problem import resolve  # a remote command has no use for that package

    files: dict[int, Loaded] = {}

    def load(name: str) -> Array:
        loaded = read(name)
        files[id(loaded.array)] = loaded
        return loaded.array

    def orient(field: str, value: Array | str) -> Array | str:
        return files[id(value)].as_kernel() if field == "kernel" and id(value) in files else value

    return resolve(spec, load).map_arrays(orient)
