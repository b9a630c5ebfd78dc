"""What the benchmarks' commands share."""

from collections.abc import Callable, Collection

import click

COMMAND_SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True}


def comma_list(known: Collection[str] | None = None) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    """A callback that splits an option's text, and refuses what is not `known`."""

    def split(context: click.Context, option: click.Parameter, text: str) -> list[str]:
        names = list(dict.fromkeys(filter(None, map(str.strip, text.split(",")))))
        if known is not None and (unknown := [name for name in names if name not in known]):
            raise click.BadParameter(f"unknown {unknown[0]!r}; choose from {', '.join(known)}")
        return names

    return split
