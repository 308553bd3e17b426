"""Imports ChatDev workflows, and runs them as ChatDev does."""

from studio import sdk
from studio.plugins.chatdev.code_tools import CodeTools
from studio.plugins.chatdev.importer import ChatDevImporter
from studio.plugins.chatdev.nodes.agent import ChatAgent
from studio.plugins.chatdev.nodes.gates import ChatCounter, ChatTimer
from studio.plugins.chatdev.nodes.graph import ChatGraph
from studio.plugins.chatdev.nodes.human import ChatHuman
from studio.plugins.chatdev.nodes.python import ChatPython
from studio.plugins.chatdev.nodes.results import ChatResult, ChatVote
from studio.plugins.chatdev.nodes.simple import ChatLiteral, ChatPassthrough


def register() -> None:
    sdk.register(ChatAgent, ChatHuman, ChatLiteral, ChatPassthrough, ChatCounter, ChatTimer, ChatPython)
    sdk.register(ChatGraph, ChatResult, ChatVote, ChatDevImporter, CodeTools)
