from tests.support.agents import bench

__all__ = ["bench"]
