"""The pages for starting, watching and stopping experiments."""

import time

from flask import Blueprint, Response, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ctxrank.dashboard.cache import Cache
from ctxrank.dashboard.formats import as_json
from ctxrank.errors import InputError
from ctxrank.experiments import lifecycle
from ctxrank.experiments.plan import Experiment, running_experiment
from ctxrank.experiments.report import Report, describe, report
from ctxrank.settings import Settings
from ctxrank.stores import Stores


def add_pages(pages: Blueprint, settings: Settings, stores: Stores) -> None:
    reports = Cache[Report]()

    def report_on(found: Experiment) -> Report:
        key = (found.name, found.stopped)
        return reports.get(key, lambda: report(found, stores.log, time.time()))

    @pages.get("/experiments")
    def experiments() -> str:
        listed = lifecycle.list_experiments(stores.shelf)
        return render_template(
            "experiments.html",
            experiments=listed,
            report=report_on(listed[0]) if listed else None,
            models=stores.models.names(),
            describe=describe,
        )

    @pages.get("/experiments/<name>")
    def experiment(name: str) -> str:
        found = report_on(lifecycle.find_experiment(stores.shelf, name))
        return render_template("experiment.html", report=found, describe=describe)

    @pages.get("/api/experiments/<name>")
    def experiment_json(name: str) -> Response:
        return as_json(report_on(lifecycle.find_experiment(stores.shelf, name)))

    @pages.post("/experiments/start")
    def start_experiment() -> ResponseReturnValue:
        form = request.form
        percent = form.get("percent", 50.0 if not form.get("percent") else 0.0, type=float)
        split = form["kind"] == "split"
        if split and not 0 < percent < 100:
            raise InputError("B's share must be a percentage above 0 and below 100.")
        lifecycle.start_experiment(
            stores,
            form["kind"],
            time.time(),
            model=form.get("model"),
            against=form.get("against"),
            share=percent / 100 if split else None,
            name=form.get("name", "").strip(),
            scoring=settings.scoring,
        )
        return redirect(url_for(".experiments"), 303)

    @pages.post("/experiments/stop")
    def stop_experiment() -> ResponseReturnValue:
        running = running_experiment(stores.shelf)
        if running and running.name != request.form["name"]:
            raise InputError(f"That experiment has already stopped; {running.name} runs now.")
        lifecycle.stop_experiment(stores.shelf, time.time())
        return redirect(url_for(".experiments"), 303)
