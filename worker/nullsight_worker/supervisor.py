"""Claims jobs, has the executor run them, and keeps the database told."""

import logging
import time

from sqlalchemy.exc import OperationalError

from nullsight_core.schemas import Progress
from nullsight_core.settings import Settings
from nullsight_core.store import Claim, Store
from nullsight_worker.process import ExecutorDiedError, ExecutorProcess
from nullsight_worker.protocol import Message

log = logging.getLogger(__name__)

BEAT_SECONDS = 0.2  # writes to the database against the delay of progress and of a cancel


class Supervisor:
    def __init__(self, store: Store, settings: Settings, kind: str) -> None:
        self._store = store
        self._settings = settings
        self._kind = kind
        self._stopping = False
        self._executor = self._start_executor()

    def drain(self) -> None:
        """Run jobs until none is waiting."""
        while not self._stopping:
            if not self._executor.alive:  # before the claim, so that no job takes the blame
                self._executor.kill()
                self._executor = self._start_executor()
                continue
            claim = self._store.leases.claim(self._kind)
            if claim is None:
                return
            self._run(claim)

    def stop(self) -> None:
        """Hand the running job back at the next beat, and take no more. Safe in a signal handler."""
        self._stopping = True

    def close(self) -> None:
        self._executor.kill()

    def show_life(self) -> None:
        if self._settings.alive_file:
            self._settings.alive_file.touch()

    def _start_executor(self) -> ExecutorProcess:
        executor = ExecutorProcess(self._settings)
        log.info("executor %d is ready", executor.pid)
        return executor

    def _run(self, claim: Claim) -> None:
        log.info("%s started, attempt %d", claim.id, claim.attempt)
        try:
            ending = self._follow(claim)
        except ExecutorDiedError as death:
            log.warning("%s lost its executor: %s", claim.id, death)
            self._store.leases.record_crash(claim, str(death))
        except BaseException:
            self._executor.kill()  # or its answer to this job would be taken for the next one's
            raise
        else:
            if self._record(claim, ending):
                return
        self._store.blobs.remove_result(claim.id, claim.attempt)

    def _follow(self, claim: Claim) -> Message:
        """Relay progress until the job ends, or until it is no longer this worker's to run."""
        self._executor.send(Message(kind="run", claim=claim))
        progress = None
        while True:
            beat = time.monotonic() + BEAT_SECONDS
            while (left := beat - time.monotonic()) > 0 and (message := self._executor.receive(left)):
                if message.kind == "ended":
                    return message
                progress = message.progress
            if self._stopping or not self._renew(claim, progress):
                self._executor.stop_job()
                return Message(kind="ended")

    def _renew(self, claim: Claim, progress: Progress | None) -> bool:
        self.show_life()
        try:
            return self._store.leases.renew(claim, progress)
        except OperationalError as error:
            # Carry on: if the job goes to another worker meanwhile, the fence keeps this one out.
            log.warning("%s could not renew its lease: %s", claim.id, error.orig)
            return True

    def _record(self, claim: Claim, ending: Message) -> bool:
        """Write down how the attempt ended, and say whether its result is now the job's."""
        if ending.report:
            kept = self._store.leases.succeed(claim, ending.report)
            log.info("%s %s", claim.id, "succeeded" if kept else "ended after it was taken away")
            return kept
        if ending.failure:
            log.warning("%s failed: %s", claim.id, ending.failure.message)
            if ending.failure.code == "internal":
                self._executor.kill()  # a CUDA error spoils the device for the rest of the process
            self._store.leases.fail(claim, ending.failure)
        else:
            log.info("%s stopped", claim.id)
            self._store.leases.release(claim)
        return False
