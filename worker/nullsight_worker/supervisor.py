"""Claims jobs, has the executor run them, and keeps the database told."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TypeVar

from nullsight_core.bell import ring
from nullsight_core.logs import log_job
from nullsight_core.schemas import Progress
from nullsight_core.schemas.jobs import Failure
from nullsight_core.settings import Settings
from nullsight_core.store import OUTAGE, RECONSTRUCTION, Claim, StorageError, Store
from nullsight_core.store.database import cause_of
from nullsight_worker.devices import Slot
from nullsight_worker.process import ExecutorDiedError, ExecutorProcess
from nullsight_worker.protocol import Message

log = logging.getLogger(__name__)

Answer = TypeVar("Answer")

BEAT_SECONDS = 0.2  # writes to the database against the delay of progress and of a cancel
LINGER_SECONDS = 60  # an idle training executor's memory against a cold start of the next training
STORAGE_PAUSE = 5  # before the next job, after the storage has failed one
# An error on a GPU may spoil it for the rest of the process, and a new one also gives all memory back.
_SPOILING = ("internal", "out_of_memory")


class Supervisor:
    """A reconstruction executor is always warm. A training executor lives only while there are trainings."""

    def __init__(self, store: Store, settings: Settings, slot: Slot) -> None:
        self._store = store
        self._settings = settings
        self._slot = slot
        self._stopping = False
        self._stays_warm = slot.kind == RECONSTRUCTION
        self._working = threading.Lock()  # `idle` may be called from a timer's thread
        self._last_job = time.monotonic()
        self._has_storage = False
        self._rest_until = 0.0
        self._complaint: str | None = None
        self._executor = self._start_executor() if self._stays_warm else None

    def drain(self) -> None:
        """Run jobs until none is waiting. If something is down it returns, and the API wakes it again."""
        with self._working:
            try:
                while not self._stopping and self._sees_storage() and self._step():
                    self._complaint = None
            except (*OUTAGE, StorageError) as error:
                self._complain(f"cannot take jobs: {cause_of(error)}")
            except ExecutorDiedError as death:
                self._complain(f"the executor could not start: {death}")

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

    def _step(self) -> bool:
        """Start an executor or run a job. False means that there is nothing to do."""
        if self._executor is None or not self._executor.alive:  # before the claim, so no job takes the blame
            self.close()
            if not self._stays_warm and self._slot.kind not in self._store.leases.waiting_kinds():
                return False
            self._executor = self._start_executor()
        elif claim := self._store.leases.claim(self._slot.kind):
            self._run(claim, self._executor)
            self._last_job = time.monotonic()
        else:
            return False
        return True

    def _sees_storage(self) -> bool:
        """A worker that looked in the wrong place would fail every job in the queue."""
        if not self._has_storage and time.monotonic() >= self._rest_until:
            self._has_storage = self._store.blobs.is_marked(self._store.instance())
            if not self._has_storage:
                self._complain("takes no jobs, since its storage is not the API's; check the data folder or the bucket")
        return self._has_storage

    def _complain(self, text: str) -> None:
        if text != self._complaint:
            log.warning("%s", text)
        self._complaint = text

    def _show_life(self) -> None:
        if self._settings.alive_file:
            with suppress(OSError):
                self._settings.alive_file.touch()

    def _start_executor(self) -> ExecutorProcess:
        executor = ExecutorProcess(self._settings, self._slot)
        log.info("%s executor %d is ready on %s", self._slot.kind, executor.pid, self._slot.device)
        return executor

    def _run(self, claim: Claim, executor: ExecutorProcess) -> None:
        _tell(claim, f"started, attempt {claim.attempt}")
        try:
            ending = self._follow(claim, executor)
        except ExecutorDiedError as death:
            _tell(claim, f"lost its executor: {death}", logging.WARNING)
            self._patiently(partial(self._store.leases.record_crash, claim, str(death)))
        except BaseException:
            executor.kill()  # or its answer to this job would be taken for the next one's
            raise
        else:
            self._record(claim, ending)
        self._patiently(partial(self._store.jobs.tidy, claim.id, claim.attempt))
        ring(self._settings, claim.id)

    def _follow(self, claim: Claim, executor: ExecutorProcess) -> Message:
        """Relay progress until the job ends, is stuck, or is no longer this worker's to run."""
        executor.send(Message(kind="run", claim=claim))
        heard = time.monotonic()
        limit = claim.request["seconds"] if claim.collection else self._settings.time_limit
        due, grace = heard + limit, self._settings.grace
        while True:
            beat, progress = time.monotonic() + BEAT_SECONDS, None
            while (left := beat - time.monotonic()) > 0 and (message := executor.receive(left)):
                if message.kind == "ended":
                    return message
                progress, heard = message.progress, time.monotonic()
            if self._stopping or not self._renew(claim, progress):
                executor.stop_job()
                return Message(kind="ended")
            if beat > min(heard, due) + grace:
                executor.kill()
                cause = "made no progress for" if heard < due else f"ran past its time limit of {limit:g} s by"
                return Message(kind="ended", failure=Failure(code="stuck", message=f"the job {cause} {grace:g} s"))

    def _renew(self, claim: Claim, progress: Progress | None) -> bool:
        self._show_life()
        try:
            return self._store.leases.renew(claim, progress)
        except OUTAGE as error:
            # Carry on: if the job goes to another worker meanwhile, the fence keeps this one out.
            self._complain(f"cannot renew the lease of {claim.id}: {cause_of(error)}")
            return True

    def _record(self, claim: Claim, ending: Message) -> None:
        """Write down how the attempt ended."""
        leases = self._store.leases
        if ending.report:
            _tell_kept(claim, self._patiently(partial(leases.succeed, claim, ending.report, ending.size)))
        elif ending.model:
            _tell_kept(claim, self._patiently(partial(leases.deliver, claim, ending.model)))
        elif ending.failure:
            _tell(claim, f"failed: {ending.failure.message}", logging.WARNING)
            if ending.failure.code in _SPOILING:
                self.close()
            self._patiently(partial(leases.fail, claim, ending.failure))
        else:
            if ending.outage:
                self._has_storage, self._rest_until = False, time.monotonic() + STORAGE_PAUSE
            _tell(claim, f"is handed back: {ending.outage}" if ending.outage else "stopped")
            self._patiently(partial(leases.release, claim))

    def _patiently(self, write: Callable[[], Answer]) -> Answer:
        """Wait for a database that is down, so that hours of work are not done again. Each write is safe to repeat."""
        while True:
            try:
                return write()
            except OUTAGE as error:
                if self._stopping:
                    raise
                self._complain(f"waits for the database: {cause_of(error)}")
                self._show_life()
                time.sleep(BEAT_SECONDS)


def _tell(claim: Claim, text: str, level: int = logging.INFO) -> None:
    log_job(log, claim.id, text, level, attempt=claim.attempt)


def _tell_kept(claim: Claim, kept: bool) -> None:
    _tell(claim, "succeeded" if kept else "ended after it was taken away")
