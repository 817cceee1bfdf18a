"""A real Postgres and a real Redis, each on a free loopback port."""

import contextlib
import itertools
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import psycopg
import redis

from tests.support.processes import Process, free_port
from tests.support.programs import program


class Postgres(Process):
    stop_signal = signal.SIGINT  # SIGTERM would wait for every client to leave.

    def __init__(self, folder, durable):
        self.port = free_port()
        self._numbers = itertools.count()
        programs = Path(program("initdb")).resolve().parent
        options = {"cwd": folder}
        if os.geteuid() == 0:  # Postgres refuses to run as root.
            options["user"] = "nobody"
            shutil.chown(folder, "nobody")
        subprocess.run(
            [
                programs / "initdb",
                *["-D", "data", "-U", "postgres", "-A", "trust", "-E", "UTF8"],
                *["--no-locale", "--no-sync"],
            ],
            check=True,
            capture_output=True,
            **options,
        )
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", self.port]
        command += ["-k", "", "-c", f"fsync={'on' if durable else 'off'}"]
        super().__init__(command, folder / "postgres.log", self._answers, **options)

    def connect(self, database="postgres"):
        return psycopg.connect(self._url(database), autocommit=True)

    def new_database(self):
        """Create an empty database and return its URL."""
        name = f"shiftwatch_{next(self._numbers)}"
        with self.connect() as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self._url(name)

    def add_owner(self, user, password):
        """A user who must give a password, and a database of the same name."""
        rules = self.options["cwd"] / "data" / "pg_hba.conf"
        rules.write_text(f"host all {user} all scram-sha-256\n{rules.read_text()}")
        with self.connect() as connection:
            connection.execute(f"CREATE USER {user} PASSWORD '{password}'")
            connection.execute(f"CREATE DATABASE {user} OWNER {user}")
            connection.execute("SELECT pg_reload_conf()")

    def _url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def _answers(self):
        try:
            self.connect().close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(Process):
    """Saves nothing, so it is empty after every start."""

    def __init__(self, folder):
        self.port = free_port()
        self._numbers = itertools.count()
        command = [program("redis-server", "valkey-server"), "--bind", "127.0.0.1"]
        command += ["--port", self.port, "--save", "", "--databases", 256]
        super().__init__(command, folder / "redis.log", self._answers, cwd=folder)

    def new_database(self):
        """The URL of a database that nobody has used."""
        return f"redis://127.0.0.1:{self.port}/{next(self._numbers)}"

    def _answers(self):
        with redis.Redis("127.0.0.1", self.port, retry=None) as client:
            try:
                return client.ping()
            except redis.ConnectionError:
                return False


@contextlib.contextmanager
def running_postgres(durable=False):
    """With `durable`, commits wait for the disk, as they do in production."""
    with tempfile.TemporaryDirectory() as folder, Postgres(Path(folder), durable) as server:
        yield server


@contextlib.contextmanager
def running_redis():
    with tempfile.TemporaryDirectory() as folder, Redis(Path(folder)) as server:
        yield server
