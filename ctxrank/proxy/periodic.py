"""Background work that goes on whatever happens to one round of it."""

import threading
import time
from collections.abc import Callable

from ctxrank.errors import CtxrankError
from ctxrank.proxy.logs import warn


def attempt(event: str, work: Callable[[], object]) -> bool:
    """Run `work`, logging a failure under `event`. Returns whether it succeeded."""
    try:
        work()
    except Exception as error:
        warn(event, error, bug=not isinstance(error, CtxrankError))
        return False
    return True


def every(
    seconds: float, event: str, work: Callable[[], object], at_once: bool = False
) -> threading.Event:
    """The result is set once the first round is over."""
    ran = threading.Event()

    def loop() -> None:
        time.sleep(0 if at_once else seconds)
        while True:
            attempt(event, work)
            ran.set()
            time.sleep(seconds)

    threading.Thread(target=loop, name=event, daemon=True).start()
    return ran
