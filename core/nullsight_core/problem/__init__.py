"""Inputs made into a checked problem, in NumPy alone, so that the API and the solvers refuse alike."""

from nullsight_core.problem.analysis import analyze
from nullsight_core.problem.arrays import digest, resolve
from nullsight_core.problem.calibration import calibrate
from nullsight_core.problem.collection import Part, Survey, survey
from nullsight_core.problem.geometry import Geometry
from nullsight_core.problem.models import Model, check_model, misfit, operator_key
from nullsight_core.problem.plan import check_operator
from nullsight_core.problem.problem import Problem, build_problem
from nullsight_core.problem.result import Result

__all__ = [
    "Geometry",
    "Model",
    "Part",
    "Problem",
    "Result",
    "Survey",
    "analyze",
    "build_problem",
    "calibrate",
    "check_model",
    "check_operator",
    "digest",
    "misfit",
    "operator_key",
    "resolve",
    "survey",
]
