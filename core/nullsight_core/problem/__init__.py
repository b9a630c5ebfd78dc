"""Inputs made into a checked problem, in NumPy alone, so that the API and the solvers refuse alike."""

from nullsight_core.problem.arrays import digest, resolve
from nullsight_core.problem.geometry import Geometry
from nullsight_core.problem.plan import check_operator
from nullsight_core.problem.problem import Problem, build_problem
from nullsight_core.problem.result import Result

__all__ = ["Geometry", "Problem", "Result", "build_problem", "check_operator", "digest", "resolve"]
