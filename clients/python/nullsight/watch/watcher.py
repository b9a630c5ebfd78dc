"""Taking each file of a folder through its steps: admitted, sent, and saved or failed."""

import itertools
import math
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from nullsight.client import Client
from nullsight.errors import JobError, RequestError
from nullsight.jobs import Job
from nullsight.result import Result
from nullsight.watch.folder import Folder, Stamp, digest_of, stamp_of
from nullsight.watch.journal import Entry, Journal, new_token
from nullsight_core.schemas import InputError

IN_FLIGHT = 8  # keeps the workers fed, and a backlog of thousands out of everyone else's queue
PAUSE, LONGEST_PAUSE = 0.25, 5.0  # seconds between rounds; it doubles while something is out of reach
NO_ROOM_PAUSE = 60.0  # seconds until a file that did not fit is sent again; the project may just have been full
_FAULT_OF_THE_FILE = (413, 415, 422)
_NOT_ALLOWED = (401, 403)


class Watcher:
    """`submit` takes a file and an idempotency key. `say` takes what happened, and what it happened to."""

    def __init__(
        self,
        client: Client,
        submit: Callable[[Path, str], Job],
        folder: Folder,
        journal: Journal,
        out: Path,
        suffix: str,
        say: Callable[[str, str], None],
    ) -> None:
        self._client, self._submit, self._folder, self._journal = client, submit, folder, journal
        self._out, self._suffix, self._say = out, suffix, say
        self._latest = {entry.path: entry for entry in journal.entries}
        self._open = {entry.id: entry for entry in journal.entries if entry.state in ("unsent", "sent")}
        self._stems = {entry.stem.casefold() for entry in journal.entries}
        # When to try a failed file again. Its cause may have been mended, so each start tries it once more.
        self._again = {entry.id: time.monotonic() for entry in journal.entries if entry.state == "failed"}
        self._unreadable: set[Path] = set()
        self._failed: set[str] = set()

    def run(self, once: bool = False) -> int:
        """Watch for ever, or with `once` until nothing is left to do. Returns how many files have no result."""
        pause, trouble = PAUSE, None
        while True:
            try:
                busy = self.step()
            except (RequestError, OSError) as error:
                if isinstance(error, RequestError) and error.status in _NOT_ALLOWED:
                    raise
                if str(error) != trouble:
                    self._say("waiting", f"{error}; trying again")
                pause, trouble = min(2 * pause, LONGEST_PAUSE), str(error)
            else:
                if once and not busy:
                    return len(self._failed) + len(self._unreadable)
                pause, trouble = PAUSE, None
            time.sleep(pause)

    def step(self) -> bool:
        """One round. Returns whether any work is left."""
        trouble, backlog = None, False
        for path, stamp in self._folder.settled().items():
            if self._is_news(path, stamp):
                if len(self._open) < IN_FLIGHT or self._is_open(path):
                    self._admit(path, stamp)
                else:
                    backlog = True
        for entry in list(self._open.values()):
            try:
                self._send(entry) if entry.state == "unsent" else self._collect(entry)
            except (RequestError, OSError) as error:
                if isinstance(error, RequestError) and error.status is None:
                    raise
                trouble = error  # it may be this file's alone, so the others go on
        if trouble:
            raise trouble
        return bool(backlog or self._open or self._folder.unsettled)

    def _is_news(self, path: Path, stamp: Stamp) -> bool:
        entry = self._latest.get(str(path))
        return entry is None or (entry.size, entry.written) != stamp or self._is_due(entry)

    def _is_due(self, entry: Entry) -> bool:
        return self._again.get(entry.id, math.inf) <= time.monotonic()

    def _is_open(self, path: Path) -> bool:
        return (entry := self._latest.get(str(path))) is not None and entry.id in self._open

    def _admit(self, path: Path, stamp: Stamp) -> None:
        entry = self._latest.get(str(path)) or Entry(str(path))
        try:
            digest = digest_of(path, stamp[0])
            grown = entry.size < stamp[0] and digest_of(path, entry.size) == entry.digest
        except OSError as error:  # Windows keeps readers out of a file that is being written
            if path not in self._unreadable:
                self._say("waiting", f"{self._name(entry)}: {error.strerror}")
            self._unreadable.add(path)
            return
        self._unreadable.discard(path)
        if digest != entry.digest or self._is_due(entry):
            if entry.state in ("sent", "saved") and not grown:
                entry = Entry(str(path))  # a name used again: the earlier result stays
            elif entry.state == "sent":
                self._abandon(entry.job)
            entry.state, entry.key = "unsent", new_token()
            self._latest[entry.path] = self._open[entry.id] = entry
            self._again.pop(entry.id, None)
            self._failed.discard(entry.id)
        entry.size, entry.written, entry.digest = *stamp, digest
        self._journal.write(entry)

    def _send(self, entry: Entry) -> None:
        path, stamp = Path(entry.path), (entry.size, entry.written)
        if not path.exists() or self._latest[entry.path] is not entry:
            self._end(entry, "it was removed or replaced before it could be sent")
            return
        if stamp_of(path) != stamp:
            if not path.stat().st_size:
                self._end(entry, "it was emptied before it could be sent")
            return  # it comes back when it has settled again
        try:
            job = self._submit(path, entry.key)
        except InputError as error:
            self._end(entry, str(error))
            return
        except RequestError as error:
            if error.status in _FAULT_OF_THE_FILE:
                self._end(entry, str(error))
                if error.status == 413:
                    self._again[entry.id] = time.monotonic() + NO_ROOM_PAUSE
                return
            if error.status == 409:  # the key was used with the options of an earlier start
                self._resend(entry)
            raise
        if stamp_of(path) not in (stamp, None):  # it changed on its way up
            self._abandon(job.id)
            self._resend(entry)
            return
        entry.state, entry.job = "sent", job.id
        self._journal.write(entry)
        self._say("sent", f"{self._name(entry)} as {job.id}")

    def _collect(self, entry: Entry) -> None:
        try:
            job = self._client.job(entry.job)
            if isinstance(job, Job) and job.info.ended:
                self._save(entry, job.result(lazy=True))
                self._end(entry)
        except JobError as error:
            self._end(entry, str(error))
        except RequestError as error:
            if error.status in (404, 410):  # the server no longer has it
                self._resend(entry)
            elif error.status in _FAULT_OF_THE_FILE:  # the format cannot hold this result
                self._end(entry, str(error))
            else:
                raise

    def _save(self, entry: Entry, result: Result) -> None:
        if entry.suffix != self._suffix:
            entry.stem, entry.suffix = self._free_stem(entry), self._suffix
            self._stems.add(entry.stem.casefold())
            self._journal.write(entry)
        image, report = (self._journal.drafts / f"draft{suffix}" for suffix in (entry.suffix, ".json"))
        result.save(image)
        report.write_bytes(result.report.as_file())
        (self._out / entry.stem).parent.mkdir(parents=True, exist_ok=True)
        for draft, suffix in ((image, entry.suffix), (report, ".json")):
            with draft.open("rb+") as stream:
                os.fsync(stream.fileno())  # or a power cut could leave the journal ahead of the file
            draft.replace(self._out / f"{entry.stem}{suffix}")

    def _free_stem(self, entry: Entry) -> str:
        name = Path(self._name(entry))
        stem = Path(name.name.removesuffix(".gz")).stem.removesuffix(".ome")
        stem = os.fsencode(stem)[:200].decode(errors="ignore")  # leaves room within a name's 255 bytes
        for number in itertools.count(1):
            free = str(name.with_name(f"{stem}-reconstructed{f'-{number}' if number > 1 else ''}"))
            exists = any(os.path.lexists(self._out / f"{free}{suffix}") for suffix in (self._suffix, ".json"))
            if not exists and free.casefold() not in self._stems:
                break
        return free

    def _end(self, entry: Entry, failure: str | None = None) -> None:
        entry.state = "failed" if failure else "saved"
        self._journal.write(entry)
        del self._open[entry.id]
        if failure:
            self._failed.add(entry.id)
            self._say("failed", f"{self._name(entry)}: {failure}")
        else:
            self._say("saved", f"{self._name(entry)} as {entry.stem}{entry.suffix}")

    def _resend(self, entry: Entry) -> None:
        entry.state, entry.key = "unsent", new_token()
        self._journal.write(entry)

    def _abandon(self, job_id: str) -> None:
        """Remove the job of a file that turned out not to be whole."""
        with suppress(RequestError):
            self._client.job(job_id).delete()

    def _name(self, entry: Entry) -> str:
        path = Path(entry.path)
        return str(path.relative_to(self._folder.root)) if path.is_relative_to(self._folder.root) else path.name
