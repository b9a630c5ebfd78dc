"""Rows of results as Markdown: the means of each task, then each of our methods against each peer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import product
from statistics import fmean
from typing import Any, TypeAlias

Row: TypeAlias = dict[str, Any]
_TIMES = ("cpu_seconds", "wall_seconds", "search_cpu_seconds")


def markdown(rows: Iterable[Row]) -> str:
    """Of two rows for the same case and entrant, the later counts."""
    tasks: dict[str, dict[str, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
    for row in rows:
        tasks[row["task"]][row["name"]][row["image"]] = row
    means, margins = [], []
    for task, entrants in tasks.items():
        means += [[task, name, *_means(list(images.values()))] for name, images in entrants.items()]
        for (name, ours), (peer, theirs) in product(entrants.items(), repeat=2):
            pairs = [(ours[image], theirs[image]) for image in ours if image in theirs]
            is_rival = not peer.endswith(" oracle") or peer == f"{name} oracle"
            if pairs and is_rival and not pairs[0][0]["peer"] and pairs[0][1]["peer"]:
                margins.append([task, name, peer, *_margins(*zip(*pairs, strict=True))])
    text = markdown_table(
        ["Task", "Method", "Images", "PSNR (dB)", "CPU (s)", "Wall (s)", "CPU with search (s)"], means
    )
    if margins:
        header = ["Task", "Method", "Peer", "Images", "Margin (dB)"]
        text += "\n\n" + markdown_table([*header, "Peer's CPU ÷ ours", "Wall", "CPU with search"], margins)
    return text


def _mean(rows: Sequence[Row], key: str) -> float | None:
    values = [row[key] for row in rows]
    return None if None in values else fmean(values)


def _means(rows: Sequence[Row]) -> list[str]:
    return [
        str(len(rows)),
        _cell(_mean(rows, "psnr"), ".2f"),
        *(_cell(_mean(rows, key), ".2f") for key in _TIMES),
    ]


def _margins(ours: Sequence[Row], theirs: Sequence[Row]) -> list[str]:
    mine, other = _mean(ours, "psnr"), _mean(theirs, "psnr")
    margin = None if mine is None or other is None else mine - other
    ratios = [sum(row[key] for row in theirs) / sum(row[key] for row in ours) for key in _TIMES]
    return [str(len(ours)), _cell(margin, "+.2f"), *(f"{ratio:.2f}×" for ratio in ratios)]


def _cell(value: float | None, form: str) -> str:
    return "" if value is None else format(value, form)


def markdown_table(header: list[str], body: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *body]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)
