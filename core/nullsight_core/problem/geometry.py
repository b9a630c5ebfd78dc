"""A spec fitted to an array: its axes, the shape before each stage, and which samples are observed."""

from dataclasses import dataclass, replace

import numpy as np

from nullsight_core.problem.axes import Layout, Shape, settle_axes, settle_coil_axes, settle_sinogram_axes
from nullsight_core.problem.plan import check_size, plan, signal_dimensions, steps_of
from nullsight_core.problem.stages import Coils, Dense, Filter, Fourier, Keep, Rays, Stage
from nullsight_core.schemas import Array, InputError, Mask, Matrix, Mri, OperatorSpec, Radon


@dataclass(frozen=True)
class Geometry:
    measured: Layout
    signal: Layout
    stages: tuple[Stage, ...]
    """Without the masks at the end. Any other mask has the shape (channel, *spatial)."""
    shapes: tuple[Shape, ...]
    """The spatial shape before each stage, and the measurement's last."""
    sampled: Array
    """What the masks at the end let through, packed."""

    @property
    def is_fourier(self) -> bool:
        return any(isinstance(stage, Fourier) for stage in self.stages)

    @property
    def is_dense(self) -> bool:
        return any(isinstance(stage, Dense) for stage in self.stages)

    @property
    def is_image(self) -> bool:
        """Whether the measurement is itself a picture of the signal."""
        return not any(isinstance(stage, Fourier | Dense | Rays) for stage in self.stages)

    @property
    def rays(self) -> Rays | None:
        return next((stage for stage in self.stages if isinstance(stage, Rays)), None)

    @property
    def coils(self) -> Coils | None:
        return next((stage for stage in self.stages if isinstance(stage, Coils)), None)

    def with_stage(self, new: Stage) -> "Geometry":
        """With `new` in place of the stage of its kind."""
        return replace(self, stages=tuple(new if type(stage) is type(new) else stage for stage in self.stages))

    def for_item(self, item: int) -> "Geometry":
        """With that item's coil maps alone, which are all that may differ between the stages of items."""
        maps = self.coils.maps if self.coils else None
        return self if maps is None or len(maps) == 1 else self.with_stage(Coils(maps[item : item + 1]))

    def onto_signal(self, packed: Array) -> Array:
        """A picture-like measurement on the signal's grid: its samples repeated, or its middle cut out."""
        for axis, size in enumerate(self.signal.spatial, 2):
            have, pixels = packed.shape[axis], np.arange(size)
            packed = packed.take(pixels * have // size if size > have else pixels + (have - size + 1) // 2, axis)
        return packed

    @property
    def scene(self) -> tuple[Layout, tuple[slice, ...]]:
        """All the signal that is seen, from outside the frame too, and the frame's place in it."""
        shape = self.signal.spatial
        margin = (0,) * len(shape)
        for stage, measured in zip(self.stages, self.shapes[1:], strict=True):
            if isinstance(stage, Filter) and stage.looks_outside:
                shape, margin = stage.reach(measured), stage.margin
        frame = (slice(start, start + size) for start, size in zip(margin, self.signal.spatial, strict=True))
        return self.signal.with_spatial(shape), tuple(frame)


def fit_to_measurement(spec: OperatorSpec, shape: Shape, axes: str | None) -> Geometry:
    measured = _measured_layout(spec, shape, axes)
    has_matrix = any(isinstance(step, Matrix) for step in steps_of(spec))
    stages = plan(spec, (has_matrix and signal_dimensions(spec)) or len(measured.spatial))
    if "C" not in measured.axes:  # one coil has no map to estimate
        stages = [stage for stage in stages if not isinstance(stage, Coils) or stage.maps is not None]
    sampled = np.ones(1, bool)
    while stages and isinstance(last := stages[-1], Keep):
        sampled = sampled & _fit_mask(last.mask, measured)
        stages.pop()
    layout, shapes = measured, [measured.spatial]
    for index, stage in reversed(list(enumerate(stages))):
        if isinstance(stage, Keep):
            stages[index] = Keep(_one_for_all(layout.pack(_fit_mask(stage.mask, layout))))
        elif isinstance(stage, Filter):
            check_size(stage.reach(shapes[0]))
        elif isinstance(stage, Coils):
            stages[index] = Coils(None if stage.maps is None else _fit_maps(stage.maps, layout))
            layout = layout.without("C")
        shapes.insert(0, stage.signal_shape(shapes[0]))
        layout = _slices(layout) if isinstance(stage, Rays) else layout.with_spatial(shapes[0])
    check_size(layout.shape)
    return Geometry(measured, layout, tuple(stages), tuple(shapes), measured.pack(sampled))


def fit_to_scene(spec: OperatorSpec, shape: Shape, axes: str | None) -> tuple[Layout, Geometry]:
    """The layout of a clean image, and the geometry of the measurement that it would give."""
    is_scan = any(isinstance(step, Radon) for step in steps_of(spec))
    dimensions = 3 if is_scan else signal_dimensions(spec) or _mask_dimensions(spec)
    scene = settle_axes(shape, axes, dimensions, "clean image")
    measured = scene = replace(scene, sliced="Z" if is_scan and "Z" in scene.axes else "")
    for stage in plan(spec, len(scene.spatial)):
        spatial = stage.measured_shape(measured.spatial)
        if isinstance(stage, Rays):
            rest = measured.without("YX")
            measured = Layout(f"A{rest.axes}X", (spatial[0], *rest.shape, spatial[1]), rest.sliced)
        elif isinstance(stage, Coils):
            measured = _with_coils(measured, stage, spec)
        else:
            measured = measured.with_spatial(spatial)
    return scene, fit_to_measurement(spec, measured.shape, measured.axes)


def _measured_layout(spec: OperatorSpec, shape: Shape, axes: str | None) -> Layout:
    dimensions = signal_dimensions(spec) or _mask_dimensions(spec)
    for step in steps_of(spec):
        if isinstance(step, Matrix):
            return settle_axes(shape, axes, 1)
        if isinstance(step, Radon):
            return settle_sinogram_axes(shape, axes, np.size(step.angles))
        if isinstance(step, Mri) and step.has_coils and (len(shape) > 2 or "C" in (axes or "").upper()):
            if np.shape(step.mask if step.mask is not None else ()) == shape:
                dimensions = dimensions and dimensions - 1  # the mask spans the coils
            return settle_coil_axes(shape, axes, dimensions, _coil_axis(step, shape, axes))
    return settle_axes(shape, axes, dimensions)


def _coil_axis(step: Mri, shape: Shape, axes: str | None) -> int:
    """As given, or the axis called C, or the only one that the mask lacks."""
    if step.coil_axis is not None:
        return step.coil_axis
    if axes and "C" in axes.upper():
        return axes.upper().index("C")
    mask = np.shape(step.mask if step.mask is not None else ())
    lacking = [
        at for at in range(len(shape)) if mask in ((*shape[:at], *shape[at + 1 :]), (*shape[:at], 1, *shape[at + 1 :]))
    ]
    if len(lacking) != 1:
        raise InputError(f"operator.coil_axis: say which axis of shape {shape} holds the coils, 0 to {len(shape) - 1}")
    return lacking[0]


def _with_coils(image: Layout, coils: Coils, spec: OperatorSpec) -> Layout:
    if coils.maps is None:
        raise InputError("operator.coil_maps: a simulation needs the maps themselves, not an estimate")
    if "C" in image.axes:
        raise InputError("clean image: has channels, but coils see one image")
    step = next(step for step in steps_of(spec) if isinstance(step, Mri))
    count = len(image.shape) + 1
    at = (step.coil_axis or 0) % count
    others = image.shape if coils.maps.ndim == count else image.spatial
    size = coils.maps.size // int(np.prod(others))
    return Layout(f"{image.axes[:at]}C{image.axes[at:]}", (*image.shape[:at], max(size, 1), *image.shape[at:]))


def _slices(sinogram: Layout) -> Layout:
    """What a sinogram shows: a square for each row of the detector, and the rows are Z."""
    rest, width = sinogram.without("AX"), sinogram.spatial[1]
    return Layout(rest.axes.replace("Y", "Z") + "YX", (*rest.shape, width, width), "Z" if rest.sliced else "")


def _fit_maps(maps: Array, layout: Layout) -> Array:
    """Maps have the measurement's axes, with or without those of its items."""
    for wanted in (layout.without("NT"), layout):
        if maps.squeeze().shape == tuple(size for size in wanted.shape if size > 1):
            return wanted.pack(maps.reshape(wanted.shape)).astype(np.complex64)
    raise InputError(f"operator.coil_maps: shape {maps.shape} does not match {layout.shape} (axes {layout.axes})")


def _mask_dimensions(spec: OperatorSpec) -> int | None:
    for step in steps_of(spec):
        if isinstance(step, Mask | Mri) and isinstance(step.mask, np.ndarray):
            shape = step.mask.shape
            if len(shape) == 1 and isinstance(step, Mri):
                return None  # a list of the lines that were sampled
            if len(shape) > 2:
                shape = tuple(size for size in shape if size > 1)
            return len(shape) - (len(shape) > 2 and shape[-1] == 3) or None
    return None


def _fit_mask(mask: Array, layout: Layout) -> Array:
    """Give a mask the measurement's axes. It may leave out any but the last spatial ones."""
    spatial = [letter for letter in layout.axes if letter in layout.spatial_axes]
    picture = [letter for letter in layout.axes if letter not in "NT"]
    for letters in (list(layout.axes), spatial, picture, spatial[-2:], spatial[-1:]):
        wanted = [layout.shape[layout.axes.index(letter)] for letter in letters]
        if mask.ndim == len(wanted) and all(have in (1, want) for have, want in zip(mask.shape, wanted, strict=True)):
            return np.expand_dims(mask, [i for i, letter in enumerate(layout.axes) if letter not in letters])
    if mask.ndim > 2 and 1 in mask.shape:
        return _fit_mask(mask.squeeze(mask.shape.index(1)), layout)
    if mask.ndim == 3 and mask.shape[-1] == 3 and (mask == mask[..., :1]).all():
        return _fit_mask(mask[..., 0], layout)  # a grey picture saved in colour
    raise InputError(f"operator.mask: shape {mask.shape} does not match {layout.shape} (axes {layout.axes})")


def _one_for_all(packed: Array) -> Array:
    if (packed != packed[:1]).any():
        raise InputError("operator.mask: only a mask at the end of a chain can differ between items")
    return packed[0]
