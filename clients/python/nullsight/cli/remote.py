"""The work of a command with `--server`. It needs only the base install."""

from contextlib import suppress
from pathlib import Path

from nullsight import Client
from nullsight.cli.display import print_card, print_line, progress_bar, warn_of_no_atoms
from nullsight.cli.paths import Inputs, Outputs, check_outputs
from nullsight.collection import gather
from nullsight_core.schemas import Recipe, Report
from nullsight_core.schemas.training import TrainingRecipe


def reconstruct_on(server: str, inputs: Inputs, recipe: Recipe, outputs: Outputs) -> Report:
    with suppress(ModuleNotFoundError):  # it is the server that writes them, so their library need not be here
        outputs.check_atoms()
    with Client(server) as client:
        with progress_bar() as advance:
            result = client.reconstruct(
                inputs.measurement,
                inputs.spec_file or inputs.operator,
                reference=inputs.reference,
                model=inputs.model_file or inputs.model,
                on_progress=advance,
                lazy=True,
                **recipe.model_dump(exclude_unset=True),
            )
        result.save(outputs.image)
        if outputs.figure:
            result.save_figure(outputs.figure)
        if outputs.atoms and result.atoms is None:
            warn_of_no_atoms(result.report, outputs.atoms)
        elif outputs.atoms:
            result.save_atoms(outputs.atoms)
        return result.report


def train_on(server: str, path: Path, recipe: TrainingRecipe, name: str | None, output: Path | None) -> None:
    check_outputs([output], gather(path).files)
    with Client(server) as client:
        with progress_bar() as advance:
            model = client.train(
                path, name=name, timeout=None, on_progress=advance, **recipe.model_dump(exclude_unset=True)
            )
        print_card(model.card)
        print_line("stored", f"{model.name}@{model.version} ({model.id})")
        if output:
            client.download_model(model, output)
            print_line("model", output)
