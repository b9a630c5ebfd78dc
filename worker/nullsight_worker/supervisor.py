"""Claims jobs, has the executor run them, and keeps the database told."""

import logging
import threading
import time

from sqlalchemy.exc import OperationalError

from nullsight_core.schemas import Progress
from nullsight_core.settings import Settings
from nullsight_core.store import RECONSTRUCTION, Claim, Store
from nullsight_core.store.models import trained_id
from nullsight_worker.process import ExecutorDiedError, ExecutorProcess
from nullsight_worker.protocol import Message

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.2  # writes to the database against the delay of progress and of a cancel
LINGER_SECONDS = 60  # an idle training executor's memory against a cold start of the next training


class Supervisor:
    """A reconstruction executor is always warm. A training executor lives only while there are trainings."""

    def __init__(self, store: Store, settings: Settings, kind: str) -> None:
        self._store = store
        self._settings = settings
        self._kind = kind
        self._stopping = False
        self._stays_warm = kind == RECONSTRUCTION
        self._working = threading.Lock()  # `idle` may be called from a timer's thread
        self._last_job = time.monotonic()
        self._executor = self._start_executor() if self._stays_warm else None

    def drain(self) -> None:
        """Run jobs until none is waiting."""
        with self._working:
            while not self._stopping:
                if self._executor is None or not self._executor.alive:  # before the claim, so no job takes the blame
                    self.close()
                    if not self._stays_warm and self._kind not in self._store.leases.waiting_kinds():
                        return
                    self._executor = self._start_executor()
                    continue
                claim = self._store.leases.claim(self._kind)
                if claim is None:
                    return
                self._run(claim, self._executor)
                self._last_job = time.monotonic()

    def idle(self) -> None:
        """To be called every few seconds."""
        self._show_life()
        if not self._stays_warm and self._working.acquire(blocking=False):
            try:
                if time.monotonic() - self._last_job > LINGER_SECONDS:
                    self.close()
            finally:
                self._working.release()

    def stop(self) -> None:
        """Hand the running job back at the next beat, and take no more. Safe in a signal handler."""
        self._stopping = True

    def close(self) -> None:
        executor, self._executor = self._executor, None
        if executor:
            executor.kill()

    def _show_life(self) -> None:
        if self._settings.alive_file:
            self._settings.alive_file.touch()

    def _start_executor(self) -> ExecutorProcess:
        executor = ExecutorProcess(self._settings)
        log.info("%s executor %d is ready", self._kind, executor.pid)
        return executor

    def _run(self, claim: Claim, executor: ExecutorProcess) -> None:
        log.info("%s started, attempt %d", claim.id, claim.attempt)
        kept = False
        try:
            ending = self._follow(claim, executor)
        except ExecutorDiedError as death:
            log.warning("%s lost its executor: %s", claim.id, death)
            self._store.leases.record_crash(claim, str(death))
        except BaseException:
            executor.kill()  # or its answer to this job would be taken for the next one's
            raise
        else:
            kept = self._record(claim, ending)
        if not kept:
            self._store.blobs.remove_result(claim.id, claim.attempt)
            self._store.blobs.remove_model(trained_id(claim.id, claim.attempt))
        self._store.jobs.tidy(claim.id)

    def _follow(self, claim: Claim, executor: ExecutorProcess) -> Message:
        """Relay progress until the job ends, or until it is no longer this worker's to run."""
        executor.send(Message(kind="run", claim=claim))
        while True:
            beat, progress = time.monotonic() + BEAT_SECONDS, None
            while (left := beat - time.monotonic()) > 0 and (message := executor.receive(left)):
                if message.kind == "ended":
                    return message
                progress = message.progress
            if self._stopping or not self._renew(claim, progress):
                executor.stop_job()
                return Message(kind="ended")

    def _renew(self, claim: Claim, progress: Progress | None) -> bool:
        self._show_life()
        try:
            return self._store.leases.renew(claim, progress)
        except OperationalError as error:
            # Carry on: if the job goes to another worker meanwhile, the fence keeps this one out.
            log.warning("%s could not renew its lease: %s", claim.id, error.orig)
            return True

    def _record(self, claim: Claim, ending: Message) -> bool:
        """Write down how the attempt ended, and say whether its result is now the job's."""
        if ending.report:
            return _logged(claim, self._store.leases.succeed(claim, ending.report))
        if ending.model:
            return _logged(claim, self._store.leases.deliver(claim, ending.model))
        if ending.failure:
            log.warning("%s failed: %s", claim.id, ending.failure.message)
            if ending.failure.code == "internal":
                self.close()  # a CUDA error spoils the device for the rest of the process
            self._store.leases.fail(claim, ending.failure)
        else:
            log.info("%s stopped", claim.id)
            self._store.leases.release(claim)
        return False


def _logged(claim: Claim, kept: bool) -> bool:
    log.info("%s %s", claim.id, "succeeded" if kept else "ended after it was taken away")
    return kept
