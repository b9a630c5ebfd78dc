"""Looking at a result without downloading it: its layers, their planes, and tiles of those at any zoom."""

from io import BytesIO
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query, Response
from pydantic import Field

from nullsight_api.context import Job, Service
from nullsight_api.views.layers import LayerName, layer_names, layer_of, result_of
from nullsight_api.views.planes import TILE, Component, limits, tile
from nullsight_core import formats
from nullsight_core.schemas import InputError, Strict
from nullsight_core.schemas.base import Record

router = APIRouter(prefix="/jobs/{job_id}", tags=["views"])


class Plane(Strict):
    layer: LayerName = "result"
    at: str = Field("", pattern=r"^([A-Z][0-9]{1,9}(,[A-Z][0-9]{1,9}){0,6})?$")
    """An index on each axis that is not in the picture, such as `Z12,C1`. Left out, it is 0, but three channels
    come together."""
    component: Component = "magnitude"
    """Of complex values. Real ones come as they are."""


class Tile(Plane):
    level: int = Field(0, ge=0, le=20)
    """A value is the mean of a block of 2^level pixels a side."""
    row: int = Field(0, ge=0)
    column: int = Field(0, ge=0)


class Contents(Record):
    layers: list[LayerName]
    """`measurement` is on the result's grid. `residual` is y − Ax, on the measurement's."""
    atoms: int
    """How many the method learned."""
    formats: list[str]
    """Those that can hold the result."""


class PlaneInfo(Record):
    axes: str
    shape: tuple[int, ...]
    picture_axes: str
    """The axes down and across a tile; only one for a vector."""
    is_complex: bool
    tile: int
    """A tile's side. Those at the far edges are smaller."""
    low: float
    high: float
    """With `low`, the display range that suits this plane."""


class Npy(Response):
    media_type = "application/x-npy"


@router.get("/layers")
def list_layers(service: Service, job: Job) -> Contents:
    names, result = layer_names(service.store, job), result_of(service.store, job)
    fitting = [name for name in formats.FORMATS if _holds(name, result.image.shape, result.report.axes)]
    return Contents(layers=names, atoms=0 if result.atoms is None else len(result.atoms), formats=fitting)


@router.get("/plane")
def get_plane(service: Service, job: Job, wanted: Annotated[Plane, Query()]) -> PlaneInfo:
    layer = layer_of(service.store, job, wanted.layer)
    low, high = limits(layer.plane(wanted.at), wanted.component)
    return PlaneInfo(
        axes=layer.axes,
        shape=layer.array.shape,
        picture_axes=layer.picture_axes,
        is_complex=layer.is_complex,
        tile=TILE,
        low=low,
        high=high,
    )


@router.get("/tile", response_class=Npy)
def get_tile(service: Service, job: Job, wanted: Annotated[Tile, Query()]) -> Response:
    """A NumPy file of float32, as (channel, row, column), in the layer's own units. NaN is a hole."""
    plane = layer_of(service.store, job, wanted.layer).plane(wanted.at)
    values, stream = tile(plane, wanted.level, wanted.row, wanted.column, wanted.component), BytesIO()
    np.save(stream, np.ascontiguousarray(values, "<f4"), allow_pickle=False)
    return Npy(stream.getbuffer(), headers={"Cache-Control": "no-store"})


def _holds(format: str, shape: tuple[int, ...], axes: str) -> bool:
    try:
        formats.check_writable(shape, axes, format)
    except InputError:
        return False
    return True
