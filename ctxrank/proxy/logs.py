"""The server's own log: one JSON object a line, on stderr. It never holds a request's content."""

import json
import logging
import time
import traceback
from datetime import UTC, datetime
from typing import Any

REPEAT_SECONDS = 10.0

logger = logging.getLogger("ctxrank")
_last_warned: dict[str, float] = {}

_TO_STDERR = {"handlers": ["console"], "level": "INFO", "propagate": False}
CONFIG: dict[str, Any] = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"json": {"()": f"{__name__}.JsonFormatter"}},
    "handlers": {"console": {"class": "logging.StreamHandler", "formatter": "json"}},
    "loggers": {"ctxrank": _TO_STDERR, "_granian": dict(_TO_STDERR)},
}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        entry = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "pid": record.process,
            "event": getattr(record, "event", "server"),
            "message": record.getMessage(),
        }
        if record.exc_info:
            entry["traceback"] = "".join(traceback.format_tb(record.exc_info[2]))
        return json.dumps(entry)


def inform(event: str, message: str) -> None:
    logger.info(message, extra={"event": event})


def warn(event: str, problem: object, *, bug: bool = False) -> None:
    """Log a fault, at most once in a while for each kind: it may recur on every search."""
    now = time.monotonic()
    if now - _last_warned.get(event, -REPEAT_SECONDS) >= REPEAT_SECONDS:
        _last_warned[event] = now
        # An unforeseen exception's message might quote a user's text.
        message = type(problem).__name__ if bug else str(problem)
        logger.warning(message, extra={"event": event}, exc_info=bug)
