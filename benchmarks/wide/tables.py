"""The wide benchmark's rows as Markdown: what each job cost, how that grows, and what the service adds."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise
from math import log, prod

from benchmarks.table import Row, markdown_table
from benchmarks.wide.inputs import Size

_NAME = ("operator", "method", "size")


def markdown(rows: Sequence[Row]) -> str:
    growth = ["Operator", "Method", "From", "To", "Time × for 10× the pixels", "Memory ×", "PSNR change (dB)"]
    costs = ["Operator", "Method", "Size", "Route", "PSNR (dB)", "Wall (s)", "CPU (s)", "MB"]
    costs += ["Over the library", "TIFF (s)", "Figure (s)"]
    tables = ((costs, list(_costs(rows))), (growth, list(_growth(rows))))
    return "\n\n".join(markdown_table(header, body) for header, body in tables if body)


def _costs(rows: Sequence[Row]) -> Iterator[list[str]]:
    alone = {tuple(map(row.get, _NAME)): row["seconds"] for row in rows if row["route"] == "library"}
    forms = {"psnr": ".2f", "seconds": ".3f", "cpu_seconds": ".3f", "megabytes": ".0f", "added": "+.1%"}
    forms |= {"tiff_seconds": ".3f", "figure_seconds": ".3f"}
    for row in rows:
        name = tuple(map(row.get, _NAME))
        if row["route"] != "library" and name in alone:
            row = row | {"added": row["seconds"] / alone[name] - 1}
        yield [*name, row["route"], *(format(row[key], form) if key in row else "" for key, form in forms.items())]


def _growth(rows: Sequence[Row]) -> Iterator[list[str]]:
    """Between each size and the next of its kind, as a power law read at ten times the pixels."""
    series = defaultdict(dict)
    for row in (row for row in rows if row["route"] == "library"):
        size = Size(row["size"])
        series[row["operator"], row["method"], size.axes][prod(size.shape)] = row
    for (operator, method, _), by_pixels in series.items():
        for (few, small), (many, large) in pairwise(sorted(by_pixels.items())):
            power = log(10) / log(many / few)
            ratios = (f"{(large[key] / max(small[key], 1e-3)) ** power:.1f}" for key in ("cpu_seconds", "megabytes"))
            yield [operator, method, small["size"], large["size"], *ratios, f"{large['psnr'] - small['psnr']:+.2f}"]
