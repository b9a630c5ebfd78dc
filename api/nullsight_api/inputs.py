"""Finding the arrays that a request names: among its own parts or its project's files, and nowhere else."""

from pathlib import PureWindowsPath
from typing import Any

import numpy as np
from starlette.datastructures import UploadFile

from nullsight_api.bodies import Body
from nullsight_core import formats
from nullsight_core.problem import resolve
from nullsight_core.schemas import Array, InputError, OperatorSpec, parse_operator
from nullsight_core.schemas.jobs import FILE_ID
from nullsight_core.store import Input, NotFoundError, Store


def _file_name(name: str | None) -> str:
    """Without its key, and without the folders of any system, since curl sends none."""
    return PureWindowsPath(formats.split_key(name or "")[0]).name


def decode(upload: UploadFile, name: str) -> Input:
    """`name` may end in the key of one of the file's arrays."""
    loaded = formats.read(upload.file, name)
    return Input.new(name, loaded.array, loaded.axes, loaded.metadata)


def _as_kernel(item: Input) -> Input:
    """As a spec on disk has it: a kernel's axes are Z, Y, X, whatever its file's order."""
    if not item.info.axes or item.info.axes in "ZYX" or (kernel := item.loaded().as_kernel()) is item.array:
        return item
    return Input.new(item.info.name, np.ascontiguousarray(kernel))


class Inputs:
    """Gives each array of a request a file id. Nothing is stored until the request has passed its checks."""

    def __init__(self, store: Store, project: str, body: Body) -> None:
        self._store = store
        self._project = project
        self._body = body
        self._used: list[UploadFile] = []
        self.by_id: dict[str, Input] = {}

    def take(self, field: str, source: UploadFile | Array | str) -> str:
        try:
            item = self._load(field, source)
        except (InputError, NotFoundError) as error:
            raise InputError(f"{field}: {error}") from None
        if item.stored:  # it is held even if a copy takes its place, so that the request can be sent again
            self.by_id[item.info.id] = item
        if field == "operator.kernel":
            item = _as_kernel(item)
        self.by_id[item.info.id] = item
        return item.info.id

    def take_fields(self, *names: str) -> dict[str, Any]:
        """The body's fields, with ids in place of the named ones. Validation will refuse other types."""
        given = {name: self._body.fields.get(name) for name in names}
        ids = {name: self.take(name, value) for name, value in given.items() if isinstance(value, UploadFile | str)}
        return self._body.fields | ids

    def take_spec(self, spec: OperatorSpec) -> OperatorSpec:
        return spec.map_arrays(lambda field, source: self.take(f"operator.{field}", source))

    def take_operator(self, operator: object) -> OperatorSpec:
        """A spec, or the name or id of a stored one."""
        try:
            spec = self._store.operators.get(self._project, operator).spec if isinstance(operator, str) else operator
        except NotFoundError as error:
            raise InputError(f"operator: {error}") from None
        return self.take_spec(parse_operator(spec))

    def array(self, file_id: str) -> Array:
        return self.by_id[file_id].array

    def resolved(self, spec: OperatorSpec) -> OperatorSpec:
        return resolve(spec, self.array)

    def refuse_unused(self) -> None:
        """A file that nothing names is a misspelt field, or a spec that lacks something."""
        for field, upload in self._body.side_files:
            if upload not in self._used:
                raise InputError(f"{field}: unknown field, and the operator does not name {upload.filename!r}")

    def _load(self, field: str, source: UploadFile | Array | str) -> Input:
        if isinstance(source, UploadFile):
            return self._decode(source, source.filename or field)
        if not isinstance(source, str):
            return Input.new(field, source)
        if FILE_ID.fullmatch(source):
            return self.by_id.get(source) or self._store.files.load(self._project, source)
        upload = self._part(source)
        return self._decode(upload, source if formats.split_key(source)[1] else upload.filename or source)

    def _part(self, name: str) -> UploadFile:
        """A side file by its file name or field, or else the container that also holds the measurement."""
        sides, wanted = self._body.side_files, _file_name(name)
        mains = [value for value in self._body.fields.values() if isinstance(value, UploadFile)]
        has_key = formats.split_key(name)[1] is not None
        found = (
            [upload for _, upload in sides if upload.filename == name]
            or [upload for _, upload in sides if _file_name(upload.filename) == wanted]
            or [upload for field, upload in sides if field == name]
            or [upload for upload in mains if has_key and _file_name(upload.filename) == wanted][:1]
        )
        if not found:
            raise InputError(f"{name!r} is neither an uploaded file's id nor a file sent with this request")
        if len(found) > 1:
            raise InputError(f"several files sent with this request are named {wanted!r}")
        return found[0]

    def _decode(self, upload: UploadFile, name: str) -> Input:
        self._used.append(upload)
        return decode(upload, name)


def stored_operator(store: Store, project: str, name_or_id: str) -> OperatorSpec:
    """With its arrays."""
    return resolve(parse_operator(store.operators.get(project, name_or_id).spec), store.blobs.read_file)
