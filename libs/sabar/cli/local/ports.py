"""Loopback ports that stay the same from one start to the next."""

import random
import socket
from contextlib import suppress

from sabar.cli.local.data_folder import DataFolder
from sabar.contracts.failures import SabarError

LOOPBACK = "127.0.0.1"

# Below the range that the kernel hands out, so that no outgoing connection takes the port while
# its server restarts.
_PORTS = range(20000, 27000)


def stable_port(folder: DataFolder, name: str) -> int:
    """The port that `name` last had in this folder if it is free, or else a new one."""
    file = f"{name}.port"
    with suppress(FileNotFoundError, ValueError):
        if _is_free(port := int((folder.path / file).read_text())):
            return port
    # The folder's other servers may not be listening yet.
    promised = {other.read_text() for other in folder.path.glob("*.port")}
    for port in random.SystemRandom().sample(_PORTS, 100):
        if f"{port}\n" not in promised and _is_free(port):
            folder.write(file, f"{port}\n")
            return port
    raise SabarError(
        "no_free_port",
        f"Found no port for {name} from {_PORTS[0]} to {_PORTS[-1]}. "
        f"Check that this user may listen on {LOOPBACK}.",
    )


def _is_free(port: int) -> bool:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except (OSError, OverflowError):
        return False
    return True
