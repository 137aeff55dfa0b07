"""Throw-away servers that never outlive the process that started them."""

import os
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from ctxrank.errors import CtxrankError

START_SECONDS = 300

# `read` returns on a line or when the pipe closes, which the kernel does however we end. So this
# one path cleans up after a normal exit, Ctrl-C, SIGTERM and kill -9 alike.
_WATCHDOG = 'read _; kill -s KILL -- "-$1"; rm -rf "$2" || { sleep 1; rm -rf "$2"; }'


@contextmanager
def server(
    command: Sequence[str | Path],
    folder: Path,
    ready: Callable[[], bool],
    *,
    env: Mapping[str, str] | None = None,
    uid: int | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Run `command` in `folder` until the block ends, then kill it and delete the folder."""
    log = folder / "output.log"
    with log.open("wb") as output:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            user=uid,
            group=uid,
            extra_groups=None if uid is None else [],
        )
    watchdog = subprocess.Popen(
        ["/bin/sh", "-c", _WATCHDOG, "watchdog", str(process.pid), folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        _wait(process, ready, os.path.basename(command[0]), log)
        yield process
    finally:
        watchdog.communicate(b"\n")
        process.wait()


def _wait(
    process: subprocess.Popen[bytes], ready: Callable[[], bool], name: str, log: Path
) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not ready():
        if process.poll() is not None:
            raise _failure(f"{name} stopped while starting (status {process.returncode})", log)
        if time.monotonic() > deadline:
            raise _failure(f"{name} did not start within {START_SECONDS} s", log)
        time.sleep(0.05)


def _failure(problem: str, log: Path) -> CtxrankError:
    lines = log.read_text(encoding="utf-8", errors="replace").splitlines()
    without_stack_frames = [line for line in lines if not line.startswith("\t")]
    return CtxrankError("\n".join([f"{problem}. Its last output:", *without_stack_frames[-15:]]))
