import os


def mark(state):
    with open("marked", "a") as file:  # noqa: PTH123
        file.write(state["n"])


def gate(state):
    assert state["n"] != os.environ.get("FAILING_ROW")
