from tests.support.dify import imported

__all__ = ["imported"]
