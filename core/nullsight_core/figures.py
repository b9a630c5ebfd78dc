"""A result on one page: its scores, images, spectra, atoms and findings."""

import io
import math
import textwrap
import threading
from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from nullsight_core.pictures import block_means, display_range
from nullsight_core.problem import Result
from nullsight_core.problem.axes import Layout
from nullsight_core.schemas import Array, Report, Spectra

_INK, _MUTED, _RULE, _BLUE, _ORANGE, _GREEN = "#1c2430", "#667085", "#d9dee7", "#1f62d0", "#e08a1e", "#1a936f"
_HOLE = (0.36, 0.13, 0.42)  # a colour that no grey image has
_CELL, _GAP, _MARGIN, _HEADER, _CAPTION, _LINE = 2.9, 0.2, 0.4, 1.75, 0.45, 0.2  # inches
_COLUMNS = 4
_DYNAMIC_RANGE = 70  # decibels of a 2D spectrum that get a colour
_SIDE = 512  # a larger picture is shrunk to between this and twice this; a cell has about 350 pixels
_DRAWING = threading.Lock()  # matplotlib shares caches between figures

# A title, a width in columns, and what draws it.
_Panel: TypeAlias = tuple[str, int, Callable[[Axes], None]]


def draw_figure(result: Result, reference: Array | None = None) -> bytes:
    """The page as a PNG. The reference is drawn if it lies on the result's grid."""
    rows = _arrange(_panels(result, reference))
    notes = [line for finding in result.report.findings for line in textwrap.wrap("•  " + finding.message, 165)]
    pitch = _CAPTION + _row_height(result)
    width = 2 * _MARGIN + _COLUMNS * (_CELL + _GAP) - _GAP
    height = _HEADER + len(rows) * pitch + len(notes) * _LINE + 1.5 * _MARGIN
    with _DRAWING:
        page = Figure(figsize=(width, height), dpi=120, facecolor="white")
        _header(page, result)
        for index, row in enumerate(rows):
            _row(page, row, _HEADER + index * pitch, pitch)
        for index, note in enumerate(notes, 1):
            _text(page, _MARGIN, _HEADER + len(rows) * pitch + (index + 1) * _LINE, note, 9)
        stream = io.BytesIO()
        page.savefig(stream, format="png", dpi=page.dpi, pil_kwargs={"compress_level": 3})
    return stream.getvalue()


def _panels(result: Result, reference: Array | None) -> list[_Panel]:
    layout = Layout(result.report.axes, result.image.shape)
    views = {"Measurement": result.backprojection, "Reconstruction": result.image}
    if reference is not None and reference.squeeze().shape == result.image.squeeze().shape:
        views["Reference"] = reference.reshape(result.image.shape)
    views = {title: _view(array, layout) for title, array in views.items()}
    image = views["Reconstruction"]
    span = 1 if image.ndim == 3 else 2
    show = partial(_show, limits=_limits(image))
    first: list[_Panel] = [(title, span, partial(show, view)) for title, view in views.items()]
    levels = {title: _decibels(view) for title, view in views.items() if span == 1}
    second: list[_Panel] = [
        (f"{title} spectrum", 1, partial(_spectrum, level, top=levels["Reconstruction"].max()))
        for title, level in levels.items()
    ]
    measured = _view(result.range_part, layout)
    panels: list[_Panel] = [
        *first[:2],
        ("Range part: measured", span, partial(show, measured)),
        _signed("Kernel part: inferred", image - measured, span),
        *second[:2],
        ("Power by frequency", 4 - len(second[:2]), partial(_radial, result.report.spectra)),
    ]
    if "Reference" in views:
        truth = views["Reference"]
        error = (image if np.iscomplexobj(truth) else _real(image)) - truth
        panels += [*second[2:], first[2], _signed("Error", error, span)]
    if result.atoms is not None:
        panels.append((f"{len(result.atoms)} learned atoms", span, partial(_atoms, result.atoms)))
    return panels


def _view(array: Array, layout: Layout) -> Array:
    """The first item's middle slice, as (channel, *spatial) with one channel or three."""
    view = layout.pack(array)[0]
    view = view[:, view.shape[1] // 2] if view.ndim == 4 else view
    view = view.reshape(len(view), -1) if 1 in view.shape[1:] else view
    return view[: 3 if len(view) == 3 else 1].astype(np.result_type(view, np.float32), copy=False)


def _real(view: Array) -> Array:
    return np.abs(view) if np.iscomplexobj(view) else view


def _limits(view: Array) -> tuple[float, float]:
    """Black and white, which differ even for a flat picture."""
    picture = view.reshape(len(view), -1, view.shape[-1])
    low, high = display_range(view.size, lambda step: _real(picture[:, ::step, ::step]))
    if high > low:
        return low, high
    return low - 0.5 * (abs(low) or 1), low + 0.5 * (abs(low) or 1)


def _signed(title: str, view: Array, span: int) -> _Panel:
    """A difference on its own scale, with zero as mid-grey."""
    reach = float(np.abs(_limits(view)).max()) if (np.abs(view) > 0).any() else 0.0
    title = f"{title}  (±{reach:.3g})" if reach else f"{title}  (none)"
    return title, span, partial(_show, view, limits=(-reach or -1, reach or 1))


def _show(view: Array, axes: Axes, limits: tuple[float, float]) -> None:
    view = _real(view)
    if view.ndim == 2:
        _graph(axes)
        for line, colour in zip(view, (_BLUE, _ORANGE, _GREEN), strict=False):
            axes.plot(line, color=colour, linewidth=1, marker="." if np.isnan(line).any() else "", markersize=2)
        return
    unit = (view - limits[0]) / np.float64(limits[1] - limits[0])
    unit.clip(0, 1, out=unit)
    holes = np.isnan(unit.sum(0, keepdims=True))
    np.copyto(unit, 0, where=holes)
    _picture(axes, np.moveaxis(_shrunk(unit), 0, -1) + _shrunk(holes.astype(np.float32))[0, ..., None] * _HOLE)


def _shrunk(picture: Array) -> Array:
    return block_means(picture, max(1, max(picture.shape[1:]) // _SIDE))


def _picture(axes: Axes, colours: Array) -> None:
    axes.imshow(np.rint(255 * colours).astype(np.uint8))
    axes.set_anchor("NW")
    axes.set_axis_off()


def _decibels(view: Array) -> Array:
    """The centred power spectrum, windowed so that the frame's edges draw no cross."""
    finite = np.isfinite(view)
    mean = view.sum(where=finite, dtype=np.result_type(view, np.float64)) / max(finite.sum(), 1)
    centred = np.where(finite, view - mean.astype(view.dtype), 0)
    scale = np.abs(centred).max()  # taken out, so that the squares fit single precision
    centred /= scale or 1
    centred *= np.outer(*(np.hanning(size + 2)[1:-1].astype(np.float32) for size in view.shape[-2:]))
    power = (np.abs(np.fft.fft2(centred, norm="ortho")) ** 2).mean(0)
    return 10 * np.log10(np.fft.fftshift(power) + 1e-30) + 20 * math.log10(float(scale) or 1e-150)


def _spectrum(decibels: Array, axes: Axes, top: float) -> None:
    _picture(axes, colormaps["magma"](_shrunk((1 + (decibels[None] - top) / _DYNAMIC_RANGE).clip(0, 1))[0]))


def _radial(spectra: Spectra, axes: Axes) -> None:
    _graph(axes)
    peak = max([*spectra.reconstruction[1:], *spectra.measurement[1:], 0]) or 1.0
    curves = [
        ("measurement", spectra.measurement, peak, _ORANGE, "-"),
        ("reconstruction", spectra.reconstruction, peak, _BLUE, "-"),
        ("reference", spectra.reference, peak, _GREEN, "-"),
        ("operator's gain", spectra.transfer, 1.0, _MUTED, "--"),
    ]
    for label, power, unit, colour, style in curves:
        if power is not None:
            level = 10 * np.log10(np.maximum(np.array(power) / unit, 1e-10))
            axes.plot(spectra.frequency[1:], level[1:], style, color=colour, linewidth=1.4, label=label)
    axes.set_xlabel("cycles per pixel", color=_MUTED, fontsize=8, labelpad=2)
    axes.set_ylabel("dB", color=_MUTED, fontsize=8, labelpad=0)
    axes.legend(loc="lower left", fontsize=8, frameon=False, labelcolor=_INK)


def _graph(axes: Axes) -> None:
    """Style a plot, and draw it in far enough for its labels to stay inside its cell."""
    box, (width, height) = axes.get_position(), np.divide(axes.figure.bbox.size, axes.figure.dpi)
    left, below = 0.5 / width, 0.36 / height
    axes.set_position((box.x0 + left, box.y0 + below, box.width - left, box.height - below))
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(_RULE)
    axes.tick_params(colors=_MUTED, labelsize=8, length=0)
    axes.grid(color=_RULE, linewidth=0.5)
    axes.margins(x=0)


def _atoms(atoms: Array, axes: Axes) -> None:
    layout = Layout("C" + "ZYX"[2 - atoms.ndim :], atoms.shape[1:])
    tiles = np.stack([_view(atom.real, layout) for atom in atoms])
    tiles /= np.abs(tiles).max(tuple(range(1, tiles.ndim)), keepdims=True) + 1e-30
    if tiles.ndim == 3:
        _graph(axes)
        axes.plot(np.pad(tiles[:, 0], ((0, 0), (0, 2)), constant_values=np.nan).ravel(), color=_BLUE, linewidth=1)
        return
    across = math.ceil(math.sqrt(len(tiles)))
    tiles = np.pad(tiles, ((0, -len(tiles) % across), (0, 0), (0, 1), (0, 1)), constant_values=1)
    sheet = np.block([list(tiles[start : start + across]) for start in range(0, len(tiles), across)])
    _show(sheet[:, :-1, :-1], axes, (-1, 1))


def _arrange(panels: list[_Panel]) -> list[list[_Panel]]:
    rows: list[list[_Panel]] = [[]]
    for panel in panels:
        if sum(span for _, span, _ in rows[-1]) + panel[1] > _COLUMNS:
            rows.append([])
        rows[-1].append(panel)
    return rows


def _row_height(result: Result) -> float:
    height, width = (1, *Layout(result.report.axes, result.image.shape).spatial)[-2:]
    return _CELL * float(np.clip(height / width, 0.65, 1.3))


def _row(page: Figure, panels: list[_Panel], top: float, pitch: float) -> None:
    width, height = page.get_size_inches()
    left = _MARGIN
    for title, span, draw in panels:
        extent = span * (_CELL + _GAP) - _GAP
        _text(page, left, top + _CAPTION - 0.09, title, 10)
        draw(page.add_axes((left / width, 1 - (top + pitch) / height, extent / width, (pitch - _CAPTION) / height)))
        left += extent + _GAP


def _text(page: Figure, left: float, top: float, text: str, size: int, colour: str = _INK) -> None:
    width, height = page.get_size_inches()
    weight = "bold" if size > 12 else "normal"
    page.text(left / width, 1 - top / height, text, size=size, color=colour, weight=weight, parse_math=False)


def _header(page: Figure, result: Result) -> None:
    _text(page, _MARGIN, 0.55, f"Reconstruction by {result.report.method}", 17)
    _text(page, _MARGIN, 0.82, "  ·  ".join(_facts(result)), 9, _MUTED)
    for index, (label, value) in enumerate(_scores(result.report)):
        left = _MARGIN + index * (_CELL + _GAP) / 2
        _text(page, left, 1.36, value, 15, _INK if index else _BLUE)
        _text(page, left, 1.58, label, 9, _MUTED)


def _facts(result: Result) -> list[str]:
    report, layout = result.report, Layout(result.report.axes, result.image.shape)
    items, channels = math.prod(layout.sizes("NT")), math.prod(layout.sizes("C"))
    depth = layout.spatial[0] if len(layout.spatial) == 3 else 1
    facts = {
        f"{' × '.join(map(str, layout.shape))} ({layout.axes})": True,
        f"item 1 of {items}": items > 1,
        f"slice {depth // 2 + 1} of {depth}": depth > 1,
        f"channel 1 of {channels}": channels not in (1, 3),
        "magnitude": np.iscomplexobj(result.image),
        "holes in the measurement are purple": len(layout.spatial) > 1 and np.isnan(result.backprojection).any(),
        f"{report.iterations} iterations in {report.seconds:.3g} s on {report.device}": True,
    }
    return [fact for fact, applies in facts.items() if applies]


def _scores(report: Report) -> list[tuple[str, str]]:
    psnr = report.psnr
    scores = [
        ("PSNR", psnr and psnr.full, "{:.2f} dB"),
        ("PSNR in the range", psnr and psnr.range, "{:.2f} dB"),
        ("PSNR in the kernel", psnr and psnr.kernel, "{:.2f} dB"),
        ("SSIM", report.ssim, "{:.3f}"),
        ("held-out prediction", report.heldout_psnr, "{:.2f} dB"),
        ("signal measured", report.measured_fraction, "{:.0%}"),
        (f"noise σ, {'estimated' if report.noise.estimated else 'given'}", report.noise.sigma, "{:.3g}"),
        ("noise gain", report.noise.gain or None, "{:.3g}"),
    ]
    return [(label, form.format(value)) for label, value, form in scores if value is not None]
