"""The files that a command reads and writes, checked before the work starts."""

import itertools
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from nullsight_core.formats import check_writable, extension_of, format_of, parse_spec, replacing, split_key
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.jobs import NO_MODEL

_INSTEAD = {None: ".tif", ".png": ".tif", ".npz": ".npy", ".nxs": ".h5"}  # a result is plain HDF5, not NeXus


@dataclass(frozen=True)
class Inputs:
    """Of a reconstruction."""

    measurement: Path
    operator: str | None
    model: str | None
    reference: Path | None

    @property
    def spec_file(self) -> Path | None:
        """The operator's file, unless the operator is a name on the service."""
        return Path(self.operator) if self.operator and Path(self.operator).is_file() else None

    @property
    def model_file(self) -> Path | None:
        """The model's file, unless the model is a name on the service."""
        return Path(self.model) if self.model and self.model != NO_MODEL and Path(self.model).is_file() else None


@dataclass(frozen=True)
class Outputs:
    """Of a reconstruction."""

    image: Path
    report: Path | None
    figure: Path | None
    atoms: Path | None

    def check(self, inputs: Inputs) -> None:
        format_of(self.image)
        if self.figure and self.figure.suffix.lower() != ".png":
            raise InputError(f"{self.figure}: the figure is a PNG file; end its name with .png")
        spec_files = operator_files(inputs.spec_file) if inputs.spec_file else []
        check_outputs(vars(self).values(), [inputs.measurement, inputs.reference, inputs.model_file, *spec_files])

    def check_atoms(self) -> None:
        """This loads the library of their format."""
        if self.atoms:
            check_writable((2, 1, 2, 2), "NCYX", format_of(self.atoms))


def save(path: Path, data: bytes) -> None:
    with replacing(path) as stream:
        stream.write(data)


def file_of(path: Path) -> Path:
    """The path less the key of an array inside it."""
    return Path(split_key(str(path))[0])


def operator_files(path: Path) -> list[Path]:
    """A spec's file, and those that it names."""
    files = [path]

    def note(field: str, value: Array | str) -> Array | str:
        if isinstance(value, str):
            files.append(path.parent / value)
        return value

    parse_spec(path).map_arrays(note)
    return files


def default_output(measurement: Path) -> Path:
    """A free name in the current folder: in the measurement's format if that keeps every value, or else a TIFF."""
    name = file_of(measurement).name
    if not extension_of(name):
        name = name.removesuffix(".gz").removesuffix(".fz")
    extension = extension_of(name)
    stem = name[: -len(extension)] if extension else Path(name).stem
    return free_name(f"{stem}-reconstructed", _INSTEAD.get(extension) or str(extension))


def free_name(stem: str, suffix: str) -> Path:
    numbers = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    paths = (Path(f"{stem}{number}{suffix}") for number in numbers)
    return next(path for path in paths if not os.path.lexists(path))


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that cannot be written, or that would replace an input or another output."""
    sources = [file_of(path) for path in inputs if path and file_of(path).exists()]
    taken: set[Path] = set()
    for path in filter(None, outputs):
        if path != file_of(path):
            raise InputError(f"{path}: an output is a whole file; leave out the key")
        if not path.parent.is_dir():
            raise InputError(f"{path}: the folder {path.parent} does not exist")
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: is not a regular file")
        if not os.access(path.parent, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"{path}: no permission to write it")
        if path.exists() and any(path.samefile(source) for source in sources):
            raise InputError(f"{path}: is an input, and would be overwritten; choose another name")
        if path.resolve() in taken:
            raise InputError(f"{path}: is named for two outputs")
        taken.add(path.resolve())
