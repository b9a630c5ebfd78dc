"""The processes that check large requests. Each stays for the next one, since starting it takes a second."""

import asyncio
import json
import subprocess
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection
from signal import SIGKILL
from typing import NamedTuple

from fastapi import HTTPException
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from nullsight_api.checks import Intake, send_order
from nullsight_api.errors import NO_MEMORY
from nullsight_core.children import start_connected
from nullsight_core.settings import Settings

_AT_ONCE = 2  # each may need several times its request's size in memory


class _Checker(NamedTuple):
    process: subprocess.Popen[bytes]
    pipe: Connection

    def end(self) -> int:
        self.pipe.close()
        return self.process.wait()


class Checkers:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._turns = asyncio.Semaphore(_AT_ONCE)
        self._idle: list[_Checker] = []

    async def run(self, check: Callable[[Intake], BaseModel], intake: Intake) -> object:
        """The check's answer, as JSON's values."""
        async with self._turns:
            return await run_in_threadpool(self._run, check, intake)

    def close(self) -> None:
        while self._idle:
            (checker := self._idle.pop()).process.kill()
            checker.end()

    def _run(self, check: Callable[[Intake], BaseModel], intake: Intake) -> object:
        checker = self._take()
        try:
            send_order(checker.pipe, checker.process.pid, check, intake)
            reply = json.loads(checker.pipe.recv_bytes())
        except (EOFError, ConnectionError):
            if (status := checker.end()) == -SIGKILL:
                raise HTTPException(413, NO_MEMORY) from None
            raise RuntimeError(f"the check of a large request ended with status {status}") from None
        except BaseException:  # it has half an order
            checker.end()
            raise
        self._idle.append(checker)
        if "refusal" in reply:
            raise HTTPException(*reply["refusal"])
        return reply["answer"]

    def _take(self) -> _Checker:
        with suppress(IndexError):
            while (checker := self._idle.pop()).process.poll() is not None:
                checker.end()
            return checker
        return _Checker(*start_connected("nullsight_api.checks", self._settings, stdout=subprocess.DEVNULL))
