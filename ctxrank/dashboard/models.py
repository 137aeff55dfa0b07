"""The pages for what was learned: the principles, and the models with their switches."""

from flask import Blueprint, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from ctxrank.dashboard.cache import Cache
from ctxrank.errors import InputError, StoreError
from ctxrank.experiments.plan import running_experiment
from ctxrank.models.influence import influences
from ctxrank.models.ranker import Ranker
from ctxrank.progress import console
from ctxrank.settings import Settings
from ctxrank.stores import Stores
from ctxrank.stores.models import ModelInfo
from ctxrank.training.principles import Findings, measure_principles

PRINCIPLES_SAMPLE = 10_000


def add_pages(pages: Blueprint, settings: Settings, stores: Stores) -> None:
    findings = Cache[Findings]()

    @pages.get("/principles")
    def principles() -> str:
        found = findings.get(None, lambda: _measure_quietly(stores))
        deltas = [delta for finding in found.principles for delta in (finding.own, finding.overall)]
        ends = [abs(end) for d in deltas if d.adjusted for end in (d.adjusted.low, d.adjusted.high)]
        return render_template("principles.html", findings=found, reach=max(ends, default=0))

    @pages.get("/models")
    def models() -> str:
        saved: list[ModelInfo] = []
        damaged = []
        for name in stores.models.names():
            try:
                saved += filter(None, [stores.models.info(name)])
            except StoreError as error:
                damaged.append(str(error))
        return render_template(
            "models.html",
            saved=sorted(saved, key=lambda info: -info.created),
            damaged=damaged,
            reach=max((max(-i.validation.low, i.validation.high) for i in saved), default=0),
            serving=stores.models.active(settings.scoring),
            active={stores.models.active(scoring) for scoring in {i.scoring for i in saved}},
            experiment=running_experiment(stores.shelf),
        )

    @pages.get("/models/<name>")
    def model(name: str) -> str:
        found = stores.models.load(name)
        active = stores.models.active(found.scoring) == name
        return render_template("model.html", model=found, weights=influences(found), active=active)

    @pages.post("/models/activate")
    def activate() -> ResponseReturnValue:
        ranker = Ranker(stores.models.load(request.form["name"]))  # refuses a damaged model
        stores.models.activate(ranker.model.name)
        return redirect(url_for(".models"), 303)

    @pages.post("/models/rollback")
    def rollback() -> ResponseReturnValue:
        # A double click or an old tab must not undo two steps.
        if stores.models.active(settings.scoring) != request.form["name"]:
            raise InputError("That model is no longer the active one, so it was not rolled back.")
        stores.models.rollback(settings.scoring)
        return redirect(url_for(".models"), 303)


def _measure_quietly(stores: Stores) -> Findings:
    """Progress bars would break up the server's log."""
    was_quiet, console.quiet = console.quiet, True
    try:
        return measure_principles(stores, PRINCIPLES_SAMPLE)
    finally:
        console.quiet = was_quiet
