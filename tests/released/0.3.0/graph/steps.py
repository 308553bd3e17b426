def count(state):
    return {"length": len(state["topic"])}


def longest(values):
    return max(values, key=len)
