"""The whole service: the API, the pages and, without a broker, the jobs."""

import gc
import socket
import sys
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import ExitStack, asynccontextmanager, closing, contextmanager, suppress

import uvicorn
from fastapi import FastAPI
from filelock import FileLock, Timeout

import shiftwatch_frontend
from shiftwatch_backend import periodic
from shiftwatch_backend.accounts.first_start import ensure_administrator
from shiftwatch_backend.api.app import create_api
from shiftwatch_backend.config import Config
from shiftwatch_backend.errors import CannotStart
from shiftwatch_backend.jobs.sweeper import forget_predecessor
from shiftwatch_backend.opening import open_service, require_own_folder
from shiftwatch_backend.service import Service
from shiftwatch_backend.system import logs
from shiftwatch_worker import lanes


def create_app(service: Service) -> FastAPI:
    """While it is served, the periodic work runs, and in embedded mode the jobs."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with periodic.running(service), _jobs(service):
            async with app.state.watcher.running():
                yield

    app = create_api(service, lifespan)
    shiftwatch_frontend.mount(app)
    return app


def serve(
    config: Config, host: str, port: int, prepare: Callable[[FastAPI], None] | None = None
) -> None:
    """Blocks until SIGTERM or Ctrl-C. `prepare` may add to the application before it starts."""
    logs.configure(config)
    with ExitStack() as stack:
        listener = stack.enter_context(_listen(host, port))
        address = f"http://{_as_in_url(host)}:{listener.getsockname()[1]}"
        if "public_url" not in config.model_fields_set:
            config = config.model_copy(update={"public_url": address})
        service = stack.enter_context(closing(open_service(config)))
        require_own_folder(service)
        if service.database.is_sqlite:
            stack.enter_context(_alone(config))
            forget_predecessor(service)
        with service.writing() as session:
            welcome = ensure_administrator(session, config)
        app = create_app(service)
        if prepare is not None:
            prepare(app)
        print(f"Shiftwatch is at {address}, with its data in {config.data_dir}", flush=True)
        if welcome:
            print(welcome, flush=True)
        options = uvicorn.Config(
            app,
            log_config=None,
            access_log=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=max(1, round(config.stop_seconds)),
        )
        # Each query gives up the interpreter, and would wait 5 ms for it behind a busy thread.
        sys.setswitchinterval(0.001)
        # A full collection of all that was imported would pause every request.
        gc.freeze()
        with suppress(KeyboardInterrupt):
            _Server(options).run([listener])


class _Server(uvicorn.Server):
    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        assert isinstance(self.config.app, FastAPI)
        self.config.app.state.watcher.stop_waiting()
        await super().shutdown(sockets)


@contextmanager
def _jobs(service: Service) -> Iterator[None]:
    if service.config.embedded:
        with lanes.running(service):
            yield
        return
    # Importing Celery takes a noticeable time, which the embedded mode is spared.
    from shiftwatch_backend.jobs.broker import Doorbell, celery_app

    with closing(Doorbell(celery_app(service.config))) as doorbell:
        service.doorbells.append(doorbell)
        yield


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        raise CannotStart(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port or --host."
        ) from None


def _as_in_url(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


@contextmanager
def _alone(config: Config) -> Iterator[None]:
    lock = FileLock(config.data_dir / "serve.lock", timeout=0)
    try:
        lock.acquire()
    except Timeout:
        raise CannotStart(
            f"Another Shiftwatch is serving {config.data_dir}. Stop it, or set another "
            "SHIFTWATCH_DATA_DIR. Several API processes need Postgres."
        ) from None
    try:
        yield
    finally:
        lock.release()
