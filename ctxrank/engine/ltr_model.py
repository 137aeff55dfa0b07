"""A model in the form that the LTR plugin stores."""

import json
import re
from string import Template
from typing import Any

from ctxrank.features.catalog import SCORE
from ctxrank.models.model import Model, Tree
from ctxrank.records import digest
from ctxrank.resources import resource

SHIFT = "shift"
# Shifts are this much larger than exact, so that rounding in float32 leaves no total negative.
SHIFT_MARGIN = 1.0001
# Training puts thresholds exactly on values that occur, and the engine's float32 sum of a
# feature's clauses can fall a step short of such a value.
_THRESHOLD_SLACK = 5e-7


class LtrModel:
    """Everything but the engine's own score, which the rescorer adds."""

    def __init__(self, model: Model) -> None:
        self._model = model
        names = [name for name in model.features if name != SCORE.name]
        if not model.trees:
            names.append(SHIFT)
        # Mustache would read the dot in a field's name as a path.
        self.params = {name: f"{_word(name)}_{i}" for i, name in enumerate(names)}
        self.tree_shift = SHIFT_MARGIN * sum(_deepest_drop(tree) for tree in model.trees)
        self._content = {"feature_set": self._feature_set(), "model": self._definition()}
        # The plugin's cache can go on serving a deleted model, so a name has one content for ever.
        self.name = f"ctxrank-{digest(json.dumps(self._content))[:20]}"

    def body(self) -> dict[str, Any]:
        """For `PUT /_ltr/_model/NAME`. The model carries its own features."""
        return {"model": {"name": self.name, **self._content}}

    def _feature_set(self) -> dict[str, Any]:
        template = Template(resource("plugin/feature.mustache").read_text("utf-8").strip())
        features = [
            {
                "name": name,
                "params": [param],
                "template_language": "mustache",
                "template": template.substitute(param=param),
            }
            for name, param in self.params.items()
        ]
        return {"name": "ctxrank", "features": features}

    def _definition(self) -> dict[str, str]:
        model = self._model
        if model.trees:
            trees = [self._node(tree, 0, 0) for tree in model.trees]
            trees.append({"nodeid": 0, "leaf": self.tree_shift})
            return {"type": "model/xgboost+json", "definition": json.dumps(trees)}
        weights = dict(zip(model.features, model.weights, strict=True)) | {SHIFT: 1.0}
        definition = {name: weights[name] for name in self.params}
        return {"type": "model/linear", "definition": json.dumps(definition)}

    def _node(self, tree: Tree, node: int, depth: int) -> dict[str, Any]:
        if tree.feature[node] < 0:
            return {"nodeid": node, "leaf": tree.value[node]}
        yes, no, threshold = tree.left[node], tree.right[node], tree.threshold[node]
        return {
            "nodeid": node,
            "depth": depth,
            "split": self._model.features[tree.feature[node]],
            "split_condition": threshold - abs(threshold) * _THRESHOLD_SLACK,
            "yes": yes,
            "no": no,
            # No feature is ever missing, but Elasticsearch's plugin needs the key.
            "missing": yes if threshold > 0 else no,
            "children": [self._node(tree, yes, depth + 1), self._node(tree, no, depth + 1)],
        }


def _word(name: str) -> str:
    return re.sub(r"\W", "_", name, flags=re.ASCII)


def _deepest_drop(tree: Tree) -> float:
    leaves = (value for value, f in zip(tree.value, tree.feature, strict=True) if f < 0)
    return max(0.0, -min(leaves))
