"""Run one command over SSH, in a session of its own."""

import asyncio
import re
from contextlib import suppress

import asyncssh

from sabar.contracts.failures import Interrupted, SabarError
from sabar.contracts.servers import CommandResult
from sabar.integrations.ssh import Ssh
from sabar.runtime.formats.text import decode_text
from sabar.runtime.security.secrets import Credentials
from sabar.sdk import Network

# Read past the cut, so that a secret which straddles it is still recognised.
_MARGIN = 64 * 1024
_LAST_CHARACTER = re.compile(rb"[\xc0-\xff][\x80-\xbf]{0,3}\Z")


async def run(
    network: Network, credentials: Credentials, command: str, stdin: str, most_bytes: int
) -> CommandResult:
    server = credentials.kind
    assert isinstance(server, Ssh)
    connection = await server.log_in(network)
    address = credentials.connection.base_url
    try:
        process: asyncssh.SSHClientProcess[bytes]
        process = await connection.create_process(command, encoding=None)
        outputs = await _finish(process, stdin.encode(), most_bytes + _MARGIN)
    except (asyncssh.Error, OSError) as error:
        if isinstance(error, asyncssh.ChannelOpenError) and not connection.is_closed():
            message = f"{address} refused to run a command: {credentials.scrub(error.reason)}"
            raise SabarError("ssh_refused", message) from None
        raise _cut_off(f"The connection to {address} broke") from None
    finally:
        connection.close()
    if process.exit_signal:
        raise _cut_off(f"The signal {credentials.scrub(process.exit_signal[0])[:20]} came")
    if process.exit_status is None:
        raise _cut_off(f"The connection to {address} closed")
    stdout, stderr = (_text(each, credentials, most_bytes) for each in outputs)
    truncated = max(map(len, outputs)) > most_bytes
    return CommandResult(process.exit_status, stdout, stderr, truncated)


async def _finish(
    process: asyncssh.SSHClientProcess[bytes], stdin: bytes, kept: int
) -> tuple[bytes, bytes]:
    try:
        with suppress(BrokenPipeError):  # A command may end without reading.
            process.stdin.write(stdin)
            process.stdin.write_eof()
        outputs = await asyncio.gather(_head(process.stdout, kept), _head(process.stderr, kept))
        await process.wait_closed()
    except asyncio.CancelledError:
        # Without a terminal, closing the connection would leave the command running.
        with suppress(OSError):
            process.terminate()
        raise
    return outputs


async def _head(stream: asyncssh.SSHReader[bytes], kept: int) -> bytes:
    content = bytearray()
    while chunk := await stream.read(_MARGIN):
        content += chunk[: kept - len(content)]
    return bytes(content)


def _text(content: bytes, credentials: Credentials, most_bytes: int) -> str:
    # Output that was cut may end in half a character, which would make all of it seem not UTF-8.
    is_cut = len(content) == most_bytes + _MARGIN
    text = credentials.scrub(decode_text(_LAST_CHARACTER.sub(b"", content) if is_cut else content))
    return text.encode()[:most_bytes].decode(errors="ignore") if len(content) > most_bytes else text


def _cut_off(what: str) -> Interrupted:
    return Interrupted("connection_lost", f"{what} before the command ended", retryable=True)
