from tests.support.workflows import desk

__all__ = ["desk"]
