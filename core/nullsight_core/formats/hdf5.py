"""HDF5, with the default arrays and axes of Data Exchange, fastMRI and NeXus."""

import posixpath
import re
from typing import Any, BinaryIO

import h5py
import numpy as np

from nullsight_core.formats.base import Loaded, check_header, choose, name_axes, spaced, spacing
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_LETTERS = {
    **{letter.lower(): letter for letter in "ZYXCTNA"},
    **dict.fromkeys(("theta", "angle", "rotation_angle"), "A"),
    **dict.fromkeys(("theta_white", "theta_dark"), "N"),
    **{"time": "T", "channel": "C"},
}
_LINK_DEPTH = 16  # as in the HDF5 library
_ELSEWHERE = "which is never opened; give the file that holds the data"


def read(stream: BinaryIO, key: str | None) -> Loaded:
    with h5py.File(stream, "r") as file:
        path = posixpath.join("/", key) if key else _default(file)
        dataset = find(file, path) if path else None
        if not is_numeric(dataset):
            shapes = {name: node.shape for name, node in nodes(file).items() if is_numeric(node) and _is_here(node)}
            path = choose(shapes, path)
            dataset = file[path]
        array = load(dataset)
        axes = _axes(file, path or "", dataset)
        return Loaded(array, axes, _metadata(dataset, axes))


def nodes(file: h5py.File) -> dict[str, Any]:
    """Every group and dataset by its path. Only hard links are followed, so nothing outside is reached."""
    found: dict[str, Any] = {}
    file.visititems(lambda name, node: found.update({f"/{name}": node}))
    return found


def find(group: Any, path: str, depth: int = 0) -> Any:
    """The node at a path, or None. Links are followed here, since the library would follow them into other files."""
    if depth > _LINK_DEPTH:
        raise ValueError("its links form a loop")
    node = group.file if path.startswith("/") else group
    for name in path.split("/"):
        if name in ("", "."):
            continue
        link = node.get(name, getlink=True) if isinstance(node, h5py.Group) else None
        if link is None:
            return None
        if isinstance(link, h5py.ExternalLink):
            raise InputError(f"{path} is a link to another file, {_ELSEWHERE}")
        node = find(node, link.path, depth + 1) if isinstance(link, h5py.SoftLink) else node[name]
    return node


def is_numeric(node: Any) -> bool:
    return isinstance(node, h5py.Dataset) and _dtype(node).kind in "biufc"


def shape_of(dataset: h5py.Dataset) -> tuple[int, ...]:
    # Even asking a virtual dataset for its shape can open its sources.
    if dataset.is_virtual or dataset.external:
        raise InputError(f"{dataset.name} keeps its values in another file, {_ELSEWHERE}")
    return dataset.shape or ()


def load(dataset: h5py.Dataset) -> Array:
    dtype = _dtype(dataset)
    check_header(shape_of(dataset), dtype)
    check_header(dataset.chunks or (1,), dtype)
    properties = dataset.id.get_create_plist()
    for code, *_ in map(properties.get_filter, range(properties.get_nfilters())):
        if not h5py.h5z.filter_avail(code):
            raise InputError(f"{dataset.name} is compressed by the HDF5 plugin {code}; repack it with gzip")
    values = dataset[()]
    return (values["real"] + 1j * values["imag"]).astype(dtype, copy=False) if values.dtype.names else values


def text(node: Any, attribute: str) -> str:
    """An attribute as text, however it was stored; a list is joined by colons."""
    values = np.ravel(node.attrs.get(attribute, "")).tolist()
    return ":".join(value.decode(errors="replace") if isinstance(value, bytes) else str(value) for value in values)


def _is_here(dataset: h5py.Dataset) -> bool:
    return not dataset.is_virtual and dataset.shape is not None


def _dtype(dataset: h5py.Dataset) -> np.dtype[Any]:
    # h5py joins parts named r and i by itself. These are the names of MATLAB and ISMRMRD.
    if dataset.dtype.names == ("real", "imag"):
        return np.result_type(dataset.dtype["real"], dataset.dtype["imag"], np.complex64)
    return dataset.dtype


def _default(file: h5py.File) -> str | None:
    if find(file, "/exchange/data") is not None:
        return "/exchange/data"
    if _is_fastmri(file):
        return "/kspace"
    group, path = file, "/"
    for _ in range(_LINK_DEPTH):  # NeXus: each `default` names a child, down to the group that has a signal
        child = text(group, "default")
        if not child or not isinstance(group := find(group, child), h5py.Group):
            break
        path = posixpath.join(path, child)
        if signal := _signal(group):
            return posixpath.join(path, signal)
    groups = {path: node for path, node in nodes(file).items() if text(node, "NX_class") == "NXdata"}
    signals = [f"{path}/{signal}" for path, group in groups.items() if (signal := _signal(group))]
    return signals[0] if len(signals) == 1 else None


def _signal(group: h5py.Group) -> str:
    """The group names its signal; in older files, the dataset marks itself."""
    if name := text(group, "signal"):
        return name
    children = ((name, find(group, name)) for name in group)
    return next((name for name, child in children if child is not None and text(child, "signal") == "1"), "")


def _is_fastmri(file: h5py.File) -> bool:
    marks = {"ismrmrd_header", "reconstruction_rss", "reconstruction_esc"} & set(file) or "acquisition" in file.attrs
    return "kspace" in set(file) and bool(marks)


def _axes(file: h5py.File, path: str, dataset: h5py.Dataset) -> str | None:
    if _is_fastmri(file) and path.startswith(("/kspace", "/reconstruction_")):
        return {3: "NYX", 4: "NCYX"}.get(dataset.ndim)
    group = find(file, posixpath.dirname(path))
    names = text(dataset, "DIMENSION_LABELS") or text(dataset, "axes")
    if not names and text(group, "signal") == posixpath.basename(path):
        names = text(group, "axes")
    if not names and path == "/exchange/data":
        names = "theta:y:x"
    return name_axes(re.findall(r"[^:, ]+", names.lower()), _LETTERS) or names.upper()


def _metadata(dataset: h5py.Dataset, axes: str | None) -> Metadata:
    if ours := text(dataset, "nullsight"):
        return Metadata.model_validate_json(ours)
    # The attribute of Fiji's HDF5 plugin and of ilastik: Z, Y and X.
    steps = np.ravel(dataset.attrs.get("element_size_um", ()))[::-1]
    spacings = {letter: spacing(step, "µm") for letter, step in zip("XYZ", steps, strict=False)}
    letters = axes if axes and len(axes) == dataset.ndim else "ZYX".rjust(dataset.ndim)[-dataset.ndim :]
    return spaced(letters, spacings, unit=text(dataset, "units") or None)


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    with h5py.File(stream, "w") as file:
        dataset = file.create_dataset("image", data=array)
        for dimension, letter in zip(dataset.dims, axes or "", strict=False):
            dimension.label = letter
        dataset.attrs["nullsight"] = metadata.model_dump_json(exclude_defaults=True)
        if metadata.unit:
            dataset.attrs["units"] = metadata.unit
        spacings = metadata.by_letter(axes or "")
        if spacings.keys() >= set("YX"):
            dataset.attrs["element_size_um"] = [spacings[axis].step if axis in spacings else 1.0 for axis in "ZYX"]
