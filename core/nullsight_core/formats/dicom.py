"""One DICOM file, of one frame or many, in its modality's units."""

import warnings
import zlib
from typing import Any, BinaryIO

import numpy as np
import pydicom
from pydicom import filereader, uid
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_modality_lut
from pydicom.pixels.utils import pixel_array

from nullsight_core.formats.base import MAX_SAMPLES, Loaded, check_header, spaced, spacing
from nullsight_core.schemas import Array, InputError
from nullsight_core.schemas.metadata import Metadata

_INFLATED_BYTES = 2 * MAX_SAMPLES  # of 16 bits each
_BLOCK = 2**12  # deflate makes it at most about 4 MB
_LPS_TO_RAS = np.diag([-1.0, -1.0, 1.0])

# Scanners break the rules for values that are not used here.
warnings.filterwarnings("ignore", module="pydicom")


def read(stream: BinaryIO, key: str | None) -> Loaded:
    _check_deflated(stream)
    stream.seek(0)
    dataset = pydicom.dcmread(stream)
    if not any(name in dataset for name in ("PixelData", "FloatPixelData", "DoubleFloatPixelData")):
        raise InputError("is a DICOM file that holds no image, or is truncated")
    count = int(dataset.get("NumberOfFrames") or 1)
    shape = (count, dataset.Rows, dataset.Columns, dataset.SamplesPerPixel)
    check_header([size for size in shape if size != 1] or [1], np.dtype(np.uint16))
    syntax = dataset.file_meta.TransferSyntaxUID
    if not get_decoder(syntax).is_available:
        raise InputError(f"is compressed as {syntax.name}, which is not read; unpack it, as `gdcmconv --raw` does")
    # Frames beyond those declared would not have been counted against the limit.
    frames = pixel_array(dataset, allow_excess_frames=False).reshape(shape)
    array = np.stack([_rescaled(frame, dataset, index) for index, frame in enumerate(frames)])
    affine = _affine(dataset, count)
    stack = "T" if "FrameTime" in dataset or "FrameTimeVector" in dataset else "?" if affine is None else "Z"
    axes = stack * (count > 1) + "YX" + "C" * (shape[3] > 1)
    array = array.reshape([size for letter, size in zip(stack + "YXC", shape, strict=True) if letter in axes])
    return Loaded(array, axes, _metadata(dataset, axes, affine))


def _check_deflated(stream: BinaryIO) -> None:
    """A deflated file's header is compressed too, and pydicom inflates it all at once."""
    filereader.read_preamble(stream, force=False)
    meta = filereader.read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        inflater, length = zlib.decompressobj(-zlib.MAX_WBITS), 0
        while not inflater.eof and (block := stream.read(_BLOCK)):
            length += len(inflater.decompress(block))
            if length > _INFLATED_BYTES:
                raise InputError(f"inflates to over the limit of {_INFLATED_BYTES:,} bytes")


def _group(dataset: Any, name: str, frame: int = 0) -> Any:
    """Where a frame's attributes of one kind are: in its own functional group, the shared one, or the dataset."""
    own = dataset.get("PerFrameFunctionalGroupsSequence", [])[frame : frame + 1]
    groups = [*own, *dataset.get("SharedFunctionalGroupsSequence", [])]
    return next((group.get(name)[0] for group in groups if group.get(name)), dataset)


def _rescaled(frame: Array, dataset: Any, index: int) -> Array:
    source = _group(dataset, "PixelValueTransformationSequence", index)
    if source.get("ModalityLUTSequence"):
        return apply_modality_lut(frame, source)
    slope, intercept = float(source.get("RescaleSlope") or 1), float(source.get("RescaleIntercept") or 0)
    return frame if (slope, intercept) == (1, 0) else (frame * slope + intercept).astype(np.float32)


def _affine(dataset: Any, count: int) -> Array | None:
    """From (frame, row, column, 1) to RAS, if the frames are evenly spaced slices."""
    measures = _group(dataset, "PixelMeasuresSequence")
    cosines = _group(dataset, "PlaneOrientationSequence").get("ImageOrientationPatient")
    corners = [_group(dataset, "PlanePositionSequence", index).get("ImagePositionPatient") for index in range(count)]
    if not (cosines and all(corners) and measures.get("PixelSpacing")):
        return None
    along_row, along_column = np.reshape(np.array(cosines, float), (2, 3))
    thickness = float(measures.get("SliceThickness") or 1)
    steps = np.diff(np.array(corners, float), axis=0) if count > 1 else [np.cross(along_row, along_column) * thickness]
    step = np.mean(steps, axis=0)
    if not step.any() or np.abs(steps - step).max() > 0.01 * np.linalg.norm(step):
        return None
    rows, columns = map(float, measures.PixelSpacing)
    return _LPS_TO_RAS @ np.column_stack([step, along_column * rows, along_row * columns, np.array(corners[0], float)])


def _metadata(dataset: Any, axes: str, affine: Array | None) -> Metadata:
    rows, columns = _group(dataset, "PixelMeasuresSequence").get("PixelSpacing") or (None, None)
    spacings = {"Y": spacing(rows, "mm"), "X": spacing(columns, "mm"), "T": spacing(dataset.get("FrameTime"), "ms")}
    unit = _group(dataset, "PixelValueTransformationSequence").get("RescaleType") or dataset.get("Units")
    if not unit and dataset.get("Modality") == "CT":
        unit = "HU"
    unit = None if unit == "US" else unit  # "unspecified"
    if affine is None or axes not in ("YX", "ZYX"):
        return spaced(axes, spacings, unit=unit)
    spacings["Z"] = spacing(np.linalg.norm(affine[:, 0]), "mm")
    return spaced(axes, spacings, unit=unit, affine=(affine if "Z" in axes else affine[:, [1, 2, 0, 3]]).tolist())
