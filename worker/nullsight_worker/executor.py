"""The long-lived process that owns the device. It never touches the database, so it can be killed freely."""

import logging
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache, partial
from multiprocessing.connection import Connection

import torch

from nullsight_core.formats.models import decode_model, encode_model
from nullsight_core.problem import resolve
from nullsight_core.schemas import InputError, Progress, parse_operator, validating
from nullsight_core.schemas.jobs import Failure, ReconstructionRequest
from nullsight_core.schemas.training import TrainingRecipe
from nullsight_core.settings import Settings, load_settings, start_logging
from nullsight_core.store import Blobs, Claim, NewModel, StoredCollection
from nullsight_core.store.models import trained_id
from nullsight_solvers import Cancelled, SolverError, default_device, reconstruct, train
from nullsight_worker.protocol import Message, receive, send

log = logging.getLogger("nullsight_worker.executor")  # __name__ is "__main__"

PROGRESS_SECONDS = 0.05  # more often would only be thrown away by the supervisor
WARM_MODELS = 4  # memory against the time to read a model and build its network again


class Executor:
    def __init__(self, pipe: Connection, settings: Settings) -> None:
        self._pipe = pipe
        self._blobs = Blobs(settings)
        self._settings = settings
        # An id's file never changes, and the solvers keep the network of a `Model` that they have just seen.
        self._model = lru_cache(WARM_MODELS)(lambda model_id: decode_model(self._blobs.read_model(model_id)))
        # Allocating now makes a bad device fail the worker, not each job in turn.
        self._device = torch.zeros(1, device=settings.device or default_device()).device

    def serve(self) -> None:
        """Run jobs until the supervisor closes the pipe, or dies."""
        with suppress(EOFError, ConnectionError):
            send(self._pipe, Message(kind="ready"))
            while True:
                if claim := receive(self._pipe).claim:  # a "stop" here came after its job had ended
                    send(self._pipe, self._attempt(claim))

    def _attempt(self, claim: Claim) -> Message:
        try:
            return self._train(claim) if claim.collection else self._reconstruct(claim)
        except Cancelled:
            return Message(kind="ended")
        except ConnectionError:
            raise
        except InputError as error:
            failure = Failure(code="invalid_input", message=str(error))
        except SolverError as error:
            failure = Failure(code="diverged", message=str(error))
        except Exception as error:
            log.exception("%s met an unexpected error", claim.id)
            failure = Failure(code="internal", message=f"{type(error).__name__}: {error}")
        return Message(kind="ended", failure=failure)

    def _reconstruct(self, claim: Claim) -> Message:
        with validating():
            request = ReconstructionRequest.model_validate(claim.request)
        read = self._blobs.read_file
        result = reconstruct(
            read(request.measurement),
            resolve(parse_operator(request.operator), read),
            request.recipe(),
            reference=read(request.reference) if request.reference else None,
            model=self._model(request.model) if request.model else None,
            device=self._device,
            on_progress=self._reporter(),
            on_preview=partial(self._blobs.write_preview, claim.id, claim.attempt),
            cancelled=self._pipe.poll,  # only a "stop" or the pipe's end can arrive during a job
            time_limit=self._settings.time_limit,
        )
        self._blobs.write_result(claim.id, claim.attempt, result)
        return Message(kind="ended", report=result.report.model_dump(mode="json"))

    def _train(self, claim: Claim) -> Message:
        with validating():
            recipe = TrainingRecipe.model_validate(
                {key: value for key, value in claim.request.items() if key != "name"}
            )
            collection = StoredCollection.model_validate(claim.collection)
        checkpoint = self._blobs.read_checkpoint(claim.id, claim.attempt)
        resume = decode_model(checkpoint) if checkpoint else None
        if resume:
            log.info("%s resumes at step %d", claim.id, resume.card.steps)
        model = train(
            collection.parts(self._blobs.read_file),
            recipe,
            device=self._device,
            on_progress=self._reporter(),
            cancelled=self._pipe.poll,
            resume=resume,
            on_checkpoint=lambda model: self._blobs.write_checkpoint(claim.id, claim.attempt, encode_model(model)),
            checkpoint_seconds=self._settings.checkpoint_seconds,
        )
        model_id, data = trained_id(claim.id, claim.attempt), encode_model(model)
        self._blobs.write_model(model_id, data)
        return Message(kind="ended", model=NewModel.of(model_id, model.card, data))

    def _reporter(self) -> Callable[[Progress], None]:
        due = 0.0

        def report(progress: Progress) -> None:
            nonlocal due
            if time.monotonic() >= due:
                due = time.monotonic() + PROGRESS_SECONDS
                send(self._pipe, Message(kind="progress", progress=progress))

        return report


if __name__ == "__main__":
    start_logging()
    Executor(Connection(int(sys.argv[1])), load_settings()).serve()
