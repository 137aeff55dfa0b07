"""Work done at the same moment by several processes, each with its own connections."""

import multiprocessing

from ctxrank.stores import Stores
from tests.stores.samples import search

WORKERS = 3
CLICKS = 6
DOCS = [f"{worker}.{n}" for worker in range(WORKERS) for n in range(CLICKS)]

_processes = multiprocessing.get_context("spawn")


def together(work, all_settings):
    barrier = _processes.Barrier(len(all_settings))
    workers = [
        _processes.Process(target=_run, args=(work, settings, number, barrier))
        for number, settings in enumerate(all_settings)
    ]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [0] * len(workers)


def _run(work, settings, number, barrier):
    stores = Stores(settings)
    assert stores.log and stores.state  # the slow imports are done before the start
    barrier.wait(60)
    work(stores, number)


def _clicks(worker):
    return (search(ids=DOCS, clicked=[f"{worker}.{n}"]) for n in range(CLICKS))


def click_in_state(stores, worker):
    for clicked in _clicks(worker):
        stores.state.add(clicked)


def click_in_log(stores, worker):
    for clicked in _clicks(worker):
        stores.log.record([clicked])
        stores.log.add_tallies({(0, "reranked"): 1})
        stores.log.flush()
