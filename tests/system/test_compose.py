"""The compose file, as far as it can be tried without a container engine."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

import httpx2
import pytest

from tests.support.events import expo_csv
from tests.support.processes import Process, free_port
from tests.support.programs import program
from tests.support.servers import Postgres
from tests.support.service import ok
from tests.support.waiting import wait_until

ROOT = Path(__file__).parents[2]
SECRETS = {"POSTGRES_PASSWORD": "a/b@c:d%", "SHIFTWATCH_ADMIN_TOKEN": "the-token-in-dot-env"}


def compose_config(folder, variables):
    shutil.copy(ROOT / "docker-compose.yml", folder)
    (folder / ".env").write_text("".join(f"{key}={value}\n" for key, value in variables.items()))
    command = [program("docker-compose"), "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True)


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    variables = SECRETS | {"SHIFTWATCH_KEEP_EVENTS_BYTES": "500GB"}
    checked = compose_config(tmp_path_factory.mktemp("compose"), variables)
    assert checked.returncode == 0, checked.stderr
    return json.loads(checked.stdout)["services"]


@pytest.mark.parametrize("secret", SECRETS)
def test_there_is_no_default_secret(secret, tmp_path):
    checked = compose_config(tmp_path, SECRETS | {secret: ""})
    assert checked.returncode != 0
    assert secret in checked.stderr


def test_only_the_api_is_published_and_only_on_loopback(services):
    ports = {name: service["ports"] for name, service in services.items() if "ports" in service}
    assert {name: [port["host_ip"] for port in ports[name]] for name in ports} == {
        "api": ["127.0.0.1"]
    }


def test_lasting_services_restart_and_are_checked_and_none_is_root(services):
    image_user = re.findall(r"^USER (\S+)", (ROOT / "Dockerfile").read_text(), re.MULTILINE)[-1]
    for name, service in services.items():
        assert (image_user if "build" in service else service["user"]) not in ("root", "0")
        if name != "migrate":
            assert service["restart"] == "unless-stopped"
            assert service["healthcheck"]["test"]


def test_each_gpu_worker_has_one_card_of_its_own(services):
    on_gpus = [service for service in services.values() if service.get("profiles")]
    devices = [service["deploy"]["resources"]["reservations"]["devices"] for service in on_gpus]
    assert [device["device_ids"] for [device] in devices] == [["0"], ["1"]]
    for service in on_gpus:
        for key in ("command", "environment", "volumes"):
            assert service[key] == services["worker"][key]


def test_image_gets_every_file_that_the_wheel_needs():
    lines = re.findall(r"^COPY (.+) \S+$", (ROOT / "Dockerfile").read_text(), re.MULTILINE)
    copied = {name for line in lines for name in line.split()}
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    needed = {project["project"]["readme"], *project["project"].get("license-files", ())}
    assert copied >= needed | {"pyproject.toml"} | {Path(package).parts[0] for package in packages}
    assert copied <= set(re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE))


class Stack(contextlib.ExitStack):
    """Runs the services as plain processes. Only hosts, ports and the volume are replaced."""

    def __init__(self, services, folder):
        super().__init__()
        self.services, self.folder = services, folder
        self.ports = {"5432": free_port(), "6379": free_port(), "8000": free_port()}

    def here(self, text):
        text = re.sub(r"(postgres|redis)(?=:\d)|0\.0\.0\.0", "127.0.0.1", text)
        text = re.sub(r"\b(5432|6379|8000)\b", lambda port: str(self.ports[port[0]]), text)
        return re.sub(r"^/data$", str(self.folder / "data"), text)

    def options(self, name):
        variables = self.services[name].get("environment", {})
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        own = {"PATH": path, "OMP_NUM_THREADS": "1"}
        env = own | {key: self.here(value) for key, value in variables.items()}
        return {"env": env, "cwd": self.folder}

    def command(self, words):
        found = shutil.which(words[0], path=Path(sys.executable).parent) or program(words[0])
        return [found, *map(self.here, words[1:])]

    def healthy(self, name):
        _, *check = self.services[name]["healthcheck"]["test"]
        ran = subprocess.run(self.command(check), capture_output=True, **self.options(name))
        return ran.returncode == 0

    def up(self, name, *more):
        command = self.command([*self.services[name]["command"], *more])
        log = self.folder / f"{name}.log"
        self.enter_context(Process(command, log, lambda: self.healthy(name), **self.options(name)))

    def up_postgres(self):
        """Does what the image's entry point does with the service's environment."""
        variables = self.services["postgres"]["environment"]
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        server = self.enter_context(Postgres(folder, durable=False))
        self.ports["5432"] = server.port
        server.add_owner(variables["POSTGRES_USER"], variables["POSTGRES_PASSWORD"])
        wait_until(lambda: self.healthy("postgres"), "the health check of Postgres")


def test_own_commands_and_environment_make_a_cluster_that_judges(services, tmp_path):
    with Stack(services, tmp_path) as stack:
        stack.up_postgres()
        stack.up("redis", "--bind", "127.0.0.1")
        migrate = stack.command(services["migrate"]["command"])
        subprocess.run(migrate, check=True, **stack.options("migrate"))
        assert not stack.healthy("api")
        stack.up("api")
        stack.up("worker")

        headers = {"Authorization": f"Bearer {SECRETS['SHIFTWATCH_ADMIN_TOKEN']}"}
        url = f"http://127.0.0.1:{stack.ports['8000']}/api/"
        with httpx2.Client(base_url=url, headers=headers, timeout=150, trust_env=False) as api:
            ok(api.post("references?name=expo", content=expo_csv(5000, 0)))
            settings = {"centres": 20, "toys": 200}
            ok(api.post("monitors", json={"name": "x", "reference": "expo", "settings": settings}))
            batch = ok(api.post("monitors/x/batches?wait=120", content=expo_csv(1000, 1, scale=2)))
            status = ok(api.get("system"))

    assert batch["result"]["z"] > 5
    assert (status["database"], status["broker_reachable"]) == ("postgresql", True)
    assert status["disk"]["keep_events_bytes"] == 500e9
    assert SECRETS["SHIFTWATCH_ADMIN_TOKEN"] not in (tmp_path / "api.log").read_text()
