"""The methods. Each is a generator of iterates that returns an outcome."""

from collections.abc import Callable
from typing import Any

from nullsight_core.schemas import MethodName
from nullsight_solvers.methods import auto, cdl, pseudoinverse, tv
from nullsight_solvers.task import Steps, Task

METHODS: dict[MethodName, Callable[[Task, Any], Steps]] = {
    "auto": auto.auto,
    "pseudoinverse": pseudoinverse.pseudoinverse,
    "tv": tv.tv,
    "cdl": cdl.cdl,
}
