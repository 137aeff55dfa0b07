"""The demo from start to finish: engine, index, proxy, simulated traffic, model, page."""

import multiprocessing
import signal
import tempfile
import time
import webbrowser
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import count, islice
from pathlib import Path

from pydantic import SecretStr

from ctxrank.demo.corpus import Document, read_corpus
from ctxrank.demo.indexing import demo_index
from ctxrank.demo.local_engine import local_engine
from ctxrank.demo.page import DemoSite
from ctxrank.demo.traffic import Traffic
from ctxrank.demo.users import SimulatedUsers
from ctxrank.demo.wordnet import CREDIT, wordnet_corpus
from ctxrank.engine.client import Engine
from ctxrank.errors import CtxrankError, InputError
from ctxrank.experiments.lifecycle import ENGINE, start_experiment, stop_experiment
from ctxrank.progress import progress, say
from ctxrank.proxy import server
from ctxrank.proxy.live import POLL_SECONDS
from ctxrank.proxy.recorder import WRITE_SECONDS
from ctxrank.settings import Settings
from ctxrank.stores import Stores

TRAINING_SESSIONS = 1200
EXPERIMENT_SESSIONS = 300
LATER_SESSIONS = 1800  # one a second, so that the dashboard's charts move

_WORDNET_EXAMPLES = [("fish", "bass"), ("music", "bass"), ("bird", "crane"), ("computer", "mouse")]
_MARKER = "demo"


def run_demo(given: Settings, corpus: Path | None, open_browser: bool) -> None:
    """Run until Ctrl-C or SIGTERM, then remove all that was made."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    server.check_ports(given)
    documents = read_corpus(corpus) if corpus else wordnet_corpus()
    users = SimulatedUsers(documents)
    site = (
        DemoSite(f"Documents from {corpus.name}.", _examples(users))
        if corpus
        else DemoSite(CREDIT, _WORDNET_EXAMPLES)
    )
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        settings = _set_up(given, documents, stack)
        alive = stack.enter_context(_proxy(settings, site))
        url = f"http://127.0.0.1:{settings.port}"
        traffic, stores = Traffic(url, settings.index[0], users), Stores(settings)
        traffic.wait_for_proxy(alive)
        numbers = count()
        with progress("Playing simulated sessions", TRAINING_SESSIONS) as advance:
            traffic.play(islice(numbers, TRAINING_SESSIONS), advance)
        if model := _train(stores):
            start_experiment(stores, "split", time.time(), model=model, against=ENGINE)
            time.sleep(2 * POLL_SECONDS)
            with progress("Splitting simulated traffic", EXPERIMENT_SESSIONS) as advance:
                traffic.play(islice(numbers, EXPERIMENT_SESSIONS), advance)
            stop_experiment(stores.shelf, time.time())
            time.sleep(2 * POLL_SECONDS)
        print(f"Search page: {url}/", flush=True)
        print(f"Dashboard:   http://127.0.0.1:{settings.dashboard_port}/", flush=True)
        say(f"Other commands work with --data {settings.data}. Ctrl-C stops the demo.")
        if open_browser:
            webbrowser.open(url)
        while alive():
            time.sleep(1)
            if (number := next(numbers)) < TRAINING_SESSIONS + EXPERIMENT_SESSIONS + LATER_SESSIONS:
                with suppress(CtxrankError):
                    traffic.visit(number)
        raise CtxrankError("The proxy stopped; its messages are above.")


def _set_up(given: Settings, documents: Sequence[Document], stack: ExitStack) -> Settings:
    """Takes little from `given`: simulated clicks must never reach a real log."""
    if "data" in given.model_fields_set:
        data = _claim(given.data)
    else:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ctxrank-demo-")))
    kept = ["port", "admin_port"]
    if "upstream" in given.model_fields_set:
        kept += ["upstream", "api_key", "ca_cert"]
    settings = Settings.model_construct(data=data, **{name: getattr(given, name) for name in kept})
    if "upstream" not in kept:
        settings.upstream = SecretStr(stack.enter_context(local_engine()))
    settings.index = [stack.enter_context(demo_index(Engine(settings.engine), documents))]
    settings.lend_credentials = settings.engine.authorization is not None
    return settings


def _claim(folder: Path) -> Path:
    if folder.exists() and not (folder / _MARKER).exists() and any(folder.iterdir()):
        raise InputError(
            f"{folder} is in use, and the demo would add simulated clicks to it. "
            "Give --data an empty folder."
        )
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / _MARKER).write_text("The clicks in this folder's log are simulated.\n")
    return folder


@contextmanager
def _proxy(settings: Settings, site: DemoSite) -> Iterator[Callable[[], bool]]:
    process = multiprocessing.get_context("spawn").Process(
        target=server.serve_as_child, args=(settings, site)
    )
    process.start()
    try:
        yield process.is_alive
    finally:
        process.terminate()
        process.join()


def _train(stores: Stores) -> str | None:
    """The model faces the same gate as any other. Returns the one that is then served."""
    from ctxrank.training.run import train

    time.sleep(3 * WRITE_SECONDS)
    try:
        report = train(stores)
    except InputError as error:
        say(f"No model, so the page will show the engine's order. {error}")
        return None
    say(f"Trained {report.model.name} on simulated clicks. {report.model.validation.verdict}")
    return report.serving


def _examples(users: SimulatedUsers) -> list[tuple[str, str]]:
    sessions = (users.session(-number).searches for number in range(1, 5))
    return [(searches[0].query, searches[1].query) for searches in sessions if len(searches) > 1]
