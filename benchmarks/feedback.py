"""The gate and position bias, on simulated clicks: python -m benchmarks.feedback"""

from contextlib import nullcontext

import numpy as np

from ctxrank.models.ranker import Ranker
from ctxrank.progress import console
from ctxrank.training.run import train_model
from tests.support.clicks import (
    MISGUIDED,
    Site,
    no_position_bias,
    retraining_rounds,
    without_grades,
)

SITES = 10
NOISE_LOGS = 100


def compare_learners(start: Ranker | None) -> None:
    curves = {}
    for name, learner in (("weighted", nullcontext), ("unweighted", no_position_bias)):
        with learner():
            curves[name] = np.array([retraining_rounds(seed, start) for seed in range(SITES)])
        print(f"  True DCG after 0 to 5 rounds, {name}: {curves[name].mean(axis=0).round(3)}")
    leads = (curves["weighted"] - curves["unweighted"])[:, -1]
    margin = 2.26 * leads.std(ddof=1) / SITES**0.5  # Student's t for ten sites
    print(f"  Weighted ends ahead on {(leads > 0).sum()} sites: {leads.mean():+.3f} ±{margin:.3f}")


def main() -> None:
    console.quiet = True
    for words, start in (("the engine's order", None), ("a misguided model", MISGUIDED)):
        print(f"On {SITES} sites, starting from {words}")
        compare_learners(start)
    for bias in (0.0, 0.5, 1.0):
        sites = (Site(seed, bias=bias, signal=False) for seed in range(NOISE_LOGS))
        models = (train_model(without_grades(site.sessions(100)), "ranksvm") for site in sites)
        passed = sum(model.validation.earned for model in models)
        print(f"Noise, looks falling as 1/position^{bias}: {passed} of {NOISE_LOGS} pass the gate")


if __name__ == "__main__":
    main()
