"""Containers as processes on loopback, for want of a container engine.

Each keeps its command, its environment and its mounted files. Only addresses and paths change.
"""

import re
import subprocess
from contextlib import ExitStack, suppress

import httpx

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import LOOPBACK, stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from tests.support.flows import ROOT
from tests.support.forked import Forked

DEPLOY = ROOT / "deploy"


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, check=False, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def new_secrets(file):
    output_of(DEPLOY / "new-secrets.sh", file)
    return dict(line.split("=", 1) for line in file.read_text().splitlines())


def answers(url, **options):
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, **{"verify": False} | options).is_success
    return False


class Machine(ExitStack):
    def __init__(self, path):
        super().__init__()
        self.folder = DataFolder(path)
        self.places = {}
        """What stands here for each address and path of the containers."""
        self.processes = {}
        self._ports = {}

    def address(self, name):
        if name not in self._ports:
            self._ports[name] = stable_port(self.folder, name.replace(":", "-"))
        return f"{LOOPBACK}:{self._ports[name]}"

    def here(self, text, own=None):
        places = self.places | (own or {})
        pattern = "|".join(map(re.escape, sorted(places, key=len, reverse=True)))
        return re.sub(pattern, lambda found: str(places[found[0]]), text)

    def program(self, name, command, ready, env=None, kind=Process):
        log = self.folder.log_file(name)
        process = self.processes[name] = kind(name, command, env=env, log=log, ready=ready)
        self.callback(process.kill)
        return process

    def sabar(self, name, arguments, environment, probe):
        """`probe` is the path at which the container is asked whether it is ready."""
        address = self.address(f"{name}:8080")
        image = {"SABAR_HTTP_PORT": address.rpartition(":")[2]}
        image["SABAR_BWRAP"] = str(ensure_program("bwrap"))
        own = {"127.0.0.1:8080": address}
        env = image | {key: self.here(value, own) for key, value in environment.items()}
        process = self.program(
            name,
            ["sabar.cli", *arguments],
            lambda: answers(f"http://{address}{probe}"),
            env,
            Forked,
        )
        process.url = f"http://{address}"
        return process

    def logs(self):
        return "".join(each.log.read_text() for each in self.processes.values())
