"""Numbers as text, as spreadsheets and scripts save them: a signal, a kernel or a list of angles."""

import csv
import re
from typing import BinaryIO, TypeAlias

import numpy as np

from nullsight_core.formats.base import Loaded, choose
from nullsight_core.schemas import InputError

_Rows: TypeAlias = dict[int, list[str]]
"""The cells of each line, by its number."""

_MAX_BYTES = 2**25  # cells take many times their text's memory
_WHOLE = "*"
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf(inity)?)", re.IGNORECASE)
_NUMERIC = re.compile(r"[+-]?[.,]?\d[^a-z]*(e[+-]?\d+)?|[+-]?(nan|inf(inity)?)", re.IGNORECASE)
_VALUE = re.compile(r"[+-]?\.?\d|#|(nan|n/?a|none|null|[-?]+)(\s|$)", re.IGNORECASE)  # how a value or a gap begins
_DECIMAL_COMMA = re.compile(r"[+-]?\d+(,\d+(e[+-]?\d+)?)?", re.IGNORECASE)


def read(stream: BinaryIO, key: str | None) -> Loaded:
    data = stream.read(_MAX_BYTES + 1)
    if len(data) > _MAX_BYTES:
        raise InputError(f"is text of over the limit of {_MAX_BYTES:,} bytes; save it as a NumPy file")
    text = data.decode("utf-8-sig", "replace").replace("\N{MINUS SIGN}", "-")
    lines = {number: line for number, line in enumerate(re.split(r"\r*\n|\r", text), 1) if not _is_comment(line)}
    titles, body = _split_off_titles(lines)
    delimiter = _delimiter(titles[-1] if titles else "", body)
    rows = _without_gaps({number: _cells(line, delimiter) for number, line in body.items()})
    headers = [_names(title, delimiter, body, rows) for title in titles] or [[]]
    rows = _columns(next((names for names in headers if key in names), headers[-1]), rows, key)  # units may follow
    array = np.array(_numbers(rows, delimiter))
    return Loaded(array.ravel() if 1 in array.shape else array)


def _is_comment(line: str) -> bool:
    return bool(re.match(r'\s*"?(#(?![A-Z/0]+[!?]|N/A)|%|sep=.)', line))  # not a spreadsheet's #DIV/0!


def _is_blank(line: str) -> bool:
    return not line.strip(' \t,;|"\x1a')


def _split_off_titles(lines: dict[int, str]) -> tuple[list[str], dict[int, str]]:
    """A first value that is missing or mistyped must not pass for a title, or all that follow would shift."""
    filled = [number for number, line in lines.items() if not _is_blank(line)]
    for index, number in enumerate(filled):
        cells = [cell.strip(' "') for cell in re.split(r"[,;\t|]", lines[number])]
        if cells == ["", *map(str, range(len(cells) - 1))]:  # pandas heads a table that has no names so
            continue
        follows_title = index > 0 and filled[index - 1] == number - 1
        annotated = follows_title and len(cells) == 1 and _NUMBER.fullmatch(cells[0].rpartition(" ")[2])
        if annotated or _VALUE.match(cells[0]) or any(map(_NUMERIC.fullmatch, cells)):
            last_title = filled[index - 1] if index else number - 1
            body = {at: line for at, line in lines.items() if last_title < at <= filled[-1]}
            return [lines[above] for above in filled[:index]], body
    raise InputError("is text with no row of numbers")


def _delimiter(header: str, body: dict[int, str]) -> str:
    lines = {number: line.strip() for number, line in body.items() if not _is_blank(line)}
    bare = re.sub(r'"[^"\n]*"', "", "\n".join(lines.values()))
    delimiter = next((mark for mark in ";\t|," if mark in bare), " ")
    if delimiter != ",":
        return delimiter
    if all(map(_DECIMAL_COMMA.fullmatch, lines.values())):  # one column with decimal commas, or two without
        if any("," not in line for line in lines.values()) or (header and "," not in header and " " not in header):
            return " "
        if "," not in header:
            number, line = next(iter(lines.items()))
            raise InputError(
                f"line {number}: {line!r} may be one number with a decimal comma, or two; "
                "write decimal points, or put a semicolon after each number"
            )
    return " " if re.search(r"\d +[+-]?\d", bare) and all(map(_DECIMAL_COMMA.fullmatch, bare.split())) else ","


def _cells(line: str, delimiter: str) -> list[str]:
    cells = [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _names(title: str, delimiter: str, body: dict[int, str], rows: _Rows) -> list[str]:
    """A header's cells, less those at its end whose columns are there but empty."""
    names = _cells(title, delimiter)
    are_there = delimiter != " " and all(body[number].count(delimiter) >= len(names) - 1 for number in rows)
    return names[: max(map(len, rows.values()))] if are_there else names


def _without_gaps(rows: _Rows) -> _Rows:
    filled = {number: cells for number, cells in rows.items() if cells}
    if len(filled) < len(rows) and all(len(cells) == 1 for cells in filled.values()):
        gap = min(rows.keys() - filled.keys())
        raise InputError(f"line {gap}: is empty, and may be a missing value; write nan there, or delete the line")
    return filled


def _columns(names: list[str], rows: _Rows, key: str | None) -> _Rows:
    """The column that the key names, or all but those that a spreadsheet or pandas put before the first."""
    width = max(map(len, rows.values()))
    names = names if len(names) == width else [""] * width
    while len(names) > 1 and not names[0] and _is_margin([cells[0] for cells in rows.values()], any(names)):
        names, rows = names[1:], {number: cells[1:] or [""] for number, cells in rows.items()}
    if names == list(map(str, range(len(names)))):
        names = [""] * len(names)
    if key == _WHOLE or not (key or (any(names) and len(names) > 1)):
        return rows
    names = [name if name and names.count(name) == 1 else str(index) for index, name in enumerate(names, 1)]
    shapes = {name: (len(rows),) for name in names} | {_WHOLE: (len(rows), len(names))}
    column = names.index(choose(shapes, key)) if key or len(rows) > 1 else None
    return rows if column is None else {number: cells[column : column + 1] or [""] for number, cells in rows.items()}


def _is_margin(cells: list[str], has_header: bool) -> bool:
    counts = ([str(index + first) for index in range(len(cells))] for first in (0, 1))
    return (len(cells) > 1 and not any(cells)) or (has_header and cells in counts)


def _numbers(rows: _Rows, delimiter: str) -> list[list[float]]:
    width = max(map(len, rows.values()))
    for number, cells in rows.items():
        if len(cells) != width:
            raise InputError(f"line {number}: has {len(cells)} of {width} values; write nan for a missing one")
        for cell in cells:
            if not _NUMBER.fullmatch(cell):
                cause = f"{cell[:40]!r} is not a plain number" if cell else "has an empty cell"
                raise InputError(f"line {number}: {cause}; write numbers as -1234.5, and nan for a missing one")
    _check_marks(rows, delimiter)
    return [[float(cell.replace(",", ".")) for cell in cells] for cells in rows.values()]


def _check_marks(rows: _Rows, delimiter: str) -> None:
    """Refuse a point or comma that may group thousands. Semicolons go with decimal commas, and the rest with points."""
    marked = {mark: [(at, cell) for at, cells in rows.items() for cell in cells if mark in cell] for mark in ".,"}
    foreign = marked["." if delimiter == ";" else ","]
    grouped = all(re.fullmatch(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", cell) for _, cell in foreign)
    if foreign and (grouped or all(marked.values())):
        number, cell = foreign[0]
        raise InputError(
            f"line {number}: the mark in {cell!r} may be a decimal or a thousands separator; "
            "save the file with commas between cells, decimal points and no thousands separators"
        )
