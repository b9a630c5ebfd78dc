"""The `nullsight` command. Each subcommand imports what it needs when it runs, so that help is quick."""

import click

from nullsight.cli import demo, jobs, keys, models, reconstruct, service, simulate, train, upkeep, watch
from nullsight.cli.errors import PlainErrors


@click.group(cls=PlainErrors, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="nullsight")
def main() -> None:
    """Reconstruct images from measurements and a known instrument, with nothing to tune."""


main.add_command(reconstruct.reconstruct)
main.add_command(train.train)
main.add_command(train.analyze)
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
