"""Running out of memory, and trying again in smaller tiles."""

import gc
from collections.abc import Callable
from dataclasses import replace

import torch

from nullsight_core.problem import Result
from nullsight_core.schemas import Finding, InputError

RETRIES = 3  # each with half the memory of the last
_ADVICE = "crop the measurement, or choose tv, which needs less than the learned priors"


class NoMemoryError(Exception):
    """The message says what was tried."""


def is_out_of_memory(error: BaseException) -> bool:
    # Only CUDA's own allocator has a class for it. The processor's, and CUDA's libraries, say so in words.
    marks = ("out of memory", "can't allocate memory", "ALLOC_FAILED", "bad_alloc")
    is_said = isinstance(error, RuntimeError) and any(mark in str(error) for mark in marks)
    return is_said or isinstance(error, MemoryError | torch.OutOfMemoryError)


def release_memory() -> None:
    gc.collect()  # a traceback's frames hold tensors, in a cycle
    torch.cuda.empty_cache()


def fit_in_memory(solve: Callable[[int | None], Result], memory: int | None, used: Callable[[], int]) -> Result:
    """`solve` is given the bytes that it may use. `used` is what the first try was expected to need."""
    for retry in range(RETRIES + 1):
        try:
            result = solve(memory)
        except InputError as error:
            if not retry:
                raise
            raise NoMemoryError(f"the device ran out of memory, and smaller tiles are not possible: {error}") from None
        except Exception as error:
            if not is_out_of_memory(error):
                raise
        else:
            return _with_finding(result) if retry else result
        release_memory()
        memory = (memory if memory and retry else used()) // 2
    raise NoMemoryError(f"the device ran out of memory {RETRIES + 1} times, in ever smaller tiles; {_ADVICE}")


def _with_finding(result: Result) -> Result:
    message = (
        f"The device ran out of memory, so this was solved again in {result.report.tiles} tiles. "
        "With more memory free, the same request may give a slightly different result."
    )
    findings = [*result.report.findings, Finding(code="out_of_memory", message=message)]
    return replace(result, report=result.report.model_copy(update={"findings": findings}))
