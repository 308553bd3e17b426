"""A model server on loopback that streams numbered words, 20 a second, until its standard input closes.

One thread serves every stream, so that it takes little of the CPU that is being measured. It prints its URL.
"""

import asyncio
import json
import sys
from itertools import count

PIECE_SECONDS = 0.05


async def stream(reader, writer):
    await reader.readuntil(b"\r\n\r\n")
    writer.write(b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nConnection: close\r\n\r\n")
    for number in count():
        if writer.is_closing():
            return
        chunk = {"choices": [{"index": 0, "delta": {"content": f"w{number} "}, "finish_reason": None}]}
        writer.write(f"data: {json.dumps(chunk)}\n\n".encode())
        await asyncio.sleep(PIECE_SECONDS)


async def main():
    server = await asyncio.start_server(stream, "127.0.0.1", 0, backlog=512)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1", flush=True)
    await asyncio.to_thread(sys.stdin.read)


if __name__ == "__main__":
    asyncio.run(main())
