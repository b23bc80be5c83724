from collections.abc import Iterable
from dataclasses import replace
from typing import Annotated

from pydantic import Field

from sabar.integrations.openapi.requests import check_still_a_read, request_for, served_at
from sabar.sdk import (
    ActionContext,
    ConnectionOf,
    Editor,
    Effect,
    Json,
    Offer,
    Operation,
    Output,
    ProvidersWith,
    SabarError,
    ToolRule,
    ToolSet,
    as_served,
    response_output,
)

MOST_OPERATIONS = 128
"""As many tools as OpenAI takes in one request."""

_PICKER: dict[str, Json] = {"x-picker": "operations"}
_LONGEST_DESCRIPTION = 1000
_MOVED = 301


class ApiTool(ToolSet):
    """Offers chosen operations of a described API. GET is a read, and a write asks for approval."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(ProvidersWith("operations"))]
    """An `openapi` connection."""
    description: Annotated[str, Editor()] = ""
    """Goes before each operation's own, to say what the API is for."""
    effect: Effect | None = None  # type: ignore[assignment]
    """For all its operations. By default, GET and HEAD are reads, and the rest are writes."""
    include: Annotated[list[str], Field(min_length=1, max_length=MOST_OPERATIONS)] | None = Field(
        default=None, json_schema_extra=_PICKER
    )
    """Only these operations. By default all, if there are at most 128."""
    exclude: list[str] = Field(default_factory=list, json_schema_extra=_PICKER)
    """All but these operations."""
    tools: dict[str, ToolRule] = Field(default_factory=dict)
    """By an operation's name: its own `effect`, `approval`, `idempotent` or `description`."""

    def foreseen(self, names: Iterable[str]) -> list[Offer]:
        # Only the description knows the methods, so any may be a write.
        return ToolSet.foreseen(self.model_copy(update={"effect": self.effect or "write"}), names)

    async def list_offers(self, world: ActionContext) -> list[Offer]:
        api = world.api(self.connection)
        names = list(dict.fromkeys(self.include or filter(self.offers, await api.names())))
        if mistake := self.too_many(len(names)):
            raise SabarError("invalid_setting", mistake)
        # A misspelt name would otherwise leave an operation offered, or without its approval.
        found = await api.operations([*names, *self.exclude, *self.tools])
        return [self._offer(each) for each in found[: len(names)] if self.include or each.url]

    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        (operation,) = await world.api(self.connection).operations([name])
        if not (self.tools.get(name, ToolRule()).effect or self.effect):
            check_still_a_read(world, operation)
        request = await request_for(world, self.connection, operation, arguments)
        if request.method == "POST":
            # Followed, it would become a GET: the call would succeed, and nothing be written.
            request = replace(request, stop_at=frozenset({_MOVED}))
        output = await response_output(world, await world.http(replace(request, save_as=as_served)))
        return output if output.raw else output.model_copy(update={"raw": "Done."})

    def streams_files(self) -> bool:
        return True

    def too_many(self, count: int) -> str | None:
        """What to say if it would offer this many operations."""
        if count <= MOST_OPERATIONS:
            return None
        name = self.connection
        return (
            f"The API '{name}' would offer {count:,} operations, and a model takes at most "
            f"{MOST_OPERATIONS}. Choose some in `include`"
        )

    def _offer(self, operation: Operation) -> Offer:
        served_at(operation)
        spec = operation.spec
        summary = "" if spec.description.startswith(spec.summary) else spec.summary
        lines = (f"{spec.method} {spec.path}", summary, spec.description)
        about = "\n".join(filter(None, lines))[:_LONGEST_DESCRIPTION]
        block = self.model_copy(update={"effect": self.effect or spec.effect})
        return block.offer_of(spec.name, about, operation.short_schema)
