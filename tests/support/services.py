"""A real PostgreSQL and a real Temporal server on loopback, from the programs in STUDIO_TEST_SERVICES."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

VARIABLE = "STUDIO_TEST_SERVICES"
# PostgreSQL refuses to run as root.
AS_USER = {"user": "nobody", "group": "nogroup"} if hasattr(os, "geteuid") and os.geteuid() == 0 else {}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Service:
    def __init__(self):
        self.programs, self.port, self.folder = Path(os.environ[VARIABLE]), free_port(), tempfile.mkdtemp()

    def launch(self, command, probe, **options):
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "cwd": self.folder}
        self.process = subprocess.Popen(command, **quiet, **options)
        while subprocess.run(probe, **quiet).returncode:
            assert self.process.poll() is None, f"{command[0]} did not start"
            time.sleep(0.1)

    def restart(self):
        self.crash()
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.crash()
        shutil.rmtree(self.folder)


class Postgres(Service):
    def __init__(self):
        super().__init__()
        if AS_USER:
            shutil.chown(self.folder, "nobody")
        command = [self.programs / "initdb", "-D", "data", "-U", "studio", "-A", "trust", "-E", "UTF8", "--no-sync"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True, **AS_USER)

    def start(self):
        where = ["-h", "127.0.0.1", "-p", str(self.port)]
        command = [self.programs / "postgres", "-D", "data", "-k", self.folder, *where]
        self.launch(command, [self.programs / "pg_isready", *where], **AS_USER)

    def crash(self):
        self.process.send_signal(signal.SIGQUIT)  # Its immediate shutdown, which needs recovery afterwards.
        self.process.wait()

    def sql(self, statement, url=None):
        import psycopg

        with psycopg.connect(url or f"postgresql://studio@127.0.0.1:{self.port}/postgres", autocommit=True) as link:
            cursor = link.execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.sql(f"CREATE DATABASE {(name := f'd{uuid.uuid4().hex}')}")
        return f"postgresql://studio@127.0.0.1:{self.port}/{name}"


class Temporal(Service):
    """Without `remembers`, a restart loses every workflow."""

    def __init__(self, remembers=False):
        super().__init__()
        self.address, self.remembers = f"127.0.0.1:{self.port}", remembers

    def start(self):
        program, file = self.programs / "temporal", ["--db-filename", "temporal.db"] if self.remembers else []
        command = [program, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port), *file]
        self.launch(command, [program, "operator", "namespace", "describe", "-n", "default", "--address", self.address])

    def crash(self):
        self.process.kill()
        self.process.wait()
