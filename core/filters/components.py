"""Connected components of a graph."""

from __future__ import annotations

import numpy as np

from ..scipy_access import scipy_module


def first_of_component(count: int, links: np.ndarray) -> np.ndarray:
    """For each of `count` nodes, the lowest node that the links (2, n) join it to."""
    graph = scipy_module("sparse").coo_matrix((np.ones(links.shape[1], bool), tuple(links)), (count, count))
    _, components = scipy_module("sparse.csgraph").connected_components(graph, directed=False)
    return np.unique(components, return_index=True)[1][components]
