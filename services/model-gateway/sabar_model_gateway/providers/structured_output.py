"""Ask for a JSON answer: by the provider's own constraint where it can, else in the prompt."""

from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter

from cachetools import LRUCache
from pydantic_core import from_json, to_json

from sabar.contracts.transcript import ModelRequest
from sabar.sdk import ProviderTraits
from sabar_model_gateway.providers import schemas, strict_schemas
from sabar_model_gateway.providers.schemas import Schema
from sabar_model_gateway.providers.strict_schemas import Adapted, Dialect

BOUNDS = frozenset({"minimum", "maximum", "minItems", "maxItems"})
OPENAI = Dialect(
    rules=BOUNDS | {"exclusiveMinimum", "exclusiveMaximum", "multipleOf"},
    otherwise=lambda schema: schemas.portable(schema) if schemas.is_plain(schema) else None,
    accepts=schemas.is_strict,
    all_required=True,
    object_root=True,
)


@dataclass(frozen=True)
class AnswerFormat:
    """How a request asks for JSON, and how to turn the answer back into the author's shape."""

    schema: Schema | None = None
    """For the provider's own parameter."""
    withheld: bool = False
    adapted: Adapted | None = None
    original: Schema | None = None

    @property
    def strict(self) -> bool:
        return self.adapted is not None

    @property
    def rewrites(self) -> bool:
        return self.adapted is not None and (self.adapted.wrapped or self.adapted.nulled)

    def restore(self, text: str) -> str:
        if not (self.rewrites and self.adapted and self.original):
            return text
        try:
            value = from_json(text, allow_inf_nan=False)
        except ValueError:
            return text
        restored = strict_schemas.restore(value, self.original, self.adapted)
        return text if restored == value else to_json(restored).decode()


_FREE_TEXT = AnswerFormat()
_ADAPTED: LRUCache[tuple[bytes, Dialect], tuple[int, Adapted | None]] = LRUCache(
    1024 * 1024, getsizeof=itemgetter(0)
)
"""Bounded by the bytes of the authors' schemas."""


def plan(
    request: ModelRequest, traits: ProviderTraits, dialect: Dialect
) -> tuple[ModelRequest, AnswerFormat]:
    """Decide how to ask for the request's output schema, and change the request to suit."""
    # At most providers a schema constrains every token, so the model could not call a tool.
    together = traits.tools_with_schema
    if request.answer_only and not together:
        # Not `tool_choice: none`, which many servers ignore.
        request = request.model_copy(update={"tools": (), "hosted": ()})
    if (output := request.output) is None:
        return request, _FREE_TEXT
    if (request.tools or request.hosted) and not together:
        return _described(request, output), AnswerFormat(withheld=True)
    if (adapted := _adapted(output, dialect)) is None:
        return _described(request, output), AnswerFormat(dialect.otherwise(output))
    if not traits.shows_schema:
        # It holds the model to a schema without showing it, or ignores the schema altogether.
        request = _described(request, adapted.schema)
    return request, AnswerFormat(adapted.schema, adapted=adapted, original=output)


def _adapted(schema: Schema, dialect: Dialect) -> Adapted | None:
    key = to_json(schema), dialect
    if (kept := _ADAPTED.get(key)) is None:
        kept = len(key[0]), strict_schemas.adapt(schema, dialect)
        with suppress(ValueError):  # It is larger than the cache.
            _ADAPTED[key] = kept
    return kept[1]


def _described(request: ModelRequest, schema: Schema) -> ModelRequest:
    words = (
        "Your final answer must be one JSON value that fits this JSON Schema, with no other text "
        f"around it:\n{to_json(schema).decode()}"
    )
    instructions = f"{request.instructions}\n\n{words}" if request.instructions else words
    return request.model_copy(update={"instructions": instructions})
