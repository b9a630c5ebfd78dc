"""One reconstruction from files to files, in this process or on a service."""

from dataclasses import dataclass
from pathlib import Path

import click

from nullsight.cli.display import print_line, print_report, progress_bar
from nullsight.cli.errors import Failure
from nullsight.cli.paths import check_outputs, operator_files
from nullsight_core import formats
from nullsight_core.placement import result_metadata
from nullsight_core.problem import Model, build_problem, check_model
from nullsight_core.schemas import Array, Identity, InputError, Recipe, Report
from nullsight_core.schemas.jobs import NO_MODEL


@dataclass(frozen=True)
class Inputs:
    measurement: Path
    operator: str | None
    model: str | None
    reference: Path | None
    recipe: Recipe

    @property
    def spec_file(self) -> Path | None:
        """The operator's file, unless the operator is a name on the service."""
        return Path(self.operator) if self.operator and Path(self.operator).is_file() else None

    @property
    def model_file(self) -> Path | None:
        """The model's file, unless the model is a name on the service."""
        return Path(self.model) if self.model and self.model != NO_MODEL and Path(self.model).is_file() else None


@dataclass(frozen=True)
class Outputs:
    image: Path
    report: Path | None
    figure: Path | None
    atoms: Path | None


def run(inputs: Inputs, outputs: Outputs, server: str | None) -> None:
    _check(inputs, outputs)
    report = _run_here(inputs, outputs) if server is None else _run_on(server, inputs, outputs)
    if outputs.report:
        _save(outputs.report, report.model_dump_json(indent=2).encode() + b"\n")
    print_report(report)
    print_line("result", outputs.image)


def _check(inputs: Inputs, outputs: Outputs) -> None:
    formats.format_of(outputs.image)
    if outputs.figure and outputs.figure.suffix.lower() != ".png":
        raise InputError(f"{outputs.figure}: the figure is a PNG file; end its name with .png")
    if outputs.atoms:
        formats.check_writable((2, 1, 2, 2), "NCYX", formats.format_of(outputs.atoms))
    spec_files = operator_files(inputs.spec_file) if inputs.spec_file else []
    check_outputs(vars(outputs).values(), [inputs.measurement, inputs.reference, inputs.model_file, *spec_files])


def _run_here(inputs: Inputs, outputs: Outputs) -> Report:
    measurement = formats.read(inputs.measurement)
    spec = Identity() if inputs.operator is None else formats.read_spec(Path(inputs.operator))
    reference = formats.read(inputs.reference).array if inputs.reference else None
    recipe = inputs.recipe.model_copy(update={"axes": inputs.recipe.axes or measurement.axes})
    problem = build_problem(measurement.array, spec, recipe, reference)
    model = _read_model(inputs)
    check_model(model.card if model else None, spec, problem, recipe)
    signal, format = problem.geometry.signal, formats.format_of(outputs.image)
    formats.check_writable(signal.shape, signal.axes, format)
    metadata = result_metadata(measurement.metadata, spec, problem)

    # Late, so that bad input is refused without waiting for torch; before the work, in case one is missing.
    from nullsight_solvers import SolverError, reconstruct

    if outputs.figure:
        from nullsight_core.figures import draw_figure
    try:
        with progress_bar() as advance:
            result = reconstruct(measurement.array, spec, recipe, reference=reference, model=model, on_progress=advance)
    except SolverError as error:
        raise Failure(error) from None
    formats.write(outputs.image, result.image, result.report.axes, format, metadata)
    if outputs.figure:
        framed = None if problem.reference is None else signal.unpack(problem.reference)
        _save(outputs.figure, draw_figure(result, framed))
    if outputs.atoms:
        _save_atoms(outputs.atoms, result.atoms, result.report)
    return result.report


def _read_model(inputs: Inputs) -> Model | None:
    if inputs.model in (None, NO_MODEL):
        return None
    if inputs.model_file is None:
        raise InputError(f"model: there is no file {inputs.model!r}; a stored model's name needs --server")
    from nullsight_core.formats.models import decode_model

    return decode_model(inputs.model_file.read_bytes())


def _run_on(server: str, inputs: Inputs, outputs: Outputs) -> Report:
    from nullsight import Client

    with Client(server) as client:
        with progress_bar() as advance:
            result = client.reconstruct(
                inputs.measurement,
                inputs.spec_file or inputs.operator,
                reference=inputs.reference,
                model=inputs.model_file or inputs.model,
                on_progress=advance,
                **inputs.recipe.model_dump(exclude_unset=True),
            )
        result.save(outputs.image)
        if outputs.figure:
            result.save_figure(outputs.figure)
        if outputs.atoms:
            _save_atoms(outputs.atoms, result.atoms, result.report)
        return result.report


def _save_atoms(path: Path, atoms: Array | None, report: Report) -> None:
    if atoms is None:
        click.echo(f"Warning: {report.method} learned no atoms, so {path} was not written", err=True)
    else:
        formats.write(path, atoms, "NC" + "ZYX"[2 - atoms.ndim :], formats.format_of(path))


def _save(path: Path, data: bytes) -> None:
    with formats.replacing(path) as stream:
        stream.write(data)
