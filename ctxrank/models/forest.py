"""A model's trees as flat arrays, so that all results descend all trees at once."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from ctxrank.features.feature import Matrix
from ctxrank.models.model import Tree

Nodes = NDArray[np.intp]


class Forest:
    """Raises ValueError unless every walk ends at a leaf, having read only `width` features."""

    def __init__(self, trees: Sequence[Tree], width: int) -> None:
        self._depth = max(_depth(tree, width) for tree in trees)
        roots: list[int] = []
        children: list[int] = []
        for tree in trees:
            roots.append(root := len(children) // 2)
            for node, feature in enumerate(tree.feature):
                # A leaf leads to itself, so that shallow trees can wait for deep ones.
                below = (node, node) if feature < 0 else (tree.left[node], tree.right[node])
                children += (root + below[0], root + below[1])
        self._roots = np.array(roots)
        self._children = np.array(children)
        self._feature = np.maximum(np.concatenate([tree.feature for tree in trees]), 0)
        self._threshold = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
        self._value = np.concatenate([tree.value for tree in trees]).astype(np.float64)

    def scores(self, rows: Matrix) -> NDArray[np.float64]:
        *_, leaves = self._levels(rows)
        return np.asarray(self._value[leaves].sum(axis=1))

    def contributions(self, rows: Matrix) -> NDArray[np.float64]:
        """Credit each split's feature with the change in mean output along the path taken."""
        credit = np.zeros(rows.shape)
        each_row = np.arange(len(rows))[:, None]
        above, *levels = self._levels(rows)
        for below in levels:
            change = self._value[below] - self._value[above]
            np.add.at(credit, (each_row, self._feature[above]), change)
            above = below
        return credit

    def _levels(self, rows: Matrix) -> Iterator[Nodes]:
        """The node of each row in each tree, from the roots down."""
        cells = rows.ravel()
        starts = np.arange(0, rows.size, rows.shape[1])[:, None]
        nodes = self._roots[None].repeat(len(rows), axis=0)
        yield nodes
        for _ in range(self._depth):
            right = cells[starts + self._feature[nodes]] >= self._threshold[nodes]
            nodes = self._children[2 * nodes + right]
            yield nodes


def _depth(tree: Tree, width: int) -> int:
    size = len(tree.feature)
    sizes = {len(tree.threshold), len(tree.left), len(tree.right), len(tree.value)}
    if not size or sizes != {size}:
        raise ValueError("a tree's lists differ in length")
    depths = [0] * size
    for node, feature in enumerate(tree.feature):
        if feature >= width:
            raise ValueError("a tree splits on a feature that the model lacks")
        for child in (tree.left[node], tree.right[node]) if feature >= 0 else ():
            if not node < child < size:
                raise ValueError("a tree's branch leads nowhere")
            depths[child] = max(depths[child], depths[node] + 1)
    return max(depths)
