"""The ways from a measurement to an image. Each takes a job, and gives the image and what it cost."""

import ctypes
import json
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from io import BytesIO
from pathlib import Path

import httpx
import numpy as np

from benchmarks.cases import Case
from benchmarks.timing import Stopwatch
from nullsight import Client
from nullsight.cli.service import running_service
from nullsight_core import formats
from nullsight_core.formats.models import encode_model
from nullsight_core.problem import Model
from nullsight_core.schemas import Array, Recipe
from nullsight_solvers import reconstruct

COMMAND = str(Path(sys.executable).with_name("nullsight"))
Cost = dict[str, float]


@dataclass(frozen=True)
class Job:
    case: Case
    recipe: Recipe
    model: Model | None
    folder: Path

    @cached_property
    def files(self) -> dict[str, Path]:
        """The job as a user would have it on disk, by the name of each part."""
        files = {"measurement": self.folder / "frame.npy", "operator": self.folder / "operator.json"}

        def save(field: str, array: Array) -> str:
            files[field] = self.folder / f"{field}.npy"
            np.save(files[field], array)
            return files[field].name

        np.save(files["measurement"], self.case.measurement)
        files["operator"].write_text(self.case.spec.map_arrays(save).model_dump_json(exclude_none=True))
        return files

    @cached_property
    def model_file(self) -> Path | None:
        if self.model is None:
            return None
        path = self.folder / "model.safetensors"
        path.write_bytes(encode_model(self.model))
        return path

    @property
    def fields(self) -> dict[str, object]:
        return self.recipe.model_dump(include={"method", "effort", "axes", "force"}, exclude_none=True)


class Service:
    """A private `nullsight serve`, started when it is first needed."""

    def __init__(self, stack: ExitStack, folder: Path) -> None:
        self._stack, self._folder = stack, folder

    @cached_property
    def address(self) -> tuple[str, str]:
        return self._stack.enter_context(running_service(self._folder))

    @cached_property
    def client(self) -> Client:
        return self._stack.enter_context(Client(*self.address))

    @cached_property
    def http(self) -> httpx.Client:
        url, key = self.address
        headers = {"Authorization": f"Bearer {key}"}
        return self._stack.enter_context(httpx.Client(base_url=f"{url}/v1", headers=headers, timeout=None))

    def model_of(self, job: Job) -> str:
        return self.client.upload_model(job.model_file).id if job.model_file else "none"


def library(job: Job, service: Service) -> tuple[Array, Cost]:
    cost: Cost = {}
    with _peak_memory(cost), Stopwatch() as watch:
        image = reconstruct(job.case.measurement, job.case.spec, job.recipe, model=job.model, device="cpu").image
    return image, cost | {"seconds": watch.wall, "cpu_seconds": watch.cpu}


def command(job: Job, service: Service) -> tuple[Array, Cost]:
    """A fresh process that reads the files and writes the result."""
    output = job.folder / "result.npy"
    options = [f"--{name}={value}" for name, value in job.fields.items() if name != "force"]
    options += ["--model", job.model_file, "--force"] if job.model_file else []
    line = [COMMAND, "reconstruct", job.files["measurement"], "--operator", job.files["operator"], "-o", output]
    with Stopwatch() as watch:
        subprocess.run([*line, *options], check=True, capture_output=True)
    return formats.read(output).array, {"seconds": watch.wall}


def rest(job: Job, service: Service) -> tuple[Array, Cost]:
    """One multipart POST and the result's download. A TIFF and the figure are fetched too, and timed apart."""
    parts = {name: (path.name, path.read_bytes()) for name, path in job.files.items()}
    fields = {name: value if isinstance(value, str) else json.dumps(value) for name, value in job.fields.items()}
    fields["model"], wait = service.model_of(job), {"Prefer": "wait=60"}
    with Stopwatch() as watch:
        info = service.http.post("/reconstructions", data=fields, files=parts, headers=wait).raise_for_status().json()
        while info["status"] in ("queued", "running"):
            info = service.http.get(f"/jobs/{info['id']}", headers=wait).json()
        image = np.load(BytesIO(service.http.get(f"/jobs/{info['id']}/result").raise_for_status().content))
    cost = {"seconds": watch.wall}
    for name, route in {"tiff_seconds": "result?format=tiff", "figure_seconds": "figure.png"}.items():
        with Stopwatch() as watch:
            service.http.get(f"/jobs/{info['id']}/{route}").raise_for_status()
        cost[name] = watch.wall
    cost["solver_seconds"] = service.http.get(f"/jobs/{info['id']}/report").json()["seconds"]
    service.http.delete(f"/jobs/{info['id']}").raise_for_status()
    return image, cost


def sdk(job: Job, service: Service) -> tuple[Array, Cost]:
    model = service.model_of(job)
    with Stopwatch() as watch:
        result = service.client.reconstruct(job.case.measurement, job.case.spec, model=model, **job.fields)
    service.client.job(result.job_id).delete()
    return result.image, {"seconds": watch.wall, "solver_seconds": result.report.seconds}


ROUTES: dict[str, Callable[[Job, Service], tuple[Array, Cost]]] = {
    "library": library,
    "command": command,
    "rest": rest,
    "sdk": sdk,
}


@contextmanager
def _peak_memory(cost: Cost) -> Iterator[None]:
    """How far the process grows during the block, from Linux's own high-water mark."""

    def megabytes(name: str) -> float:
        return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6

    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")
    before = megabytes("VmRSS")
    yield
    cost["megabytes"] = megabytes("VmHWM") - before
