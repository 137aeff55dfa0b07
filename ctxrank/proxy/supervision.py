"""Child processes that last exactly as long as their parent."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from multiprocessing.process import BaseProcess

from ctxrank.proxy.logs import warn
from ctxrank.proxy.periodic import every

REVIVE_SECONDS = 2.0


@contextmanager
def kept_running(name: str, work: Callable[[], None]) -> Iterator[None]:
    """Run `work` in a process of its own, which is replaced if it fails or is killed."""

    def started() -> BaseProcess:
        process = multiprocessing.get_context("spawn").Process(target=work)
        process.start()
        return process

    child, turn, stopping = started(), threading.Lock(), False

    def revive() -> None:
        nonlocal child
        with turn:
            if child.exitcode and not stopping:
                warn(name, f"The {name} process ended with {child.exitcode}. Starting another.")
                child = started()

    every(REVIVE_SECONDS, name, revive)
    try:
        yield
    finally:
        with turn:
            stopping = True
        child.terminate()
        child.join()


def stop_with_parent() -> None:
    """After a kill -9 of the server, orphans would keep its ports from its successor."""
    parent = multiprocessing.parent_process()

    def check() -> None:
        if parent and os.getppid() != parent.pid:
            os.kill(os.getpid(), signal.SIGTERM)

    every(0.2, "parent", check)
