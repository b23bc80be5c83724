import pytest

from tests.support.dovecot import Dovecot, Inbox


@pytest.fixture(scope="package")
def dovecot(tmp_path_factory):
    """Without TLS, since the shared Sabar does not trust its certificate."""
    with Dovecot(tmp_path_factory.mktemp("dovecot"), tls=False) as server:
        yield server


@pytest.fixture
def inbox(dovecot):
    with Inbox(dovecot) as account:
        yield account
