"""The methods. Each is a generator of iterates that returns an outcome."""

from nullsight_solvers.methods import auto

METHODS = {"auto": auto.auto, **auto.CANDIDATES}
