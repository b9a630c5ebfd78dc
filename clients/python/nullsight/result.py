"""What a reconstruction has made."""

import os
from functools import cached_property
from io import BytesIO
from pathlib import Path

import numpy as np

from nullsight.errors import RequestError
from nullsight.notebook import result_html
from nullsight.transport import Transport, route
from nullsight_core.schemas import Array, Report
from nullsight_core.schemas.jobs import Part


class Result:
    """`report` is here, and so is `image` unless it is `lazy`. The rest is downloaded when it is first read."""

    def __init__(self, transport: Transport, job_id: str, lazy: bool = False) -> None:
        self._transport = transport
        self.job_id = job_id
        self.report = transport.ask(Report, "GET", route("jobs", job_id, "report"))
        if not lazy:
            self.image = self._array("result")

    def __repr__(self) -> str:
        shape = f"{self.image.shape} " if "image" in vars(self) else ""
        return f"<Result of {self.job_id}: {self.report.method}, {shape}{self.report.axes}>"

    def _repr_html_(self) -> str:
        """What a notebook shows. The scores are here already, so they need no server."""
        try:
            figure = self._transport.send("GET", route("jobs", self.job_id, "figure.png"), patience=0)
        except RequestError:
            figure = None
        return result_html(self.report, figure)

    @cached_property
    def image(self) -> Array:
        return self._array("result")

    @cached_property
    def range_part(self) -> Array:
        """The part of `image` that the operator sees."""
        return self._array("result", part="range")

    @cached_property
    def kernel_part(self) -> Array:
        """The part of `image` that comes from the prior alone."""
        return self._array("result", part="kernel")

    @cached_property
    def atoms(self) -> Array | None:
        """What the method learned, as (atom, channel, *spatial), if anything."""
        try:
            return self._array("atoms")
        except RequestError as error:
            if error.status != 404:
                raise
        self._transport.send("GET", route("jobs", self.job_id))  # raises if it is the job that is gone
        return None

    def save(self, path: str | os.PathLike[str], part: Part = "full") -> None:
        """Write the image in the format that the extension names."""
        self._save("result", Path(path), part=part)

    def save_atoms(self, path: str | os.PathLike[str]) -> None:
        """Write `atoms` in the format that the extension names."""
        self._save("atoms", Path(path))

    def save_figure(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG of the images and their spectra."""
        self._transport.download(route("jobs", self.job_id, "figure.png"), Path(path))

    def _save(self, name: str, target: Path, **params: str) -> None:
        params["format"] = target.name.partition(".")[2]
        self._transport.download(route("jobs", self.job_id, name), target, params=params)

    def _array(self, name: str, **params: str) -> Array:
        content = self._transport.send("GET", route("jobs", self.job_id, name), params=params)
        return np.load(BytesIO(content), allow_pickle=False)
