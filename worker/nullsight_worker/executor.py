"""The long-lived process that owns the device. It never touches the database, so it can be killed freely."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection

import nullsight_solvers  # noqa: F401 (it sets up the threads, which torch starts)

# isort: split
import numpy as np
import torch

from nullsight_core.children import die_first
from nullsight_core.formats.models import decode_model, encode_model
from nullsight_core.logs import log_job, start_logging
from nullsight_core.problem import Model, resolve
from nullsight_core.problem.geometry import fit_to_measurement
from nullsight_core.schemas import InputError, Progress, parse_operator, validating
from nullsight_core.schemas.jobs import Failure, ReconstructionRequest
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_core.settings import Settings, load_settings
from nullsight_core.store import Blobs, Claim, LostError, NewModel, StorageError, StorageFullError, StoredCollection
from nullsight_core.store.models import trained_id
from nullsight_solvers import Cancelled, SolverError, memory, reconstruct, train
from nullsight_solvers.host import reusing_memory
from nullsight_worker.fitting import NoMemoryError, fit_in_memory, is_out_of_memory
from nullsight_worker.protocol import Message, receive, send

log = logging.getLogger("nullsight_worker.executor")  # __name__ is "__main__"

PROGRESS_SECONDS = 0.05  # more often would only be thrown away by the supervisor
KEEP_MEMORY_SECONDS = 30  # after a job: the next one starts sooner, and other programs wait for the memory
WARM_MODELS = 4  # memory against the time to read a model and build its network again
PLANNED = 0.8  # of a worker's share of a GPU; the rest is for warm models and the allocator's waste
_CODES: dict[type[Exception], str] = {
    InputError: "invalid_input",
    SolverError: "diverged",
    NoMemoryError: "out_of_memory",
    StorageFullError: "storage_full",
    LostError: "input_lost",
}


class Executor:
    def __init__(self, pipe: Connection, settings: Settings, device: str, share: float) -> None:
        self._pipe = pipe
        self._blobs = Blobs(settings)
        self._settings = settings
        # An id's file never changes, and the solvers keep the network of a `Model` that they have just seen.
        self._model = lru_cache(WARM_MODELS)(lambda model_id: decode_model(self._blobs.read_model(model_id)))
        # Allocating now makes a bad device fail the worker, not each job in turn.
        self._device = torch.zeros(1, device=device).device
        self._memory: int | None = settings.memory
        if self._device.type == "cuda":
            torch.cuda.set_per_process_memory_fraction(share, self._device)
            self._memory = self._memory or int(PLANNED * share * memory.capacity(self._device))

    def serve(self) -> None:
        """Run jobs until the supervisor closes the pipe, or dies."""
        with suppress(EOFError, ConnectionError):
            send(self._pipe, Message(kind="ready"))
            while True:
                self._pipe.poll(None)
                with reusing_memory():
                    while self._pipe.poll(KEEP_MEMORY_SECONDS):
                        if claim := receive(self._pipe).claim:  # a "stop" here came after its job had ended
                            send(self._pipe, self._attempt(claim))

    def _attempt(self, claim: Claim) -> Message:
        try:
            return self._train(claim) if claim.collection else self._reconstruct(claim)
        except Cancelled:
            return Message(kind="ended")
        except ConnectionError:
            raise
        except tuple(_CODES) as error:
            code = next(code for kind, code in _CODES.items() if isinstance(error, kind))
            failure = Failure(code=code, message=str(error))
        except StorageError as error:
            return Message(kind="ended", outage=str(error))
        except Exception as error:
            if is_out_of_memory(error):
                failure = Failure(code="out_of_memory", message=f"the worker ran out of memory: {error!s:.200}")
            else:
                log_job(log, claim.id, "met an unexpected error", logging.ERROR)
                failure = Failure(code="internal", message=f"{type(error).__name__}: {error}")
        return Message(kind="ended", failure=failure)

    def _reconstruct(self, claim: Claim) -> Message:
        with validating():
            request = ReconstructionRequest.model_validate(claim.request)
        read, recipe = self._blobs.read_file, request.recipe()
        measurement, spec = read(request.measurement), resolve(parse_operator(request.operator), read)
        solve = partial(
            reconstruct,
            measurement,
            spec,
            recipe,
            reference=read(request.reference) if request.reference else None,
            model=self._model(request.model) if request.model else None,
            device=self._device,
            on_progress=self._reporter(),
            on_preview=partial(self._blobs.write_preview, claim.id, claim.attempt),
            cancelled=self._pipe.poll,  # only a "stop" or the pipe's end can arrive during a job
            time_limit=self._settings.time_limit,
        )

        def used() -> int:
            log_job(log, claim.id, "ran out of memory, and is tried in smaller tiles", logging.WARNING)
            geometry = fit_to_measurement(spec, measurement.shape, recipe.axes)
            whole = memory.estimate(geometry, recipe, np.iscomplexobj(measurement))
            return min(whole, self._memory or memory.default_budget(self._device))

        result = fit_in_memory(lambda allowed: solve(memory=allowed), self._memory, used)
        size = self._blobs.write_result(claim.id, claim.attempt, result)
        return Message(kind="ended", report=result.report.model_dump(mode="json"), size=size)

    def _train(self, claim: Claim) -> Message:
        with validating():
            recipe = TrainingRecipe.model_validate(
                {key: value for key, value in claim.request.items() if key != "name"}
            )
            collection = StoredCollection.model_validate(claim.collection)
        checkpoint = self._blobs.read_checkpoint(claim.id, claim.attempt)
        resume = decode_model(checkpoint) if checkpoint else None
        if resume:
            log_job(log, claim.id, f"resumes at step {resume.card.steps}")
        model = train(
            collection.parts(self._blobs.read_file),
            recipe,
            device=self._device,
            on_progress=self._reporter(),
            cancelled=self._pipe.poll,
            resume=resume,
            on_checkpoint=partial(self._keep_checkpoint, claim),
            checkpoint_seconds=self._settings.checkpoint_seconds,
        )
        model_id, data = trained_id(claim.id, claim.attempt), encode_model(model)
        self._blobs.write_model(model_id, data)
        return Message(kind="ended", model=NewModel.of(model_id, model.card, data))

    def _keep_checkpoint(self, claim: Claim, model: Model) -> None:
        try:
            self._blobs.write_checkpoint(claim.id, claim.attempt, encode_model(model))
        except StorageError as error:  # the training is worth more than its insurance
            log_job(log, claim.id, f"could not write a checkpoint: {error}", logging.WARNING)

    def _reporter(self) -> Callable[[Progress], None]:
        due = 0.0

        def report(progress: Progress) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + PROGRESS_SECONDS
                send(self._pipe, Message(kind="progress", progress=progress))

        return report


def _work(pipe: str, device: str, share: str) -> None:
    die_first()
    settings = load_settings()
    start_logging(settings)
    Executor(Connection(int(pipe)), settings, device, float(share)).serve()


if __name__ == "__main__":
    _work(*sys.argv[1:])
