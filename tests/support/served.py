"""A running `studio serve`."""

import re
import threading
import time

import httpx2

from tests.support.command import FILE

TOKENS = {"STUDIO_TOKEN": "owner-0123456789", "STUDIO_GUEST_TOKEN": "guest-9876543210"}
OWNER, GUEST = ({"Authorization": f"Bearer {token}"} for token in TOKENS.values())


class Served:
    """The real command, on a free port of loopback."""

    def __init__(self, command, words, file=FILE):
        self.command, self.words, self.file, self.log = command, words, file, []
        self.start()

    def start(self, port="0"):
        self.process = self.command.start("serve", self.file, *self.words, "--port", port)
        for line in self.process.stderr:
            self.log.append(line)
            if found := re.search(r"serving .* at (\S+)", line):
                break
        assert found, self.log
        threading.Thread(target=self.log.extend, args=(self.process.stderr,), daemon=True).start()
        self.url = found[1]
        self.http = httpx2.Client(base_url=self.url, timeout=60, trust_env=False)

    def run(self, headers=None, **body):
        return self.http.post("/graphs/g/runs", json=body, headers=headers)

    def show(self, run):
        return self.http.get(f"/runs/{run['id']}").json()

    def until(self, holds):
        deadline = time.monotonic() + 60
        while not (found := holds()):
            assert time.monotonic() < deadline, self.log
            time.sleep(0.03)
        return found

    def ended(self, run):
        self.until(lambda: self.show(run)["status"] not in ("running", "waiting"))
        return self.show(run)

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()
