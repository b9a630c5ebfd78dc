"""The nullsight SDK: send a measurement and its operator to a server, and get the reconstruction back."""

from nullsight.client import Client
from nullsight.errors import JobError, NullsightError, RequestError, WaitTimeoutError
from nullsight.jobs import Job, Result, TrainingJob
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
