"""Runs one lane's jobs: claim here, compute in the child, commit here.

`shiftwatch serve` and `shiftwatch worker` run jobs through this same loop.
"""

import os
import socket
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import structlog
from sqlalchemy.exc import OperationalError

from shiftwatch_backend.calibration.nulls import stage_toys
from shiftwatch_backend.jobs import claims
from shiftwatch_backend.jobs.claims import Claim
from shiftwatch_backend.jobs.kinds import kind_named
from shiftwatch_backend.jobs.tables import Lane
from shiftwatch_backend.periodic import logged
from shiftwatch_backend.service import Service
from shiftwatch_worker.child import Child, described

_POLL_SECONDS = 0.5
_RETRY_SECONDS = 1.0

log = structlog.get_logger()


class _Abandoned(Exception):
    """The worker is stopping and cannot wait any longer."""


class Runner(threading.Thread):
    def __init__(self, service: Service, lane: Lane) -> None:
        super().__init__(name=f"{lane} lane", daemon=True)
        self.lane = lane
        self.id = f"{socket.gethostname()}/{os.getpid()}/{lane}"
        self.device: str | None = None
        self.doorbell = threading.Event()
        self.stopping = threading.Event()
        """Claim no more."""
        self.abandoning = threading.Event()
        """Hand back the job in hand."""
        self._service = service
        self._child: Child | None = None

    def run(self) -> None:
        while not self.stopping.is_set():
            self.doorbell.clear()
            claim = None
            with logged(self.name), suppress(_Abandoned):
                # The lanes that a verdict waits for keep a process ready.
                if self.lane != "analysis":
                    self._ready_child()
                if claim := claims.claim(self._service, self.lane):
                    self._work(claim)
            if claim is None:
                self.doorbell.wait(_POLL_SECONDS)
        self._end_child()

    def _work(self, claim: Claim) -> None:
        try:
            what, content = self._compute(claim)
        except _Abandoned:
            what, content = "interrupted", None
        if what in ("interrupted", "cancelled"):
            self._end_child()
        if what == "done":
            try:
                return self._persist(lambda: claims.complete(self._service, claim, content))
            except _Abandoned:
                raise
            except Exception as error:
                what, content = described(error)
        if what == "error":
            log.error("job raised", kind=claim.kind, traceback=content[1])
            content = f"The job failed with {content[0].rstrip('.')}."
        if what in ("error", "refused", "crashed"):
            final = what == "refused"
            return self._persist(lambda: claims.fail(self._service, claim, content, final=final))
        self._persist(lambda: claims.hand_back(self._service, claim))
        if what == "disk full":
            log.error("the disk is full, so jobs wait", lane=self.lane)
            self.stopping.wait(_RETRY_SECONDS)
        return None

    def _compute(self, claim: Claim) -> tuple[str, Any]:
        if isinstance(claim.task, Exception):
            return described(claim.task)
        child, config = self._ready_child(), self._service.config
        beat = min(1.0, config.lease_seconds / 4)
        started = renewed = time.monotonic()
        progress = 0.0
        try:
            child.pipe.send((kind_named(claim.kind).compute, claim.task))
            while not self.abandoning.is_set():
                if child.pipe.poll(beat / 4):
                    what, content = child.pipe.recv()
                    if what == "progress":
                        progress = content
                    elif what == "device":
                        self.device = content
                    elif what == "toys":
                        child.pipe.send(self._toys(*content))
                    else:
                        return what, content
                if time.monotonic() - started > config.job_seconds:
                    self._end_child()
                    return "refused", (
                        f"The job ran past the limit of {config.job_seconds:g} s "
                        "(SHIFTWATCH_JOB_SECONDS)."
                    )
                if time.monotonic() - renewed > beat:
                    renewed = time.monotonic()
                    with logged("lease"):
                        if not claims.renew(self._service, claim, progress):
                            return "cancelled", None
        except EOFError, OSError:
            return "crashed", f"The job crashed its process ({self._end_child()})."
        except Exception as error:
            # The child may be waiting for an answer that will not come.
            self._end_child()
            if isinstance(error, _Abandoned):
                raise
            return described(error)
        raise _Abandoned

    def _toys(self, *which: Any) -> list[bytes]:
        def read() -> list[bytes]:
            with self._service.reading() as session:
                return stage_toys(session, *which)

        return self._persist(read)

    def _persist[T](self, action: Callable[[], T]) -> T:
        """Ride out a database that is away or full, rather than lose a finished computation."""
        while True:
            try:
                return action()
            except OperationalError as error:
                log.warning("database unavailable", lane=self.lane, error=str(error.orig))
                if self.abandoning.wait(_RETRY_SECONDS):
                    raise _Abandoned from None

    def _ready_child(self) -> Child:
        if self._child is not None and not self._child.process.is_alive():
            log.warning("lane process ended while idle", lane=self.lane, how=self._end_child())
        if self._child is None:
            self._child = Child(self._service.config, self.lane)
        if self.device is None and self._child.pipe.poll():
            with suppress(EOFError):
                _, self.device = self._child.pipe.recv()
        return self._child

    def _end_child(self) -> str:
        child, self._child = self._child, None
        return child.end() if child else ""
