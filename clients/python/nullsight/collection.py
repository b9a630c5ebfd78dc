"""A collection as a user writes it, made into one that names each of its files singly."""

import glob
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from nullsight.uploads import Operator, Source, load_operator, split_key
from nullsight_core.schemas import Array, InputError, OperatorSpec, parse_json, validating
from nullsight_core.schemas.jobs import FILE_ID, FileInfo
from nullsight_core.schemas.training import Collection, Group, references_of

Groups: TypeAlias = Sequence[Mapping[str, Any] | Group]
CollectionSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | Collection | Groups
"""The path of a collection's JSON file, what that file would hold, or its groups alone."""

_FILE_FIELDS = ("measurements", "references")


@dataclass
class Gathered:
    """In `groups`, an operator is a spec or a stored one's name, and a file is a key of `sources`."""

    groups: list[Group] = field(default_factory=list)
    sources: dict[str, Source] = field(default_factory=dict)
    files: list[Path] = field(default_factory=list)
    """Everything on disk that the collection consists of."""


def gather(source: CollectionSource) -> Gathered:
    """Expand the patterns and check the layout, without reading any array."""
    gathered = Gathered()
    if isinstance(source, str | os.PathLike):
        gathered.files.append(Path(source))
        folder, groups = Path(source).parent, _groups(read_json(Path(source)))
    else:
        folder, groups = Path(), _groups(source)
    for number, group in enumerate(groups):
        try:
            gathered.groups.append(_gather_group(gathered, group, folder, number))
        except InputError as error:
            raise InputError(f"groups.{number}.{error}") from None
    return gathered


def read_json(path: Path) -> object:
    try:
        return parse_json(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _groups(document: object) -> list[dict[str, Any]]:
    if isinstance(document, Mapping | Collection):
        fields = dict(document)
        if unknown := fields.keys() - {"groups"}:
            raise InputError(f"collection.{min(map(str, unknown))}: unknown field; a collection has only groups")
        document = fields.get("groups")
    if not (isinstance(document, list | tuple) and document and all(isinstance(g, Mapping | Group) for g in document)):
        raise InputError('collection: expected {"groups": [{"operator": ..., "measurements": ...}, ...]}')
    return [dict(group) for group in document]


def _gather_group(gathered: Gathered, fields: dict[str, Any], folder: Path, number: int) -> Group:
    if (operator := fields.pop("operator", None)) is not None:
        fields["operator"] = _gather_operator(gathered, operator, folder)
    for name in _FILE_FIELDS:
        if (given := fields.get(name)) is not None:
            entries = given if isinstance(given, list | tuple) else [given]
            fields[name] = [
                key
                for index, entry in enumerate(entries)
                for key in _keys(gathered, name, entry, folder, f"{number}-{index}")
            ]
    with validating():
        group = Group.model_validate(fields)
    references_of(group)
    return group


def _gather_operator(gathered: Gathered, operator: Operator, folder: Path) -> OperatorSpec | str:
    if isinstance(operator, str | os.PathLike) and os.path.isfile(folder / operator):  # noqa: PTH113, a name may be too long
        gathered.files.append(folder / operator)
        operator = Path(operator)

    def note(_field: str, value: Array | str) -> Array | str:
        if isinstance(value, str) and not FILE_ID.fullmatch(value):
            gathered.files.append(Path(value))
        return value

    loaded = load_operator(operator, folder)
    return loaded if isinstance(loaded, str) else loaded.map_arrays(note)


def _keys(gathered: Gathered, name: str, entry: Source, folder: Path, place: str) -> Iterator[str]:
    """Add what one entry stands for to the sources."""
    if isinstance(entry, FileInfo):
        entry = entry.id
    if not isinstance(entry, str | os.PathLike):
        found: dict[str, Source] = {f"{name}-{place}": entry}
    elif isinstance(entry, str) and FILE_ID.fullmatch(entry):
        found = {entry: entry}
    else:
        paths = _matches(name, os.fsdecode(entry), folder)
        gathered.files += map(Path, paths)
        found = {path: Path(path) for path in paths}
    gathered.sources |= found
    yield from found


def _matches(name: str, pattern: str, folder: Path) -> list[str]:
    """In the order of their names, which is what pairs references with measurements."""
    path, key = split_key(Path(pattern))
    if os.path.isfile(folder / path):  # noqa: PTH113, a real name may hold a bracket
        return [f"{folder / path}{key}"]
    found = (folder / match for match in glob.glob(str(path), root_dir=folder, recursive=True))  # noqa: PTH207, may be absolute
    if files := sorted(f"{file}{key}" for file in found if file.is_file()):
        return files
    raise InputError(f"{name}: no file matches {folder / path}")
