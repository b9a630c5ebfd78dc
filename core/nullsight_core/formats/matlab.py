"""MATLAB's v5 files (`save -v6` and `-v7`) and its v7.3, which is HDF5. Arrays are indexed as in MATLAB."""

import math
import struct
import zlib
from io import BytesIO
from typing import Any, BinaryIO

import h5py
import numpy as np
from scipy import io, sparse

from nullsight_core.formats import hdf5
from nullsight_core.formats.base import Loaded, check_header, choose
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_CLASSES = {
    **{"double": "float64", "single": "float32", "logical": "bool", "sparse": "float64"},
    **{name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")},
}
_NOTE_LENGTH = 2**20
_HEADER = 128  # bytes before a v5 file's first variable
_COMPRESSED = 15
_PLAIN_TYPES = {1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18}  # of numbers and text
_SAMPLE_BYTES = 24  # at most: a complex double, and the indices of a sparse one


def read(stream: BinaryIO, key: str | None) -> Loaded:
    return (_read_hdf5 if io.matlab.matfile_version(stream)[0] == 2 else _read_v5)(stream, key)


def _read_v5(stream: BinaryIO, key: str | None) -> Loaded:
    variables = {name: (shape, kind) for name, shape, kind in io.whosmat(stream, chars_as_strings=False)}
    shapes = {name: shape for name, (shape, kind) in variables.items() if kind in _CLASSES and name[:1] != "_"}
    structs = [name for name, (_, kind) in variables.items() if kind in ("struct", "cell")]
    if structs and (key.partition(".")[0] in structs if key else not shapes):
        # The sizes inside them are not known until all is decoded.
        raise InputError(f"{', '.join(structs)}: a struct or cell in a v5 file; save the array as a variable")
    name = choose(shapes, key)
    dtype = np.dtype(_CLASSES[variables[name][1]])
    check_header(shapes[name], dtype)
    described = {note: variables.get(note, ((0,), "")) for note in (f"{name}_axes", f"{name}_metadata")}
    notes = [note for note, (shape, kind) in described.items() if kind == "char" and np.prod(shape) < _NOTE_LENGTH]
    files = dict(io.matlab.varmats_from_mat(stream))
    values = {each: _load(files[each].getvalue(), variables[each][0])[each] for each in (name, *notes)}
    array = _filled(values[name].tocsc()) if sparse.issparse(values[name]) else values[name]
    # MATLAB stores whole numbers in the smallest type that holds them, whatever their class.
    array = array.astype(np.result_type(dtype, np.complex64) if np.iscomplexobj(array) else dtype, copy=False)
    axes, metadata = ("".join(values.get(note, "")) for note in described)
    if len(axes) == 1:  # MATLAB has no vectors
        array = array.ravel()
    return Loaded(array, axes, Metadata.model_validate_json(metadata or "{}"))


def _load(data: bytes, shape: tuple[int, ...]) -> dict[str, Any]:
    """Load a v5 file of one variable. SciPy inflates any amount, and a damaged type code crashes its process."""
    tag = struct.Struct("<II" if data[_HEADER - 2 : _HEADER] == b"IM" else ">II")
    if tag.unpack_from(data, _HEADER)[0] == _COMPRESSED:
        inflater, limit = zlib.decompressobj(), _SAMPLE_BYTES * math.prod(shape) + _NOTE_LENGTH
        data = data[:_HEADER] + inflater.decompress(data[_HEADER + tag.size :], limit)
        if inflater.unconsumed_tail:
            raise ValueError("it holds more than it declares")
    position = _HEADER + 3 * tag.size  # past the variable's own tag and its flags
    while position + tag.size <= len(data):
        code, length = tag.unpack_from(data, position)
        if code & 0xFFFF not in _PLAIN_TYPES:
            raise ValueError(f"unknown type {code & 0xFFFF}")
        position += tag.size + (0 if code >> 16 else length + -length % 8)  # a small element lies within its tag
    return io.loadmat(BytesIO(data))


def _read_hdf5(stream: BinaryIO, key: str | None) -> Loaded:
    with h5py.File(stream, "r") as file:
        # Cells and objects keep their contents in groups that begin with "#".
        nodes = {path[1:].replace("/", "."): node for path, node in hdf5.nodes(file).items() if path[1] != "#"}
        shapes = {name: shape for name, node in nodes.items() if (shape := _shape(node))}
        name = choose(shapes, key)
        node = nodes[name]
        array = _dense(node, shapes[name]) if isinstance(node, h5py.Group) else hdf5.load(node).T
        return Loaded(array.astype(bool) if hdf5.text(node, "MATLAB_class") == "logical" else array)


def _shape(node: Any) -> tuple[int, ...]:
    """MATLAB's size of a numeric array; empty for anything else."""
    if hdf5.text(node, "MATLAB_class") not in _CLASSES or "MATLAB_empty" in node.attrs:
        return ()
    if "MATLAB_sparse" in node.attrs:
        return int(node.attrs["MATLAB_sparse"]), hdf5.shape_of(hdf5.find(node, "jc"))[0] - 1
    return hdf5.shape_of(node)[::-1] if hdf5.is_numeric(node) else ()


def _dense(group: h5py.Group, shape: tuple[int, ...]) -> Array:
    check_header(shape, np.dtype(float))
    parts = [hdf5.find(group, name) for name in ("data", "ir", "jc")]
    if parts[0] is None:
        return np.zeros(shape)
    return _filled(sparse.csc_array(tuple(map(hdf5.load, parts)), shape))


def _filled(matrix: Any) -> Array:
    matrix.check_format(full_check=True)  # `toarray` trusts the indices
    return matrix.toarray()


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    notes = {"image_axes": axes or "", "image_metadata": metadata.model_dump_json(exclude_defaults=True)}
    io.savemat(stream, {**notes, "image": array})
