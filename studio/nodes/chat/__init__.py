"""Nodes that pass chat messages and keep a queue of them, as imported ChatDev workflows do.

They share no state. Each appends what it said to the `transcript` field, and works out its queue from that field.
"""


def register() -> None:
    from studio.engine.registry import register as add
    from studio.exchange.chatdev.importer import ChatDevImporter
    from studio.nodes.chat import agent, gates, graph, human, python, results, simple

    for kind in (
        agent.ChatAgent,
        human.ChatHuman,
        simple.ChatLiteral,
        simple.ChatPassthrough,
        gates.ChatCounter,
        gates.ChatTimer,
        python.ChatPython,
        graph.ChatGraph,
        results.ChatResult,
        results.ChatVote,
    ):
        add(kind, ChatDevImporter)
