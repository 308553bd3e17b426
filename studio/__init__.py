"""Agent Graph Studio: build, run and debug graphs of LLM agents."""

import lazy_loader

# The names are listed in __init__.pyi. Each is imported when first used, so a command pays only for what it needs.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
