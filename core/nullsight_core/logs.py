"""The server's log: a line for each event, as text or as JSON, with the job that it concerns and no secret."""

import json
import logging
import re
from datetime import UTC, datetime

from nullsight_core.settings import Settings

# What `extra` may add to a record.
_FIELDS = ("job", "attempt", "project", "method", "route", "status", "seconds")
# A key, or the password in a URL, should a library's message or a mistaken request hold one.
_SECRET = re.compile(r"(?<=ns_)[\w-]{43}|(?<=Bearer )[\w.~+/=-]{8,}")
_PASSWORD = re.compile(r"(://[^/:@\s]*:)[^@\s]+@")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")


def _redact(text: str) -> str:
    return _PASSWORD.sub(r"\1***@", _SECRET.sub("***", text))


class TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s: %(message)s")

    def formatMessage(self, record: logging.LogRecord) -> str:
        """A user's text can neither start a line of its own nor steer a terminal."""
        return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], super().formatMessage(record))

    def format(self, record: logging.LogRecord) -> str:
        return _redact(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        event = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "pid": record.process,
            "message": _redact(record.getMessage()),
        } | {name: getattr(record, name) for name in _FIELDS if hasattr(record, name)}
        if record.exc_info:
            event["traceback"] = _redact(self.formatException(record.exc_info))
        return json.dumps(event)


def log_job(log: logging.Logger, job_id: str, text: str, level: int = logging.INFO, **fields: object) -> None:
    """Log what has happened to a job. An error comes with the traceback of the exception in hand."""
    log.log(level, "%s %s", job_id, text, extra={"job": job_id} | fields, exc_info=level >= logging.ERROR)


def start_logging(settings: Settings) -> None:
    """Log what happens to jobs, and from libraries only what goes wrong."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if settings.log_format == "json" else TextFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # a log on a full disk must not add a traceback to every line
    for package in ("nullsight_api", "nullsight_worker"):
        logging.getLogger(package).setLevel(logging.INFO)
