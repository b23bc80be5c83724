from collections.abc import Iterable
from typing import Annotated, Self

from pydantic import Field, model_validator

from sabar.blocks.context import ActionContext
from sabar.blocks.settings import ConnectionOf, Editor
from sabar.blocks.tools import ServedTool
from sabar.contracts.base import Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.mcp import RemoteTool
from sabar.contracts.tools import Approval, ApprovalCondition, Effect, Offer
from sabar.contracts.values import Output


class ToolRule(UserInput):
    """What differs, for one tool, from the node's settings."""

    description: Annotated[str, Field(min_length=1)] | None = None
    """In place of the server's."""
    effect: Effect | None = None
    approval: Approval | None = None
    idempotent: bool | None = None


class McpTool(ServedTool):
    """Offers the tools of an MCP server, which each pass lists at its start."""

    connection: Annotated[str, Field(min_length=1), ConnectionOf(("mcp",))]
    """An `mcp` connection."""
    description: Annotated[str, Editor()] = ""
    """Goes before each tool's own, to say what the server is for."""
    include: Annotated[list[str], Field(min_length=1)] | None = None
    """Only these tools. By default, all."""
    exclude: list[str] = Field(default_factory=list)
    """All but these tools."""
    tools: dict[str, ToolRule] = Field(default_factory=dict)
    """By a tool's name: its own `effect`, `approval`, `idempotent` or `description`."""

    @model_validator(mode="after")
    def _chooses_one_way(self) -> Self:
        if self.include and self.exclude:
            raise ValueError("give `include` or `exclude`, not both")
        for name in self.tools:
            if not self._offers(name):
                raise ValueError(f"`tools` has settings for '{name}', which is left out")
        return self

    def conditions(self) -> dict[tuple[str, ...], str]:
        return super().conditions() | {
            ("tools", name, "approval", "when"): rule.approval.when
            for name, rule in self.tools.items()
            if isinstance(rule.approval, ApprovalCondition)
        }

    def offer(self) -> None:
        return None

    def foreseen(self, names: Iterable[str]) -> list[Offer]:
        known = filter(self._offers, dict.fromkeys((*(self.include or names), *self.tools)))
        offers = [self._offer(RemoteTool(name=n, description="", parameters={})) for n in known]
        return offers if self.include else [*offers, self.offering({})]

    async def list_offers(self, world: ActionContext) -> list[Offer]:
        found = {tool.name: tool for tool in await world.mcp(self.connection).tools()}
        # A misspelt name would otherwise leave a tool offered, or without its approval.
        for name in (*(self.include or ()), *self.exclude, *self.tools):
            if name not in found:
                has = ", ".join(found) or "none"
                message = f"The MCP server '{self.connection}' has no tool '{name}'. It has: {has}"
                raise SabarError("invalid_setting", message)
        return [self._offer(tool) for name, tool in found.items() if self._offers(name)]

    async def call(self, world: ActionContext, name: str, arguments: Json) -> Output:
        return await world.mcp(self.connection).call(name, arguments)

    def _offers(self, name: str) -> bool:
        return name in self.include if self.include else name not in self.exclude

    def _offer(self, tool: RemoteTool) -> Offer:
        """The server's own hints, such as `readOnlyHint`, decide nothing."""
        rule = self.tools.get(tool.name, ToolRule())
        own = {key: value for key, value in rule if value is not None}
        own["description"] = f"{self.description}\n\n{rule.description or tool.description}".strip()
        offer = self.model_copy(update=own).offering(tool.parameters)
        return offer.model_copy(update={"name": tool.name})
