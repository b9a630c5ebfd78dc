"""The few kinds of panel that every figure is made of."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from benchmarks.papers.study import Row, levels, mean, where
from nullsight_core.schemas import Array

Panel: TypeAlias = Callable[[Axes], None]
Curve: TypeAlias = tuple[Sequence[float], Sequence[float]]

# Curves with more points than this have no markers.
_MOST_MARKERS = 12
# Too long to be read as numbers; the stored points have them.
_PICTURES = ("image", "dictionary")


@dataclass(frozen=True)
class Page:
    title: str
    rows: list[Row]
    panels: list[list[Panel]]
    cell: tuple[float, float] = (4.2, 3.2)
    """A panel's width and height in inches."""

    def save(self, stem: Path) -> None:
        """The figure as PNG, and its numbers as JSON."""
        shape = len(self.panels), len(self.panels[0])
        figure = Figure((self.cell[0] * shape[1], self.cell[1] * shape[0] + 0.4), layout="constrained")
        figure.suptitle(self.title)
        for line, places in zip(self.panels, figure.subplots(*shape, squeeze=False), strict=True):
            for panel, axes in zip(line, places, strict=True):
                panel(axes)
        figure.savefig(stem.with_suffix(".png"), dpi=100)
        numbers = [{key: value for key, value in row.items() if key not in _PICTURES} for row in self.rows]
        stem.with_suffix(".json").write_text(json.dumps({"title": self.title, "rows": numbers}, indent=1))


def curve(rows: list[Row], x: str, y: str) -> Curve:
    """Rows that share an x, such as repeats, are averaged."""
    return levels(rows, x), [mean(where(rows, **{x: each}), y) for each in levels(rows, x)]


def curves(rows: list[Row], x: str, y: str, by: str) -> dict[str, Curve]:
    names = {each: each if isinstance(each, str) else f"{by} {each}" for each in levels(rows, by)}
    return {name: curve(where(rows, **{by: each}), x, y) for each, name in names.items()}


def lines(title: str, x: str, y: str, named: dict[str, Curve], has_legend: bool = True) -> Panel:
    def draw(axes: Axes) -> None:
        for name, points in named.items():
            axes.plot(*points, "o-" if len(points[0]) <= _MOST_MARKERS else "-", label=name, markersize=4)
        axes.set(title=title, xlabel=x, ylabel=y)
        axes.grid(alpha=0.3)
        if has_legend and len(named) > 1:
            axes.legend(fontsize=8)

    return draw


def heatmap(
    title: str,
    rows: list[Row],
    x: str,
    y: str,
    cell: Callable[[list[Row]], float],
    darkest: float,
    style: str = ".2f",
    is_marked: Callable[[Row], bool] = lambda row: False,
) -> Panel:
    """A cell shows `cell` of its rows, or a dash for NaN. Marked cells have a red frame."""
    xs, ys = levels(rows, x), levels(rows, y)
    groups = [[where(rows, **{x: across, y: up}) for across in xs] for up in ys]
    values = np.array([[cell(group) for group in line] for line in groups], float)

    def draw(axes: Axes) -> None:
        axes.imshow(values, "Blues", origin="lower", aspect="auto", alpha=0.6, vmin=0, vmax=darkest)
        for (up, across), value in np.ndenumerate(values):
            frame = {"fill": False, "edgecolor": "red"} if is_marked(groups[up][across][0]) else None
            axes.text(
                across, up, "–" if np.isnan(value) else format(value, style), ha="center", va="center", bbox=frame
            )
        axes.set(title=title, xlabel=x, ylabel=y)
        axes.set_xticks(range(len(xs)), xs)
        axes.set_yticks(range(len(ys)), ys)

    return draw


def picture(title: str, values: Array, limits: tuple[float, float] = (0, 1), colours: str = "gray") -> Panel:
    def draw(axes: Axes) -> None:
        axes.imshow(np.clip(values, *limits), colours, vmin=limits[0], vmax=limits[1], interpolation="nearest")
        axes.set_title(title, fontsize=10)
        axes.set_axis_off()

    return draw


def mosaic(title: str, atoms: Array, columns: int = 8) -> Panel:
    """Each of (atom, Y, X) at its own contrast, with zero as grey."""
    atoms = atoms / np.abs(atoms).max((1, 2), keepdims=True)
    tiles = np.pad(atoms, ((0, -len(atoms) % columns), (1, 1), (1, 1)), constant_values=1)
    return picture(title, np.block([list(line) for line in tiles.reshape(-1, columns, *tiles.shape[1:])]), (-1, 1))


def table(heading: Sequence[str], cells: Sequence[Sequence[Any]]) -> Panel:
    def draw(axes: Axes) -> None:
        axes.table(cells, colLabels=heading, cellLoc="center", bbox=(0, 0, 1, 1))
        axes.set_axis_off()

    return draw
