"""A server process that can be stopped, killed, frozen and started again."""

import contextlib
import os
import signal
import socket
import subprocess
from pathlib import Path

import psutil

from tests.support.waiting import wait_until


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def listening(port):
    with socket.socket() as connection:
        return connection.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A command and its descendants. Output is appended to `log`; `options` go to `Popen`."""

    stop_signal = signal.SIGTERM

    def __init__(self, command, log, ready=lambda: True, **options):
        self.command = [str(word) for word in command]
        self.log = Path(log)
        self.ready = ready
        self.options = options
        self.popen = None

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    @property
    def running(self):
        return self.popen is not None and self.popen.poll() is None

    def output(self):
        return self.log.read_text(errors="replace")

    def start(self, wait=True):
        with self.log.open("ab") as log:
            self.popen = subprocess.Popen(
                self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, **self.options
            )
        return self.wait_ready() if wait else self

    def wait_ready(self):
        def ready():
            assert self.running, f"{self.command} ended:\n{self.output()[-4000:]}"
            return self.ready()

        try:
            wait_until(ready, f"{self.command} to be ready")
        except BaseException:
            self.kill()
            raise
        return self

    def family(self):
        """The process, then its descendants."""
        if not self.running:
            return []
        root = psutil.Process(self.popen.pid)
        return [root, *root.children(recursive=True)]

    def stop(self, timeout=60):
        """Ask for a clean stop and return the exit status. Whatever stays behind is killed."""
        family = self.family()
        if not family:
            return None
        _send(family, signal.SIGCONT)
        os.kill(self.popen.pid, self.stop_signal)
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.popen.wait(timeout)
        _send(family, signal.SIGKILL)
        return self.popen.wait()

    def kill(self):
        """End the whole family at once, as a power cut does."""
        self.freeze()  # So that no member starts a child between the listing and its death.
        family = self.family()
        _send(family, signal.SIGKILL)
        if self.popen is not None:
            self.popen.wait()
        wait_until(lambda: all(map(_dead, family)), "killed processes to end", interval=0.02)

    def freeze(self):
        _send(self.family(), signal.SIGSTOP)

    def thaw(self):
        _send(self.family(), signal.SIGCONT)


def _send(processes, number):
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.send_signal(number)


def _dead(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
