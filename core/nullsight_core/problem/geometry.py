"""A spec fitted to an array: its axes, the shape before each stage, and which samples are observed."""

from dataclasses import dataclass

import numpy as np

from nullsight_core.problem.axes import SPATIAL, Layout, Shape, settle_axes
from nullsight_core.problem.plan import check_size, plan, signal_dimensions, steps_of
from nullsight_core.problem.stages import Dense, Filter, Fourier, Keep, Stage
from nullsight_core.schemas import Array, InputError, Mask, Matrix, Mri, OperatorSpec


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
    def is_image(self) -> bool:
        """Whether the measurement is itself a picture of the signal."""
        return not any(isinstance(stage, Fourier | Dense) for stage in self.stages)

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
    has_matrix = any(isinstance(step, Matrix) for step in steps_of(spec))
    dimensions = signal_dimensions(spec)
    measured = settle_axes(shape, axes, 1 if has_matrix else dimensions or _mask_dimensions(spec))
    stages = plan(spec, dimensions if has_matrix and dimensions else len(measured.spatial))
    sampled = np.ones(1, bool)
    while stages and isinstance(last := stages[-1], Keep):
        sampled = sampled & _fit_mask(last.mask, measured)
        stages.pop()
    shapes = [measured.spatial]
    for index, stage in reversed(list(enumerate(stages))):
        if isinstance(stage, Keep):
            layout = measured.with_spatial(shapes[0])
            stages[index] = Keep(_one_for_all(layout.pack(_fit_mask(stage.mask, layout))))
        elif isinstance(stage, Filter):
            check_size(stage.reach(shapes[0]))
        shapes.insert(0, stage.signal_shape(shapes[0]))
    signal = measured.with_spatial(shapes[0])
    check_size(signal.shape)
    return Geometry(measured, signal, tuple(stages), tuple(shapes), measured.pack(sampled))


def fit_to_scene(spec: OperatorSpec, shape: Shape, axes: str | None) -> tuple[Layout, Geometry]:
    """The layout of a clean image, and the geometry of the measurement that it would give."""
    scene = settle_axes(shape, axes, signal_dimensions(spec) or _mask_dimensions(spec), "clean image")
    spatial = scene.spatial
    for stage in plan(spec, len(spatial)):
        spatial = stage.measured_shape(spatial)
    measured = scene.with_spatial(spatial)
    return scene, fit_to_measurement(spec, measured.shape, measured.axes)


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
    spatial = [letter for letter in layout.axes if letter in SPATIAL]
    picture = [letter for letter in layout.axes if letter in SPATIAL + "C"]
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
