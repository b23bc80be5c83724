"""OpenSSH on loopback, as an unprivileged user who exists only in its own namespace."""

import subprocess

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program

USER, PASSWORD = "deploy", "tama-dundun-7"
_HASH = "$5$sabar$5vKGRg5XH//403h.7W9hE2xkfGK1Bu80SFhiDoDyPE."


class SshServer(Process):
    def __init__(self, path):
        self.path, self.home = path, path / "home"
        self.home.mkdir()
        self._sshd = ensure_program("sshd")
        self.port = stable_port(DataFolder(path), "ssh")
        self.url = f"ssh://127.0.0.1:{self.port}"
        self.private_key = self.keygen("user").read_text()
        for kind in ("ed25519", "ecdsa"):
            self.keygen(kind, "-t", kind)
        (path / "passwd").write_text(f"{USER}:{_HASH}:4242:4242::{self.home}:/bin/sh\n")
        settings = {
            "ListenAddress": f"127.0.0.1:{self.port}",
            "AuthorizedKeysFile": path / "user.pub",
            "PidFile": "none",
            "StrictModes": "no",
            # Every test comes from one address, and many are refused on purpose.
            "PerSourcePenalties": "no",
        }
        apart = ["--dev-bind", "/", "/", "--unshare-user", "--unshare-pid", "--die-with-parent"]
        apart += ["--uid", "4242", "--gid", "4242", "--ro-bind", path / "passwd", "/etc/passwd"]
        sshd = [
            self._sshd,
            "-D",
            "-e",
            "-f",
            "/dev/null",
            "-h",
            path / "ed25519",
            "-h",
            path / "ecdsa",
        ]
        sshd += [f"-o{name}={value}" for name, value in settings.items()]
        super().__init__(
            "sshd",
            [ensure_program("bwrap"), *apart, *sshd],
            log=path / "sshd.log",
            ready=lambda: "Server listening" in self.log.read_text(),
        )

    def __enter__(self):
        self.log.unlink(missing_ok=True)
        self.start()
        return self

    def __exit__(self, *_):
        self.kill()

    def keygen(self, name, *options):
        (self.path / name).unlink(missing_ok=True)
        self._keygen("-q", "-N", "", "-f", self.path / name, *options)
        return self.path / name

    def fingerprint(self, kind="ed25519"):
        return self._keygen("-l", "-f", self.path / f"{kind}.pub").split()[1]

    def _keygen(self, *options):
        return subprocess.check_output([self._sshd.with_name("ssh-keygen"), *options], text=True)
