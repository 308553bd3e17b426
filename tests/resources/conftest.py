from tests.support.agents import bench, server

__all__ = ["bench", "server"]
