"""Pydantic models that validate requests, document the API and configure the solvers."""

from nullsight_core.schemas.arrays import Array
from nullsight_core.schemas.base import InputError, Strict, explain, parse_json, validating
from nullsight_core.schemas.methods import Effort, MethodName, Recipe
from nullsight_core.schemas.operators import (
    Blur,
    Chain,
    Downsample,
    Identity,
    Mask,
    Matrix,
    Mri,
    Noise,
    OperatorSpec,
    Radon,
    parse_operator,
)
from nullsight_core.schemas.report import Finding, Progress, Report, Spectra

__all__ = [
    "Array",
    "Blur",
    "Chain",
    "Downsample",
    "Effort",
    "Finding",
    "Identity",
    "InputError",
    "Mask",
    "Matrix",
    "MethodName",
    "Mri",
    "Noise",
    "OperatorSpec",
    "Progress",
    "Radon",
    "Recipe",
    "Report",
    "Spectra",
    "Strict",
    "explain",
    "parse_json",
    "parse_operator",
    "validating",
]
