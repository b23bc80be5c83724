"""The way to an authorization server: under the egress policy, and with no credentials added."""

from dataclasses import replace

from yarl import URL

from sabar.contracts.connections import Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.web import HttpRequest, HttpResponse
from sabar.runtime.circuits.requests import noting
from sabar.runtime.connections.http_client import REDIRECTS, HttpClient, address_of
from sabar.runtime.connections.network import ConnectionNetwork
from sabar.runtime.security.egress import Egress
from sabar.runtime.security.secrets import Credentials


class SignInNetwork(ConnectionNetwork):
    """Reaches any address. The allowance holds at every port of the hosts that a connection names.

    A server may name any address as its authorization server, so no other host is covered.
    """

    def __init__(self, egress: Egress, limits: Limits, credentials: Credentials) -> None:
        super().__init__(egress, limits, credentials)
        self._client = HttpClient(egress, limits, None, None)
        self._own = credentials.connection

    async def http(self, request: HttpRequest) -> HttpResponse:
        url = self._whole(request)
        is_read = request.method.upper() in ("GET", "HEAD")
        allowed = self._as_allowed_at(url)
        client = replace(self._client, once=not is_read, allowed=allowed)
        # A redirect would take the body, with its secrets, to an address that nobody chose.
        stop_at = request.stop_at if is_read else REDIRECTS
        try:
            with noting(None):  # It is none of the call's own requests.
                return await client.send(replace(request, url=str(url), query=(), stop_at=stop_at))
        except SabarError as error:
            if error.failure.code != "egress_denied" or allowed:
                raise
            raise SabarError(
                "egress_denied",
                f"The egress policy refuses {url.origin()}, which '{self.connection}' does not "
                "name. If it is your authorization server, give it as the connection's issuer, "
                "and ask a platform administrator to allow the connection",
            ) from None

    async def status(self, request: HttpRequest) -> int:
        return (await self.http(replace(request, stop_at=REDIRECTS))).status

    def _whole(self, request: HttpRequest) -> URL:
        url = address_of(request, None)
        return url if url.absolute else address_of(request, self._own)

    def _as_allowed_at(self, url: URL) -> Connection | None:
        own = self._own
        named = *own.addresses(), *(own.oauth.addresses if own.oauth else ())
        if all(URL(address).raw_host != url.raw_host for address in named):
            return None
        return own.model_copy(update={"other_addresses": (*named, str(url))})
