"""`sabar up`, started as a user starts it."""

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from tests.support.deployment import SABAR, is_ready


class SabarUp(Process):
    """A `sabar up` process with its data in `path`, running inside a `with` block."""

    def __init__(self, path, *options, sabar=SABAR, command="up", env=None):
        self.data = path / "data"
        port = stable_port(DataFolder(path), "up")
        self.url = f"http://127.0.0.1:{port}"
        super().__init__(
            "sabar up",
            [sabar, command, "--data", self.data, "--port", str(port), *options],
            env=env,
            log=path / "up.log",
            ready=lambda: (self.data / "url").exists() and is_ready(self.url),
            grace=90,
        )

    @property
    def admin_key(self):
        return (self.data / "admin.key").read_text().strip()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
