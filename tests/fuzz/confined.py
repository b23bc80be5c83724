"""A worker whose outgoing calls reach only loopback's port FUZZ_PORT, whatever it is told."""

import errno
import os
import runpy
import socket

from aiohttp import AsyncResolver, ThreadedResolver

from sabar.runtime.security import egress

_ALLOWED = ("127.0.0.1", int(os.environ["FUZZ_PORT"]))


def _only_the_model(info, **_):
    if info[4][:2] != _ALLOWED:
        raise OSError(errno.ENETUNREACH, "Confined")
    return socket.socket(*info[:3])


async def _no_names(*_, **__):
    raise OSError(errno.ENETUNREACH, "Confined")


if __name__ == "__main__":
    egress._checked_socket = _only_the_model
    AsyncResolver.resolve = ThreadedResolver.resolve = _no_names
    runpy.run_module("sabar.cli.hosting.worker", run_name="__main__")
