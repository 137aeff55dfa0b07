"""An experiment's figures and verdict, for the command line and the dashboard."""

from msgspec import Struct

from ctxrank.context.session import IDLE_SECONDS
from ctxrank.experiments import measures
from ctxrank.experiments.measures import Measure, Sessions, Side
from ctxrank.experiments.plan import Experiment
from ctxrank.stores.contract import Log

SHADOW_BIAS = (
    "Logged clicks favour the order shown: people click what they see first, and nobody saw B's."
    " A gain here is a good sign, but a loss proves nothing. Interleave to decide."
)


class Group(Struct):
    """All sessions that got one treatment, finished or not. Rates are means over sessions."""

    label: str
    sessions: int
    searches: int
    click_through: float | None
    click_position: float | None


class Report(Struct, kw_only=True):
    experiment: Experiment
    winner: Side | None
    verdict: str
    sessions: int  # that the verdict rests on
    in_progress: int
    measures: list[Measure]  # the first decides
    groups: list[Group]
    notes: list[str]


def arm_name(model: str | None) -> str:
    return model or "the engine's order"


def describe(experiment: Experiment) -> str:
    a, b = f"A ({arm_name(experiment.a)})", f"B ({arm_name(experiment.b)})"
    return {
        "shadow": f"Everyone gets {a}; {b} is only scored and logged.",
        "split": f"{experiment.share * 100:g}% of sessions get {b}; the rest get {a}.",
        "interleave": f"Everyone gets a mix of {a} and {b}; a click counts for whoever picked it.",
    }[experiment.kind]


def report(experiment: Experiment, log: Log, now: float) -> Report:
    everyone = measures.tabulate(log.outcomes(experiment.name))
    # Chosen by start, never by end: short sessions end first, and a ranking affects their length.
    running = experiment.stopped is None
    settled = everyone[everyone["start"] <= now - IDLE_SECONDS] if running else everyone
    deciding = measures.deciding_measure(experiment.kind, settled)
    winner = None if (experiment.kind, deciding.leader) == ("shadow", "a") else deciding.leader
    in_progress = len(everyone) - len(settled)
    return Report(
        experiment=experiment,
        winner=winner,
        verdict=_verdict(experiment, deciding),
        sessions=len(settled),
        in_progress=in_progress,
        measures=[deciding, *measures.supporting_measures(experiment.kind, settled)],
        groups=_groups(experiment, everyone),
        notes=_notes(experiment, settled, in_progress),
    )


def _verdict(experiment: Experiment, deciding: Measure) -> str:
    a, b = f"A ({arm_name(experiment.a)})", f"B ({arm_name(experiment.b)})"
    if deciding.leader and experiment.kind == "shadow":
        if deciding.leader == "b":
            return f"{b} would have put the clicked results higher than {a} did."
        return (
            f"No verdict: {b} would have put the clicked results lower, but nobody saw its order."
        )
    if deciding.leader:
        better, worse = (b, a) if deciding.leader == "b" else (a, b)
        return f"{better} is better than {worse}."
    if experiment.stopped is not None:
        return "No difference was shown before the experiment stopped."
    if deciding.interval is None:
        return "Too few finished sessions with clicks yet. Keep it running."
    return "No difference shown yet. Keep it running: looking again does no harm."


def _groups(experiment: Experiment, sessions: Sessions) -> list[Group]:
    if experiment.kind != "split":
        return [_group("Everyone", sessions)]
    in_b = sessions["in_b"]
    return [
        _group(f"A: {arm_name(experiment.a)}", sessions[~in_b]),
        _group(f"B: {arm_name(experiment.b)}", sessions[in_b]),
    ]


def _group(label: str, sessions: Sessions) -> Group:
    return Group(
        label,
        len(sessions),
        int(sessions["searches"].sum()),
        measures.session_mean(sessions, "clicked", "searches"),
        measures.session_mean(sessions, "position_sum", "clicked"),
    )


def _notes(experiment: Experiment, settled: Sessions, in_progress: int) -> list[str]:
    notes = []
    if experiment.kind == "shadow":
        notes.append(SHADOW_BIAS)
    if experiment.kind == "interleave" and len(settled):
        wins, losses = measures.wins_and_losses(settled)
        ties = len(settled) - wins - losses
        notes.append(f"Sessions won by B: {wins:,}. By A: {losses:,}. By neither: {ties:,}.")
    if in_progress:
        notes.append(
            f"Sessions that may still be in progress: {in_progress:,}. Each joins the verdict"
            f" {IDLE_SECONDS // 60} minutes after it began, or when the experiment stops."
        )
    elif not len(settled) and experiment.stopped is None:
        notes.append("No search has joined yet. Only searches with a session do.")
    return notes
