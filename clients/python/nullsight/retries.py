"""Riding out a server that restarts, or that asks for a pause."""

import random
import time

from nullsight.errors import RequestError

_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 3.0


class Retries:
    """The tries of one request. Their `seconds` start with its first failure."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._since: float | None = None
        self._pause = _FIRST_PAUSE

    @property
    def began(self) -> bool:
        return self._since is not None

    def pause_after(self, error: RequestError) -> None:
        """Return when it is time to try again, or raise the error."""
        if self._since is None:
            self._since = time.monotonic()
        left = self._since + self._seconds - time.monotonic()
        if not error.is_passing or left <= (error.retry_after or 0):
            raise error
        # At random, or every client would come back at the same moment.
        time.sleep(min(left, (error.retry_after or 0) + random.uniform(0.5, 1) * self._pause))
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
