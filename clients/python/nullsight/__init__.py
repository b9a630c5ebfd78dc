"""The nullsight SDK: send a measurement and its operator to a server, and get the reconstruction back."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nullsight.client import Client
    from nullsight.errors import JobError, NullsightError, RequestError, WaitTimeoutError
    from nullsight.jobs import Job, TrainingJob
    from nullsight.result import Result
    from nullsight_core.schemas import (
        Blur,
        Chain,
        Downsample,
        Identity,
        InputError,
        Mask,
        Matrix,
        Mri,
        Noise,
        Progress,
        Radon,
        Report,
    )

__all__ = [
    "Blur",
    "Chain",
    "Client",
    "Downsample",
    "Identity",
    "InputError",
    "Job",
    "JobError",
    "Mask",
    "Matrix",
    "Mri",
    "Noise",
    "NullsightError",
    "Progress",
    "Radon",
    "Report",
    "RequestError",
    "Result",
    "TrainingJob",
    "WaitTimeoutError",
]

# The lightest first.
_HOMES = ("nullsight.errors", "nullsight_core.schemas", "nullsight.jobs", "nullsight.client")

if not TYPE_CHECKING:  # or a type checker would accept any name

    def __getattr__(name: str) -> object:
        """Names load on first use, since the command line lives in this package and its help needs none of them."""
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return next(getattr(home, name) for home in map(import_module, _HOMES) if hasattr(home, name))

    def __dir__() -> list[str]:
        return [*globals(), *__all__]
