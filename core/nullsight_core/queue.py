"""The Celery app. A message carries nothing: it wakes a worker, which asks the database what to do."""

import json
import uuid
from contextlib import suppress
from pathlib import Path
from queue import Empty
from typing import Any

from celery import Celery
from kombu.transport import filesystem

from nullsight_core.schemas.jobs import RECONSTRUCTION, TRAINING
from nullsight_core.settings import Settings

WAKE = "nullsight.wake"
POLL_SECONDS = {RECONSTRUCTION: 0.01, TRAINING: 0.25}  # an idle worker's CPU against the wait before a job starts
BROKER_TIMEOUT = 3


class FolderChannel(filesystem.Channel):
    """Kombu's own channel can hand out a half-written message, and moves messages through /tmp."""

    # Kombu's two base classes name this argument differently.
    def _put(self, queue: str, message: object, **_: object) -> None:  # type: ignore[override]
        draft = Path(self.data_folder_out, uuid.uuid4().hex)
        draft.write_text(json.dumps(message))
        draft.rename(f"{draft}.{queue}.msg")

    def _get(self, queue: str, timeout: float | None = None) -> object:
        for path in Path(self.data_folder_in).iterdir():
            if path.name.partition(".")[2] == f"{queue}.msg":
                # Whoever unlinks a message owns it. One that a power cut has damaged is dropped.
                with suppress(FileNotFoundError, ValueError):
                    payload = path.read_bytes()
                    path.unlink()
                    return json.loads(payload)
        raise Empty


class FolderTransport(filesystem.Transport):
    Channel = FolderChannel


def create_celery(settings: Settings, kind: str = RECONSTRUCTION) -> Celery:
    app = Celery("nullsight", set_as_current=False)
    app.conf.update(
        _broker(settings, kind),
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_publish_retry=False,  # the reconciler publishes again
        broker_connection_timeout=BROKER_TIMEOUT,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_prefetch_multiplier=1,
        worker_cancel_long_running_tasks_on_connection_loss=True,  # only silences a warning: acks are early
    )
    return app


def _broker(settings: Settings, kind: str) -> dict[str, Any]:
    options: dict[str, Any]
    if settings.broker_url:
        url, transport = settings.broker_url.get_secret_value(), None
        options = {"socket_timeout": BROKER_TIMEOUT, "socket_connect_timeout": BROKER_TIMEOUT}
    else:
        url, transport = "filesystem://localhost", f"{__name__}:FolderTransport"
        folders = dict.fromkeys(("data_folder_in", "data_folder_out", "control_folder"), str(settings.folder("broker")))
        options = folders | {"polling_interval": POLL_SECONDS[kind]}
    # Not broker_url, which another program's CELERY_BROKER_URL would override.
    return {
        "broker_read_url": url,
        "broker_write_url": url,
        "broker_transport": transport,
        "broker_transport_options": options,
    }


class Broker:
    """The sending side. Its calls raise soon when the broker is down, and never wait for it to return."""

    def __init__(self, settings: Settings) -> None:
        self._app = create_celery(settings)
        self._app.conf.broker_transport_options["max_retries"] = 0

    def wake(self, queue: str) -> None:
        self._app.send_task(WAKE, queue=queue, ignore_result=True)

    def unread(self, queue: str) -> int:
        with self._app.connection_for_write() as connection:
            return connection.default_channel.queue_declare(queue).message_count

    def close(self) -> None:
        self._app.close()
