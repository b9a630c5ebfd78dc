"""FITS images, tile-compressed ones included, with their world coordinates."""

import re
import warnings
from io import BytesIO
from typing import Any, BinaryIO

import numpy as np
from astropy.io import fits

from nullsight_core.formats.base import Borrowed, Loaded, check_header, choose, widened
from nullsight_core.schemas import Array
from nullsight_core.schemas.metadata import Card, Metadata

# World coordinates with their alternates and SIP distortion, then what was observed.
_KEPT = re.compile(
    r"((CTYPE|CUNIT|CRVAL|CRPIX|CDELT|CROTA|CNAME)\d|(CD|PC|PV|PS)\d_\d+"
    r"|WCSAXES|WCSNAME|LONPOLE|LATPOLE|RADESYS|EQUINOX|SPECSYS|SSYSOBS|RESTFRQ|RESTWAV|VELOSYS)[A-Z]?"
    r"|[AB]P?_(ORDER|\d_\d)|RADECSYS|EPOCH|RESTFREQ|VELREF|OBSGEO-[XYZ]|MJD-OBS|MJDREF|DATE-OBS|TIMESYS"
    r"|OBJECT|TELESCOP|INSTRUME|FILTER|EXPTIME|PHOTFLAM|PHOTPLAM|PHOTZPT|MAGZERO"
)
# Extensions that describe the science image, and so are not rivals to it.
_ANCILLARY = re.compile(r"ERR(OR)?|DQ|MASK|UNCERT|VAR(IANCE|_\w+)?|IVAR|WHT|WEIGHT|CON|CTX|AREA")
_AXES = "AXISLIST"

# Few real headers meet the standard, and a short file raises an error as well.
warnings.filterwarnings("ignore", module=r"astropy\.io\.fits")


def read(stream: BinaryIO, key: str | None) -> Loaded:
    with fits.open(Borrowed(stream), memmap=False) as file:
        images = _images(file)
        parted = images.keys() == {"REAL", "IMAG"} and not key
        science = [name for name in images if not _ANCILLARY.fullmatch(name)]
        default = "REAL" if parted else science[0] if len(science) == 1 else None
        image = images[choose({name: unit.shape for name, unit in images.items()}, _key(file, images, key), default)]
        array = _load(image) + 1j * _load(images["IMAG"]) if parted else _load(image)
        cards = _cards(file[0].header) if image.header.get("INHERIT") else {}
        metadata = Metadata(unit=str(image.header.get("BUNIT") or "") or None, cards=cards | _cards(image.header))
        return Loaded(array, str(image.header.get(_AXES, "YX"[-array.ndim :])), metadata)


def _images(file: fits.HDUList) -> dict[str, Any]:
    """Each under the shortest key that is its alone: name, name and version, or number."""
    units = {index: unit for index, unit in enumerate(file) if unit.is_image and unit.shape}
    names = [name for unit in units.values() for name in _names(unit)]
    return {
        next((name for name in _names(unit) if unit.name and names.count(name) == 1), str(index)): unit
        for index, unit in units.items()
    }


def _names(unit: Any) -> tuple[str, str]:
    return unit.name.upper(), f"{unit.name.upper()},{unit.ver}"


def _key(file: fits.HDUList, images: dict[str, Any], key: str | None) -> str | None:
    """The listed key for any of an image's keys."""
    wanted = (key or "").upper()
    found = [name for name, unit in images.items() if wanted in (*_names(unit), str(file.index(unit)))]
    return found[0] if key and len(found) == 1 else key


def _load(image: Any) -> Array:
    check_header(image.shape, np.dtype(float))
    check_header([int(size) for size in getattr(image, "tile_shape", (1,))], np.dtype(float))
    return image.data


def _cards(header: fits.Header) -> dict[str, Card]:
    cards = {}
    for card in header.cards:
        if _KEPT.fullmatch(card.keyword):
            card.verify("silentfix+ignore")
            if isinstance(card.value, Card):
                cards[card.keyword] = card.value
    return cards


def write(stream: BinaryIO, array: Array, axes: str | None, metadata: Metadata) -> None:
    header = fits.Header(list((metadata.cards or _linear(axes or "", metadata)).items()))
    if metadata.unit:
        header["BUNIT"] = re.sub(r"[^ -~]", "?", metadata.unit.replace("µ", "u"))
    if axes:
        header[_AXES] = (axes, "from the last FITS axis to the first")
    if np.iscomplexobj(array):  # FITS has no complex image
        units = [
            fits.PrimaryHDU(),
            fits.ImageHDU(array.real, header, "REAL"),
            fits.ImageHDU(array.imag, header, "IMAG"),
        ]
    else:
        units = [fits.PrimaryHDU(widened(array), header)]
    # astropy goes by a real file's mode and name.
    with BytesIO() as buffer:
        fits.HDUList(units).writeto(buffer)
        stream.write(buffer.getvalue())


def _linear(axes: str, metadata: Metadata) -> dict[str, Card]:
    """Voxel sizes from another format, as world coordinates."""
    cards: dict[str, Card] = {}
    for letter, each in metadata.by_letter(axes).items():
        unit = each.unit.replace("µ", "u")
        values: dict[str, Card] = {"CUNIT": unit, "CDELT": each.step, "CRPIX": 1.0, "CRVAL": each.origin}
        cards |= {f"{name}{len(axes) - axes.index(letter)}": value for name, value in values.items()}
    return cards
