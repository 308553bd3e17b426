"""Runs the real `studio` command in a folder."""

import json
import os
import subprocess
import sys

FILE = "g.graph.json"


class Command:
    def __init__(self, folder, **environment):
        self.folder = folder
        self.environment = environment

    def write(self, name, content):
        (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")

    def read(self, name):
        return (self.folder / name).read_text(encoding="utf-8")

    def start(self, *words, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        environment = {**os.environ, **self.environment}
        return subprocess.Popen(
            [sys.executable, "-m", "studio", *words], cwd=self.folder, env=environment, encoding="utf-8", **streams
        )

    def __call__(self, *words, status=0, **options):
        process = self.start(*words, **options)
        self.stdout, self.stderr = process.communicate(timeout=120)
        assert process.returncode == status, self.stdout + self.stderr
        assert "Traceback" not in self.stderr
        return self

    @property
    def json(self):
        return json.loads(self.stdout)
