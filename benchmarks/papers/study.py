"""What every experiment shares: its data, its settings, and sweeps whose points are computed once."""

import json
import time
import tomllib
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from hashlib import sha256
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import Any, TypeAlias

import numpy as np
import skimage
import torch

from nullsight_core.schemas import Array, InputError

Row: TypeAlias = dict[str, Any]
Scale: TypeAlias = dict[str, Row]
SCALES = Path(__file__).with_name("scales")


@dataclass(frozen=True, eq=False)
class Study:
    data: Path
    output: Path
    scale: Scale
    """For each sweep, its function's arguments. A list is swept."""
    device: torch.device

    def sweep(self, name: str, measure: Callable[..., Row], **changes: Any) -> list[Row]:
        """A row for each combination of the settings, with what `measure(study, **settings)` found there."""
        settings = self.scale[name] | changes
        axes = (values if isinstance(values, list) else [values] for values in settings.values())
        return [self._point(name, measure, dict(zip(settings, point, strict=True))) for point in product(*axes)]

    def _point(self, name: str, measure: Callable[..., Row], settings: Row) -> Row:
        """Kept on disk, so that figures share a sweep and an interrupted run goes on."""
        key = json.dumps([measure.__name__, settings, str(self.data.resolve()), self.device.type], sort_keys=True)
        path = self.output / "points" / f"{name}-{sha256(key.encode()).hexdigest()[:16]}.json"
        if not path.exists():
            started = time.process_time()
            with torch.no_grad():
                row = settings | measure(self, **settings) | {"cpu_seconds": time.process_time() - started}
            path.parent.mkdir(parents=True, exist_ok=True)
            path.with_suffix(".part").write_text(json.dumps(row))
            path.with_suffix(".part").replace(path)
        return json.loads(path.read_text())

    def flowers(self, side: int, is_grey: bool = True) -> Array:
        """The middle of the first paper's photograph: grey, or as (colour, Y, X)."""
        picture = skimage.util.img_as_float32(skimage.io.imread(self._find("flowers.png")))[..., :3]
        return middle(skimage.color.rgb2gray(picture) if is_grey else picture.transpose(2, 0, 1), side)

    def collection(self, file: str, key: str) -> Array:
        with np.load(self._find(file)) as arrays:
            return arrays[key].astype(np.float32) / 255

    def tensor(self, values: Array) -> torch.Tensor:
        return torch.tensor(values, dtype=torch.float32, device=self.device)

    def _find(self, file: str) -> Path:
        if found := sorted(self.data.rglob(file)):
            return found[0]
        raise InputError(f"--data: there is no {file} in or under {self.data}")


def read_scale(name: str, changes: Iterable[str] = ()) -> Scale:
    """A change is a line of TOML, such as `phase.steps=6000`."""
    scale = tomllib.loads((SCALES / f"{name}.toml").read_text(encoding="utf-8"))
    for change in changes:
        (sweep, _, key), value = change.partition("=")[0].partition("."), change.partition("=")[2]
        if key not in scale.get(sweep, {}):
            raise InputError(f"--set: {name}.toml has no {key!r} under [{sweep}]")
        try:
            scale[sweep] |= tomllib.loads(f"{key}={value}")
        except tomllib.TOMLDecodeError:
            raise InputError(f"--set: {value!r} is not a number, a quoted string or a list") from None
    return scale


def middle(pictures: Array, side: int) -> Array:
    top, left = ((length - side) // 2 for length in pictures.shape[-2:])
    return pictures[..., top : top + side, left : left + side]


def shrunk(pictures: Array, side: int) -> Array:
    """Each of (item, Y, X) averaged down to a smaller square."""
    return torch.nn.functional.interpolate(torch.tensor(pictures)[None], (side, side), mode="area")[0].numpy()


def where(rows: Iterable[Row], **wanted: Any) -> list[Row]:
    return [row for row in rows if all(row[key] == value for key, value in wanted.items())]


def levels(rows: Iterable[Row], key: str) -> list[Any]:
    """The values that a key takes, in the order of the sweep."""
    return list(dict.fromkeys(row[key] for row in rows))


def mean(rows: Iterable[Row], key: str) -> float:
    return fmean(row[key] for row in rows)


def oracle(rows: list[Row], score: str, *keys: str) -> list[Row]:
    """For each combination of the keys, the row of best score: the paper's choice of λ, by the truth."""
    best = {tuple(row[key] for key in keys): row for row in sorted(rows, key=lambda row: row[score])}
    return [row for row in rows if best[tuple(row[key] for key in keys)] is row]
