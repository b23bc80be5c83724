import socket

import pytest

from tests.cli.terminal import Terminal


@pytest.fixture
def closed_port():
    """Ours for the test, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.fixture
def offline(tmp_path, closed_port):
    return Terminal(tmp_path, SABAR_URL=f"http://127.0.0.1:{closed_port}")


@pytest.fixture
def sabar(tmp_path, user):
    return Terminal(tmp_path, SABAR_URL=user.url, SABAR_API_KEY=user.key)
