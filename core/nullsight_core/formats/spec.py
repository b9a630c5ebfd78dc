"""An operator spec in a JSON file, with the arrays that it names."""

from pathlib import Path

from nullsight_core.formats.files import read
from nullsight_core.problem import resolve
from nullsight_core.schemas import InputError, OperatorSpec, parse_operator


def parse_spec(path: Path) -> OperatorSpec:
    """The spec as it is written, its arrays still named by their paths."""
    try:
        return parse_operator(path.read_bytes())
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def read_spec(path: Path) -> OperatorSpec:
    """The spec with its arrays loaded from paths relative to its own folder."""
    return resolve(parse_spec(path), lambda name: read(path.parent / name).array)
