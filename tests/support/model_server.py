"""A scriptable Chat Completions server on loopback.

    with ModelServer() as server:
        server.script = ["a text", error(429, "slow down"), Stream(["cut o"], finish=None), calls(("add", {"a": 1}))]
        ...  # Point a model at server.url, or put server.environment in the environment.
        assert server.said(0, "user") == "..."

Once the script is used up, `server.answer(request)` decides. By default it gives a JSON object that fits the
request's `response_format`, or else a text that depends only on the messages.
"""

import hashlib
import json
import selectors
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from studio.plugins.agent.samples import sample

USAGE = {"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}


@dataclass
class Stream:
    """A reply in pieces, each a text or a raw delta. With `finish=None` it is cut off."""

    pieces: Sequence
    finish: str | None = "stop"
    usage: dict | None = field(default_factory=USAGE.copy)
    delay: float = 0.0
    """Seconds before each piece."""
    hold: threading.Event | None = None
    """After the pieces, only keep-alive pings are sent until this is set or the client leaves."""
    stays_open: bool = False
    """Keep-alive pings take the place of the end marker."""


@dataclass
class Raw:
    """Any HTTP response. With `status=None` the connection is dropped without one."""

    body: str | bytes = ""
    status: int | None = 200
    content_type: str = "application/json"
    headers: dict = field(default_factory=dict)


def error(status, message, headers=None, **details):
    return Raw(json.dumps({"error": {"message": message, **details}}), status, headers=headers or {})


def calls(*wanted):
    """A reply that calls tools, each given as (name, arguments)."""
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in wanted]
    made = [{"index": i, "id": f"call{i}", "type": "function", "function": each} for i, each in enumerate(functions)]
    return Stream([{"tool_calls": made}], finish="tool_calls")


def endless(*pieces):
    """A stream that sends `pieces` and then never ends."""
    return Stream(pieces, hold=threading.Event())


def said(request, role):
    """The text of a request's messages of one role."""
    contents = [message.get("content") or "" for message in request["messages"] if message["role"] == role]
    return "\n".join(each if isinstance(each, str) else each[0]["text"] for each in contents)


def default_answer(request):
    if schema := request.get("response_format", {}).get("json_schema", {}).get("schema"):
        return json.dumps(sample(schema, "reply")).replace("[dry run]", "mock")
    return f"reply {hashlib.sha256(json.dumps(request['messages']).encode()).hexdigest()[:8]}"


class ModelServer(ThreadingHTTPServer):
    request_queue_size = 512

    def __init__(self, script=(), *, prefix="/v1"):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.prefix = prefix
        self.route = "/chat/completions"
        self.url = f"http://127.0.0.1:{self.server_port}{prefix}"
        self.environment = {"STUDIO_MODEL": "mock", "OPENAI_BASE_URL": self.url}
        self.script = list(script)
        self.answer = default_answer
        self.models = ["mock", "mock-large"]
        self.key = None
        """If set, any other key is refused."""
        self.requests = []
        """The body of each chat request."""
        self.headers = []
        """The headers of every request, whatever its route."""
        self.paths = []
        self.client_left = threading.Event()
        """Set when a client closes its connection in the middle of a stream."""
        self.most_at_once = 0
        self._at_once = 0
        self._lock = threading.Lock()
        self._closing = False
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closing = True
        self.shutdown()
        self.server_close()

    def said(self, index, role):
        return said(self.requests[index], role)


class _Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        if self._admitted("/models"):
            self._send(Raw(json.dumps({"object": "list", "data": [{"id": name} for name in self.server.models]})))

    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if not self._admitted(server.route):
            return
        with server._lock:
            server.requests.append(request)
            reply = server.script.pop(0) if server.script else server.answer
            server._at_once += 1
            server.most_at_once = max(server.most_at_once, server._at_once)
        self._counted = True
        try:
            self._reply(request, reply(request) if callable(reply) else reply)
        except ConnectionError:
            server.client_left.set()
        finally:
            self._uncount()

    def _uncount(self):
        # Called before the last bytes go out, or the client's next call could be counted beside this one.
        with self.server._lock:
            self.server._at_once -= self._counted
            self._counted = False

    def _admitted(self, route):
        server = self.server
        server.headers.append(self.headers)
        server.paths.append(self.path)
        if self.path.partition("?")[0] != server.prefix + route:
            self._send(error(404, "no such route"))
        elif server.key and self.headers["Authorization"] != f"Bearer {server.key}":
            self._send(error(401, f"Incorrect API key: {self.headers['Authorization']}"))
        else:
            return True
        return False

    def _reply(self, request, reply):
        if isinstance(reply, str):
            reply = Stream([reply[: len(reply) // 2], reply[len(reply) // 2 :]])
        if isinstance(reply, Stream) and request.get("stream"):
            self._stream(request, reply)
        else:
            self._uncount()
            self._send(reply if isinstance(reply, Raw) else _whole(request, reply))

    def _stream(self, request, stream):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        for delta in _deltas(stream):
            self._pause(stream.delay)
            self._event(request, choices=[{"index": 0, "delta": delta, "finish_reason": None}])
        while stream.hold and not stream.hold.is_set():
            self._pause(0.02)
            self.wfile.write(b": ping\n\n")
        self._uncount()
        if stream.finish:
            self._event(request, choices=[{"index": 0, "delta": {}, "finish_reason": stream.finish}])
            if stream.usage and request.get("stream_options", {}).get("include_usage"):
                self._event(request, choices=[], usage=stream.usage)
            while stream.stays_open:
                self._pause(0.02)
                self.wfile.write(b": ping\n\n")
            self.wfile.write(b"data: [DONE]\n\n")

    def _pause(self, seconds):
        """A client sends nothing after its request, so a socket that can be read has been closed."""
        if self.server._closing:
            raise ConnectionError
        if seconds:
            with selectors.DefaultSelector() as watch:  # Plain select refuses descriptors past 1,023.
                watch.register(self.connection, selectors.EVENT_READ)
                if watch.select(seconds):
                    raise ConnectionError

    def _event(self, request, **chunk):
        head = {"id": "chat", "object": "chat.completion.chunk", "created": 0, "model": request["model"]}
        self.wfile.write(f"data: {json.dumps(head | chunk)}\n\n".encode())

    def _send(self, raw):
        if raw.status is None:
            return
        data = raw.body if isinstance(raw.body, bytes) else raw.body.encode()
        self.send_response(raw.status)
        for name, value in {"Content-Type": raw.content_type, "Content-Length": len(data), **raw.headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)


def _deltas(stream):
    return [{"content": piece} if isinstance(piece, str) else piece for piece in stream.pieces]


def _whole(request, stream):
    time.sleep(stream.delay)
    deltas = _deltas(stream)
    message = {"role": "assistant", "content": "".join(delta.get("content", "") for delta in deltas)}
    if made := [call for delta in deltas for call in delta.get("tool_calls", ())]:
        message["tool_calls"] = made
    choice = {"index": 0, "message": message, "finish_reason": stream.finish}
    body = {"id": "chat", "object": "chat.completion", "model": request["model"], "choices": [choice]}
    return Raw(json.dumps(body | {"usage": stream.usage}))
