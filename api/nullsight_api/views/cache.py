"""The arrays that people are looking at, kept in memory so that each tile does not read them again."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Generic, TypeVar

Value = TypeVar("Value")


@dataclass
class _Slot(Generic[Value]):
    future: Future[Value] = field(default_factory=Future)
    size: int = 0
    used: float = 0.0


class Cache(Generic[Value]):
    """Holds `capacity` bytes, or one value that is larger, each until it has lain unused for `idle` seconds."""

    def __init__(self, capacity: int, idle: float, size_of: Callable[[Value], int]) -> None:
        self._capacity, self._idle, self._size_of = capacity, idle, size_of
        self._slots: dict[Hashable, _Slot[Value]] = {}
        self._lock = threading.Lock()
        self._sweeper: threading.Timer | None = None

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        """Requests that come together wait for the first one's value, or share its error."""
        with self._lock:
            is_first = key not in self._slots
            slot = self._slots[key] = _Slot() if is_first else self._slots.pop(key)  # the last used is last
            slot.used = time.monotonic()
        if is_first:
            try:
                value = make()
                slot.size = self._size_of(value)
                slot.future.set_result(value)
            except BaseException as error:
                with self._lock:
                    self._slots.pop(key, None)
                slot.future.set_exception(error)
            self._sweep()
        return slot.future.result()

    def _sweep(self) -> None:
        with self._lock:
            held = sum(slot.size for slot in self._slots.values())
            for key, slot in list(self._slots.items()):
                is_idle = time.monotonic() - slot.used >= self._idle
                if slot.future.done() and (is_idle or (held > self._capacity and held > slot.size)):
                    held -= self._slots.pop(key).size
            if self._sweeper:
                self._sweeper.cancel()
            if self._slots:
                self._sweeper = threading.Timer(self._idle, self._sweep)
                self._sweeper.daemon = True
                self._sweeper.start()
