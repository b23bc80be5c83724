"""A plug-in with three kinds of connection and a block. It imports only the SDK."""

from contextlib import asynccontextmanager
from dataclasses import replace
from typing import Annotated, ClassVar

from pydantic import field_validator

from sabar import sdk


class VaultClient:
    def __init__(self, reader, writer):
        self._reader, self._writer = reader, writer

    async def ask(self, line):
        self._writer.write(f"{line}\n".encode())
        return (await self._reader.readuntil()).decode().strip()


class Mirror(sdk.UserInput):
    url: sdk.WebAddress
    label: str = ""


class Vault(sdk.ConnectionKind):
    """A server that speaks a line at a time."""

    title = "Vault"
    translations: ClassVar = {"fr": {"Vault": "Coffre", "It let us in": "Il nous a ouvert"}}
    max_clients = 2

    server: Annotated[str, sdk.Address("vault", "vaults")]
    password: sdk.Secret
    pin: sdk.Secret | None = None
    shelf: int = 1
    mirror: Mirror | None = None
    serial: Annotated[str | None, sdk.BoundToAddress()] = None

    @field_validator("pin")
    @classmethod
    def _careless(cls, pin):
        if pin and not pin.get_secret_value().startswith("pin-"):
            raise ValueError(f"{pin.get_secret_value()} is no PIN")
        return pin

    async def test(self, network):
        async with self.open_client(network):
            return sdk.CheckReport(["It let us in"])

    @asynccontextmanager
    async def open_client(self, network):
        async with network.tcp(self.server, tls=self.server.startswith("vaults")) as streams:
            client = VaultClient(*streams)
            pin = self.pin.get_secret_value() if self.pin else ""
            answer = await client.ask(f"LOGIN {self.password.get_secret_value()} {pin}")
            if answer != "OK":
                raise sdk.SabarError("vault_auth", answer)
            yield client
            await client.ask("QUIT")


class Bot(sdk.ConnectionKind):
    """An API that takes its token in the path."""

    title = "Bot"
    base_url: sdk.WebAddress
    token: sdk.Secret

    def authenticate(self, request):
        root = f"{self.base_url}/bot{self.token.get_secret_value()}"
        return replace(request, url=request.url.replace(self.base_url, root))


class Acme(sdk.BearerModelKind):
    """A model provider."""

    title = "Acme"

    def wire_format(self):
        return "chat_completions"


class AskVault(sdk.ActionBlock):
    connection: Annotated[str, sdk.ConnectionOf(("vault",))]
    line: str
    then: str = "return"

    async def run(self, world):
        async with world.client(self.connection, Vault) as client:
            answer = await client.ask(self.line)
        match self.then:
            case "fail":
                raise sdk.SabarError("vault_said", answer)
            case "crash":
                raise RuntimeError(answer)
            case "save":
                await world.files.save("answer.txt", "text/plain", answer.encode())
        return sdk.Output.of({"answer": answer})


class AskBot(sdk.ActionBlock):
    connection: Annotated[str, sdk.ConnectionOf(("bot",))]

    async def run(self, world):
        response = await world.http(sdk.HttpRequest("GET", "getMe", self.connection))
        return sdk.Output(raw=response.text)
