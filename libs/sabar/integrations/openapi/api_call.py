from typing import Annotated

from pydantic import Field

from sabar.integrations.openapi.requests import check_still_a_read, request_for
from sabar.integrations.openapi.styles import checked_header
from sabar.sdk import (
    ActionBlock,
    ActionContext,
    ConnectionOf,
    Fixed,
    HeaderName,
    HttpExchange,
    Json,
    Operation,
    Output,
    ProvidersWith,
    SabarError,
    Text,
    with_headers,
)


class _Call(ActionBlock):
    """These come before the settings that it shares with `http`."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(ProvidersWith("operations"))]
    """An `openapi` connection."""
    operation: Annotated[
        str, Field(min_length=1, json_schema_extra={"x-picker": "operation"}), Fixed()
    ]
    """Its `operationId`, or its method and path if it has none."""
    arguments: dict[str, Json] = Field(
        default_factory=dict, json_schema_extra={"x-picker": "operation_arguments"}
    )
    """Its parameters by name, and `body`."""
    headers: dict[HeaderName, Text] = Field(default_factory=dict)
    """Headers that the description does not list, such as `Accept`."""


class ApiCall(HttpExchange, _Call):
    """Calls one operation of a described API. The output is the response's body."""

    def is_read(self, operation: Operation) -> bool:
        is_search = operation.spec.method == "POST" and self.paginate is not None
        return operation.spec.effect == "read" or is_search

    def streams_files(self) -> bool:
        return True

    def mistake_in(self, operation: Operation) -> str | None:
        if self.paginate and operation.spec.method not in ("GET", "POST"):
            return "`paginate` reads, so its operation must be a GET or a POST"
        return None

    async def only_reads(self, world: ActionContext) -> bool:
        return self.is_read(await self._operation(world))

    async def run(self, world: ActionContext) -> Output:
        operation = await self._operation(world)
        if mistake := self.mistake_in(operation):
            raise SabarError("invalid_setting", mistake)
        if self.effect is None and not self.is_read(operation):
            check_still_a_read(world, operation)
        request = await request_for(world, self.connection, operation, self.arguments)
        headers = {name: checked_header(name, text) for name, text in self.headers.items()}
        return await self.exchange(world, with_headers(request, headers))

    async def _operation(self, world: ActionContext) -> Operation:
        return (await world.api(self.connection).operations([self.operation]))[0]
