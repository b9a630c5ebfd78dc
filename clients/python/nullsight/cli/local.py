"""The work of a command without `--server`, in this process. Bad input is refused before torch is loaded."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from importlib import import_module
from pathlib import Path

from nullsight.cli.display import print_card, print_line, progress_bar, warn_of_no_atoms
from nullsight.cli.errors import Failure
from nullsight.cli.paths import Inputs, Outputs, check_outputs, free_name, save
from nullsight.collection import gather
from nullsight_core import formats
from nullsight_core.formats.collection import parts_of
from nullsight_core.placement import result_metadata
from nullsight_core.problem import Model, analyze, build_problem, check_model
from nullsight_core.schemas import Identity, InputError, OperatorSpec, Recipe, Report
from nullsight_core.schemas.analysis import Analysis
from nullsight_core.schemas.jobs import MODEL_SUFFIX, NO_MODEL
from nullsight_core.schemas.training import Collection, TrainingRecipe


def reconstruct_here(inputs: Inputs, recipe: Recipe, outputs: Outputs) -> Report:
    outputs.check_atoms()
    measurement = formats.read(inputs.measurement)
    spec = Identity() if inputs.operator is None else formats.read_spec(Path(inputs.operator))
    reference = formats.read(inputs.reference).array if inputs.reference else None
    recipe = recipe.model_copy(update={"axes": recipe.axes or measurement.axes})
    problem = build_problem(measurement.array, spec, recipe, reference)
    model = _read_model(inputs)
    check_model(model.card if model else None, spec, problem, recipe)
    signal, format = problem.geometry.signal, formats.format_of(outputs.image)
    formats.check_writable(signal.shape, signal.axes, format)
    metadata = result_metadata(measurement.metadata, spec, problem)
    if outputs.figure:  # before the work, in case matplotlib is missing
        from nullsight_core.figures import draw_figure

    with _solving(), progress_bar() as advance:
        from nullsight_solvers import reconstruct

        result = reconstruct(measurement.array, spec, recipe, reference=reference, model=model, on_progress=advance)
    formats.write(outputs.image, result.image, result.report.axes, format, metadata)
    if outputs.figure:
        framed = None if problem.reference is None else signal.unpack(problem.reference)
        save(outputs.figure, draw_figure(result, framed))
    if outputs.atoms and result.atoms is None:
        warn_of_no_atoms(result.report, outputs.atoms)
    elif outputs.atoms and result.atoms is not None:
        axes = "NC" + "ZYX"[2 - result.atoms.ndim :]
        formats.write(outputs.atoms, result.atoms, axes, formats.format_of(outputs.atoms))
    return result.report


def train_here(path: Path, recipe: TrainingRecipe, output: Path | None, checkpoint_seconds: float) -> None:
    from nullsight.cli.checkpoints import checkpoint_path, read_checkpoint, write_model

    gathered = gather(path)
    output = output or free_name(f"{path.stem}-{recipe.method}", MODEL_SUFFIX)
    check_outputs([output], gathered.files)
    for group in gathered.groups:
        _on_disk(group.operator)
    parts = parts_of(Collection(groups=tuple(gathered.groups)), _read)
    checkpoint = checkpoint_path(output, gathered, recipe)
    resume = read_checkpoint(checkpoint)
    with _solving(), progress_bar() as advance:
        from nullsight_solvers import train

        model = train(
            parts,
            recipe,
            on_progress=advance,
            resume=resume,
            on_checkpoint=partial(write_model, checkpoint),
            checkpoint_seconds=checkpoint_seconds,
        )
    write_model(output, model)
    checkpoint.unlink(missing_ok=True)
    print_card(model.card)
    print_line("model", output)


def analyze_here(
    operators: Sequence[OperatorSpec | str], shape: tuple[int, ...] | None, dimension: int | None
) -> Analysis:
    return analyze([formats.load_arrays(_on_disk(operator), _read) for operator in operators], shape, dimension)


def simulate_here(clean: Path, operator: Path, noise: float, axes: str | None, seed: int, output: Path) -> None:
    format = formats.format_of(output)
    image, spec = formats.read(clean), formats.read_spec(operator)
    with _solving():
        from nullsight_solvers import simulate

        measurement, axes = simulate(image.array, spec, noise=noise, axes=axes or image.axes, seed=seed)
    if format == "png" and measurement.dtype.kind == "c":
        raise InputError(f"{output}: PNG cannot hold a complex measurement; use TIFF or NumPy")
    formats.write(output, measurement, axes, format)
    print_line("wrote", f"{output}, {'×'.join(map(str, measurement.shape))} ({axes})")


@contextmanager
def _solving() -> Iterator[None]:
    """Load the solvers, and report their failure in one line."""
    _load_solvers()
    from nullsight_solvers import SolverError

    try:
        yield
    except SolverError as error:
        raise Failure(error) from None


@cache
def _load_solvers() -> None:
    """torch's objects live as long as the process, so searching them for garbage only slows its start."""
    gc.disable()
    try:
        import_module("nullsight_solvers")
        gc.freeze()
    finally:
        gc.enable()


def _read(name: str) -> formats.Loaded:
    return formats.read(Path(name))


def _read_model(inputs: Inputs) -> Model | None:
    if inputs.model in (None, NO_MODEL):
        return None
    if inputs.model_file is None:
        raise InputError(f"model: there is no file {inputs.model!r}; a stored model's name needs --server")
    from nullsight_core.formats.models import decode_model

    return decode_model(inputs.model_file.read_bytes())


def _on_disk(operator: OperatorSpec | str) -> OperatorSpec:
    if isinstance(operator, str):
        raise InputError(f"operator: there is no file {operator!r}; a stored operator's name needs --server")
    return operator
