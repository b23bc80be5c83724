import pytest

from tests.connections.support import KINDS, VaultServer, forget_kinds, write_package


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install kinds in this process, for one test."""

    def install_kinds(kinds):
        write_package(tmp_path, kinds)
        monkeypatch.syspath_prepend(tmp_path)
        forget_kinds()

    yield install_kinds
    forget_kinds()


@pytest.fixture
def kinds(install):
    install({name: f"tests.connections.{target}" for name, target in KINDS.items()})


@pytest.fixture
async def vault():
    async with VaultServer() as server:
        yield server
