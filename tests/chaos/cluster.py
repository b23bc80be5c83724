"""Three NATS nodes, a MongoDB replica set of three, and each service as two processes.

The services have the NATS users of a deployment, so recovery is known to need no other right.
"""

import json
from collections import ChainMap
from contextlib import suppress

import httpx
from pymongo import MongoClient
from pymongo.errors import PyMongoError

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from sabar.runtime.security.secrets import new_api_key, new_key
from tests.chaos.machines import Loopback
from tests.deploy.containers import DEPLOY, new_secrets
from tests.support.deployment import SERVICES, is_ready, start
from tests.support.forked import Forked

LEASE_SECONDS = 4
_NODES = range(3)


class Cluster:
    def __init__(self, path, machines=None, lease=LEASE_SECONDS):
        self.folder = DataFolder(path)
        self.machines, self.lease = machines or Loopback(), lease
        self.admin_key = new_api_key()
        self.markers = self.folder.subfolder("markers")
        self.passwords = new_secrets(self.folder.path / "secrets")
        self.folder.write("users.conf", (DEPLOY / "nats-users.conf").read_text())
        routes = [self._address(f"nats-{node}", "route") for node in _NODES]
        self.nats = [self._nats_node(node, routes) for node in _NODES]
        self.mongo = [self._mongo_node(node) for node in _NODES]
        self.nats_url = ",".join(f"nats://{node.address}" for node in self.nats)
        hosts = ",".join(node.address for node in self.mongo)
        self.mongo_url = f"mongodb://{hosts}/?replicaSet=sabar"
        self.environment = {
            "SABAR_NATS_URL": self.nats_url,
            "SABAR_NATS_REPLICAS": "3",
            "SABAR_MONGO_URL": self.mongo_url,
            "SABAR_ENCRYPTION_KEYS": new_key(),
            "SABAR_ADMIN_KEY": self.admin_key,
            "SABAR_LEASE_SECONDS": str(lease),
            "SABAR_PUBLIC_URL": f"http://{self._address('api-1')}",
            "SABAR_POOL": "network",
            "CHAOS_FOLDER": str(self.markers),
        }
        self.services = [self._service(name, copy) for name in SERVICES for copy in (1, 2)]

    def __enter__(self):
        try:
            start(*self.nats, *self.mongo)
            members = [{"_id": node, "host": self.mongo[node].address} for node in _NODES]
            settings = {"electionTimeoutMillis": 3000, "heartbeatIntervalMillis": 500}
            with MongoClient(self.mongo[0].address, directConnection=True) as client:
                config = {"_id": "sabar", "members": members, "settings": settings}
                client.admin.command("replSetInitiate", config)
            start(*self.services)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for process in (*self.services, *self.nats, *self.mongo):
            process.kill()
        self.machines.close()

    def replicas(self, service):
        return [process for process in self.services if process.service == service]

    def password(self, user):
        return self.passwords[f"NATS_PASSWORD_{user.upper().replace('-', '_')}"]

    def _address(self, name, purpose="clients"):
        return f"{self.machines.host(name)}:{stable_port(self.folder, f'{name}-{purpose}')}"

    def _process(self, name, command, ready, kind=Process, env=None, **about):
        log, network = self.folder.log_file(name), self.machines.network(name)
        if network and kind is Process:
            command = ["nsenter", f"--net={network}", *command]
        process = kind(name, command, env=env, log=log, ready=ready, grace=60)
        vars(process).update(about)
        return process

    def _nats_node(self, node, routes):
        name = f"nats-{node}"
        address, monitor = self._address(name), self._address(name, "monitor")
        home = self.machines.disk(self.folder.subfolder(name))
        config = {
            "server_name": name,
            "listen": address,
            "http": monitor,
            "jetstream": {"store_dir": str(home)},
            "cluster": {
                "name": "sabar",
                "listen": routes[node],
                "routes": [f"nats://{route}" for route in routes if route != routes[node]],
            },
        }
        settings = "".join(f"{key}: {json.dumps(value)}\n" for key, value in config.items())
        file = self.folder.write(f"{name}.conf", settings + 'include "./users.conf"\n')

        def answers():
            with suppress(httpx.TransportError):
                return httpx.get(f"http://{monitor}/varz", trust_env=False, verify=False).is_success
            return False

        command = [ensure_program("nats-server"), "--config", file]
        about = {"address": address, "disk": home, "store": home / "jetstream"}
        return self._process(name, command, answers, env=self.passwords, **about)

    def _mongo_node(self, node):
        name = f"mongo-{node}"
        address, home = self._address(name), self.machines.disk(self.folder.subfolder(name))
        host, _, port = address.partition(":")
        command = [
            ensure_program("mongod"),
            *("--dbpath", home, "--replSet", "sabar", "--oplogSize", "200"),
            *("--bind_ip", host, "--port", port, "--nounixsocket"),
            *("--wiredTigerCacheSizeGB", "0.25", "--quiet"),
            *("--setParameter", "diagnosticDataCollectionEnabled=false"),
        ]

        def answers():
            options = {"directConnection": True, "serverSelectionTimeoutMS": 500}
            with suppress(PyMongoError), MongoClient(address, **options) as client:
                return client.admin.command("ping")
            return False

        return self._process(name, command, answers, address=address, disk=home)

    def _service(self, service, copy):
        name = f"{service}-{copy}"
        address = self._address(name)
        url, (host, port) = f"http://{address}", address.split(":")
        command = ["tests.chaos.sabotage", "serve", service, "--host", host, "--port", port]
        user = service.replace("executor", "network")
        own = {"SABAR_NATS_USER": user, "SABAR_NATS_PASSWORD": self.password(user)}
        own["CHAOS_NETWORK"] = self.machines.network(name)
        ready, environment = lambda: is_ready(url), ChainMap(own, self.environment)
        return self._process(name, command, ready, Forked, environment, service=service, url=url)
