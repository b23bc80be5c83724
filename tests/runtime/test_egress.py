import socket
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web
from aiohttp.abc import AbstractResolver
from aiohttp.test_utils import RawTestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from yarl import URL

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import Interrupted, SabarError
from sabar.runtime.security.egress import Egress, may_connect

PUBLIC = "93.184.216.34 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822"
PRIVATE = (
    "127.0.0.1 0.0.0.0 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 240.0.0.1 "
    ":: ::1 fc00::1 fec0::1 ::ffff:10.0.0.1 64:ff9b::a00:1 2002:a00:1:: ::10.0.0.1"
)
NEVER = (
    "169.254.169.254 169.254.170.2 fe80::1 fe80::1%1 224.0.0.1 ff02::1 ::ffff:169.254.169.254 "
    "64:ff9b::a9fe:a9fe 2002:a9fe:a9fe:: 100.100.100.200 168.63.129.16 192.0.0.192 "
    "fd00:ec2::254 fd00:ec2::254%1 fd00:ec2::23 fd20:ce::254"
)


@pytest.mark.parametrize(
    ("addresses", "verdicts"),
    [(PUBLIC, (True, True)), (PRIVATE, (False, True)), (NEVER, (False, False))],
    ids=["public", "private", "never"],
)
def test_an_allowance_opens_private_addresses_and_no_others(addresses, verdicts):
    found = {
        address: (may_connect(address, private=False), may_connect(address, private=True))
        for address in addresses.split()
    }
    assert found == dict.fromkeys(found, verdicts)


class ToLoopback(AbstractResolver):
    async def resolve(self, host, port=0, family=socket.AF_INET):
        if host == "unknown.test":
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        found = {"hostname": host, "host": "127.0.0.1", "port": port}
        return [found | {"family": socket.AF_INET, "proto": 0, "flags": socket.AI_NUMERICHOST}]

    async def close(self):
        pass


@pytest.fixture
def certificate(tmp_path):
    """Self-signed for shop.test, in one file with its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=shop.test")
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("shop.test")]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(
        pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "shop.pem").write_bytes(signed.public_bytes(pem) + private)
    return tmp_path / "shop.pem"


@pytest.fixture
async def secure_port(certificate):
    async def answer(_):
        return web.Response(text="secure")

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    server = RawTestServer(answer)
    await server.start_server(ssl=context)
    yield server.port
    await server.close()


@pytest.fixture
def trusted(certificate, monkeypatch):
    # aiohttp reads the machine's authorities once, when it is imported.
    context = ssl.create_default_context(cafile=certificate)
    monkeypatch.setattr("aiohttp.connector._SSL_CONTEXT_VERIFIED", context)


@pytest.fixture
async def send():
    egress = Egress(ToLoopback())

    async def text_of(url, *, base=None, method="GET", once=False, **allowance):
        connection = Connection(
            name="shop", provider="http", base_url=base or url, allowance=Allowance(**allowance)
        )
        response = await egress.send(
            method, URL(url), connection=connection, headers={}, body=None, once=once
        )
        return await response.text()

    yield text_of
    await egress.close()


async def failure_of(call):
    with pytest.raises(SabarError) as caught:
        await call
    return caught.value.failure


@pytest.mark.parametrize("host", ["shop.test", "127.0.0.1"])
@pytest.mark.parametrize("allowance", [{}, {"http": True}, {"private": True}])
async def test_plain_http_to_a_private_address_needs_both_allowances(send, shop, host, allowance):
    url = f"http://{host}:{shop.port}/"
    # This leaves a socket in the pool, which the next call must not be given.
    assert "shipped" in await send(url, private=True, http=True)
    assert (await failure_of(send(url, **allowance))).code == "egress_denied"
    assert len(shop.received) == 1


@pytest.mark.parametrize("host", ["127.1", "2130706433", "0x7f.0.0.1", "[::ffff:127.0.0.1]"])
async def test_another_spelling_of_a_private_address_is_refused(send, shop, host):
    failure = await failure_of(send(f"http://{host}:{shop.port}/", http=True))
    assert (failure.code in ("egress_denied", "invalid_url"), shop.received) == (True, [])


async def test_an_allowance_covers_only_its_connection_s_origin(send, shop):
    url = f"http://shop.test:{shop.port}"
    for base in (f"http://mail.test:{shop.port}", "http://shop.test", f"https{url[4:]}"):
        failure = await failure_of(send(url, base=base, private=True, http=True))
        assert (failure.code, shop.received) == ("egress_denied", [])


@pytest.mark.parametrize("start", ["ftp://", "http://me:word@"])
async def test_other_schemes_and_credentials_in_a_url_are_refused(send, shop, start):
    failure = await failure_of(send(f"{start}shop.test:{shop.port}", private=True, http=True))
    assert (failure.code, shop.received) == ("invalid_url", [])


@pytest.mark.usefixtures("trusted")
async def test_https_checks_the_address_and_the_certificate_s_name(send, secure_port):
    assert await send(f"https://shop.test:{secure_port}", private=True) == "secure"
    assert (await failure_of(send(f"https://shop.test:{secure_port}"))).code == "egress_denied"
    failure = await failure_of(send(f"https://mail.test:{secure_port}", private=True))
    assert failure.code == "tls_failed"


async def test_an_unknown_authority_is_refused_for_good(send, secure_port):
    failure = await failure_of(send(f"https://shop.test:{secure_port}", private=True))
    assert (failure.code, failure.retryable) == ("tls_failed", False)


async def test_a_request_that_never_left_may_be_tried_again(send):
    failure = await failure_of(send("https://unknown.test"))
    assert (failure.code, failure.retryable) == ("unreachable", True)


async def test_a_write_that_is_cut_off_is_sent_once(send, shop):
    await send(shop.url, method="PUT", once=True, private=True, http=True)
    shop.answer = lambda received: received.request.transport.abort()
    with pytest.raises(Interrupted):
        await send(shop.url, method="PUT", once=True, private=True, http=True)
    assert len(shop.received) == 2


async def test_a_cookie_is_not_kept_for_the_next_caller(send, shop):
    shop.answer = lambda _: web.Response(headers={"Set-Cookie": "who=acme"})
    for _ in range(2):
        await send(f"http://shop.test:{shop.port}", private=True, http=True)
    assert "cookie" not in shop.received[1].headers
