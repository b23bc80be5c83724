"""Read the token counts and the stated cost in OpenAI's two formats."""

from sabar.contracts.base import Json
from sabar_model_gateway.providers import json_fields
from sabar_model_gateway.providers.reply_builder import ReplyBuilder


def read(usage: dict[str, Json], builder: ReplyBuilder, input_name: str, output_name: str) -> None:
    details = json_fields.mapping(usage.get(f"{input_name}_details"))
    input, output = (
        json_fields.count(usage.get(input_name)),
        json_fields.count(usage.get(output_name)),
    )
    cached = json_fields.count(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"))
    # LiteLLM passes Claude's count on under Anthropic's name.
    written = json_fields.count(
        details.get("cache_write_tokens") or usage.get("cache_creation_input_tokens")
    )
    if input and (uncounted := json_fields.count(usage.get("total_tokens")) - input - output) > 0:
        if uncounted == cached + written:
            input += uncounted
        else:
            # Gemini and xAI bill thinking as output, and count it only in the total.
            output += uncounted
    builder.set_usage(input, output, cached, written)
    builder.stated_cost = stated_cost(usage)


def stated_cost(usage: dict[str, Json]) -> float | None:
    """Return what OpenRouter says that a call cost, in US dollars."""
    cost = _amount(usage.get("cost"))
    if cost is None or usage.get("is_byok") is not True:
        return cost
    # With the user's own key at the model's maker, `cost` is only OpenRouter's fee.
    upstream = _amount(
        json_fields.mapping(usage.get("cost_details")).get("upstream_inference_cost")
    )
    return None if upstream is None else cost + upstream


def _amount(value: Json) -> float | None:
    return float(value) if type(value) in (int, float) and 0 <= value < 1e6 else None
