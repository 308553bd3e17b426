"""JSON as the store keeps it. zlib's checksum catches damage that a database cannot see."""

import json
import zlib

from studio.base.values import Json
from studio.sdk.store import StoreError

_SHORTEST_COMPRESSED = 1024
"""A shorter text would shrink by little, and takes as long to compress as a much longer one."""


def to_bytes(text: str) -> bytes:
    return zlib.compress(text.encode("utf-8", "surrogatepass"), int(len(text) >= _SHORTEST_COMPRESSED))


def from_bytes(data: bytes | None, entry_id: str) -> Json:
    try:
        # PostgreSQL stores of version 1 hold plain JSON, which never starts as zlib does.
        return json.loads(zlib.decompress(data) if data and data.startswith(b"x") else data or b"")
    except (zlib.error, ValueError) as error:
        raise damaged(entry_id, error) from error


def damaged(run_id: str, cause: object) -> StoreError:
    return StoreError(f"the stored run {run_id} is damaged ({cause}); remove it with: studio runs delete {run_id}")
