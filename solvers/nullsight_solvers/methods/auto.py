"""Run the methods, and blend their results by estimated error."""

from collections.abc import Generator
from dataclasses import replace

from nullsight_core.schemas.methods import CdlOptions, Options, Regularised
from nullsight_solvers.methods.pseudoinverse import pseudoinverse
from nullsight_solvers.methods.tv import tv
from nullsight_solvers.task import Iterate, Outcome, Steps, Task


def auto(task: Task, options: Options) -> Steps:
    return (yield from tv(task, Regularised()))
