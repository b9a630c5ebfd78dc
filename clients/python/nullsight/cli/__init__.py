"""The `nullsight` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import atexit
import gc
import os
import sys
from typing import Any

import click

from nullsight.cli import analyze, demo, jobs, keys, models, reconstruct, service, simulate, train, upkeep, watch
from nullsight.cli.errors import PlainErrors


class Program(PlainErrors):
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Run as a process of its own, spared the work that only slows its start and its end."""
        sys.modules.setdefault("httpx._main", None)  # type: ignore[arg-type]  # httpx's own command, which loads rich
        os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "true")  # looking for them reads every installed package
        atexit.register(gc.freeze)  # or Python ends by searching every library's objects for garbage
        return super().__call__(*arguments, **options)


@click.group(cls=Program, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nullsight")
def main() -> None:
    """Reconstruct images from measurements and a known instrument, with nothing to tune."""


main.add_command(reconstruct.reconstruct)
main.add_command(train.train)
main.add_command(analyze.analyze)
main.add_command(watch.watch)
main.add_command(jobs.jobs)
main.add_command(models.models)
main.add_command(simulate.simulate)
main.add_command(demo.demo)
main.add_command(service.serve)
main.add_command(service.api)
main.add_command(service.worker)
main.add_command(keys.keys)
main.add_command(upkeep.usage)
main.add_command(upkeep.prune)
main.add_command(upkeep.backup)
main.add_command(upkeep.restore)
