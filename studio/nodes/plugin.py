"""Registers the built-in types through the `studio.plugins` entry point, as any plugin does."""


def register() -> None:
    pass
