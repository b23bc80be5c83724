"""Log in to a server that shows its pinned key. Nothing of this machine's own SSH is used."""

import asyncio
from typing import Any

import asyncssh
from asyncssh.public_key import get_default_public_key_algs
from cachetools import LRUCache

from sabar.integrations.ssh import Ssh
from sabar.sdk import CHECK_SECONDS, Network, SabarError

# A fingerprint does not say its key's type. Servers penalise clients that often guess it wrong.
_pinned_algorithms: LRUCache[str, tuple[bytes, ...]] = LRUCache(1024)


class _Pin(asyncssh.SSHClient):
    def __init__(self, fingerprint: str | None) -> None:
        self._fingerprint = fingerprint
        self.refused: list[asyncssh.SSHKey] = []

    def validate_host_public_key(
        self, host: str, addr: str, port: int, key: asyncssh.SSHKey
    ) -> bool:
        if key.get_fingerprint() != self._fingerprint:
            self.refused.append(key)
            return False
        _pinned_algorithms[key.get_fingerprint()] = tuple(key.sig_algorithms)
        return True


async def log_in(server: Ssh, network: Network) -> asyncssh.SSHClientConnection:
    """No failure here is `Interrupted`: no command has been sent."""
    try:
        async with asyncio.timeout(CHECK_SECONDS):
            return await _to_pinned_key(server, network)
    except asyncssh.PermissionDenied:
        message = f"{server.base_url} refused the user '{server.username}' with this secret"
        raise SabarError("ssh_auth", f"{message}, which is a password or a private key") from None
    except ValueError:
        message = f"SSH cannot carry the address or the username of '{network.connection}'"
        raise SabarError("ssh_auth", message) from None
    except (asyncssh.Error, OSError) as error:
        reason = network.scrub(str(error))[:300] or f"no answer in {CHECK_SECONDS} s"
        message = f"No SSH session with {server.base_url}: {reason}"
        raise SabarError("unreachable", message, retryable=True) from None


async def _to_pinned_key(server: Ssh, network: Network) -> asyncssh.SSHClientConnection:
    """A server may have a key of each type, and shows one at a time."""
    pin = _Pin(server.host_key)
    options = await asyncio.to_thread(_options, server, network.connection)
    known = _pinned_algorithms.get(server.host_key or "", ())
    usual = sorted(get_default_public_key_algs(), key=lambda each: each != b"ssh-ed25519")
    algorithms = sorted(usual, key=lambda each: each not in known)
    while algorithms:
        shown = len(pin.refused)
        try:
            return await asyncssh.connect(
                sock=await network.socket(server.base_url, 22, encrypted=True),
                config=None,
                client_factory=lambda: pin,
                server_host_key_algs=[each.decode() for each in algorithms],
                **options,
            )
        except asyncssh.PermissionDenied:
            raise
        except (asyncssh.Error, OSError):
            if not pin.refused:
                raise
            if len(pin.refused) == shown or not server.host_key:
                break
            algorithms = [each for each in algorithms if each not in pin.refused[-1].sig_algorithms]
    raise _untrusted(server, network.connection, pin.refused[0])


def _options(server: Ssh, name: str) -> dict[str, Any]:
    secret, key = server.secret.get_secret_value() if server.secret else None, None
    if secret and ("\n" in secret or "PRIVATE KEY" in secret):
        key = _private_key(secret, name)
    return {
        "username": server.username,
        "password": None if key else secret,
        # None, as an empty list would mean this machine's keys.
        "client_keys": [key] if key else None,
        # Empty lists, so that each key is put to `_Pin`. None would turn the check off.
        "known_hosts": ([], [], []),
        "x509_trusted_certs": None,
        "x509_trusted_cert_paths": [],
        "agent_path": None,
        "gss_host": None,
        "keepalive_interval": 15,
    }


def _private_key(text: str, name: str) -> asyncssh.SSHKey:
    try:
        return asyncssh.import_private_key(text.encode())
    except ValueError:
        raise SabarError(
            "ssh_auth",
            f"The private key of '{name}' cannot be read. Give it whole, with its line "
            "breaks, in OpenSSH's or PEM format and without a passphrase (`ssh-keygen -p`)",
        ) from None


def _untrusted(server: Ssh, name: str, key: asyncssh.SSHKey) -> SabarError:
    shows = f"{server.base_url} shows the {key.get_algorithm()} key {key.get_fingerprint()}"
    pin = f"sabar connections change {name} --host-key {key.get_fingerprint()}"
    if server.host_key is None:
        message = (
            f"No host key is pinned. {shows}. If that is the server's own, give it as the "
            f"connection's host key (`{pin}`)"
        )
        return SabarError("host_key_unpinned", message)
    return SabarError(
        "host_key_changed",
        f"{shows}, and not the pinned {server.host_key}. Nothing was sent to it. If its "
        f"administrator confirms the new key, give it as the connection's host key (`{pin}`)",
    )
