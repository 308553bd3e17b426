import pytest

from studio import GraphError
from studio.base.limits import MAX_NODES
from studio.document.shape import usable_tree


@pytest.mark.parametrize("nested", [False, True])
def test_too_many_nodes_are_refused_before_any_is_looked_at(nested):
    body = {"nodes": ["no node"] * (MAX_NODES + 1), "edges": []}
    tree = {"nodes": [{"name": "box", "type": "graph", "config": body}]} if nested else body
    with pytest.raises(GraphError, match="past the limit of 250,000 nodes"):
        usable_tree(tree, None)
