"""What only some of Bedrock's models demand."""

from sabar_model_gateway.providers import bodies
from sabar_model_gateway.providers.rules import Rule, without
from sabar_model_gateway.providers.wire import JsonObject, only_set
from sabar_model_gateway.providers.wires import anthropic

_AFTER_RESULTS = {"role": "assistant", "content": [{"text": "(I have the tool's result.)"}]}


def _whole_if_tools(body: JsonObject) -> JsonObject:
    return body | {"stream": False} if "toolConfig" in body else body


def _without_output(body: JsonObject, field: str) -> JsonObject:
    config = without(body.get("outputConfig", {}), field)
    return without(body, "outputConfig") | only_set(outputConfig=config or None)


def _with_thinking_budget(body: JsonObject) -> JsonObject:
    effort, settings = body.get("outputConfig", {}).get("effort"), body.get("inferenceConfig", {})
    if not effort or "anthropic" not in body["model"]:
        return body
    most = settings.get("maxTokens", anthropic.DEFAULT_MAX_TOKENS)
    thinking = anthropic.thinking_budget(
        effort, most, settings.get("temperature", 1), settings.get("topP", 1)
    )
    if not thinking:
        return body
    return _without_output(body, "effort") | {
        "inferenceConfig": settings | {"maxTokens": most},
        "additionalModelRequestFields": {"thinking": thinking},
    }


def _without_status(body: JsonObject) -> JsonObject:
    return body | {"messages": _turns_without_status(body["messages"])}


@bodies.each_changed
def _turns_without_status(turn: JsonObject) -> JsonObject:
    def in_words(block: JsonObject) -> JsonObject:
        if "status" not in (result := block.get("toolResult", {})):
            return block
        content = [{"text": f"Error: {result['content'][0]['text']}"}]
        return {"toolResult": without(result, "status") | {"content": content}}

    return turn | {"content": [*map(in_words, turn["content"])]}


def _with_a_turn_after_results(body: JsonObject) -> JsonObject:
    turns: list[JsonObject] = []
    for turn in body["messages"]:
        results = [block for block in turn["content"] if "toolResult" in block]
        if results and (rest := turn["content"][len(results) :]):
            turns += [turn | {"content": results}, _AFTER_RESULTS, turn | {"content": rest}]
        else:
            turns.append(turn)
    return body | {"messages": turns}


RULES = (
    # Llama and Mistral.
    Rule("tool use in streaming mode", _whole_if_tools),
    Rule("cannot be provided in the same turn", _with_a_turn_after_results),
    Rule(r"support the \S*status field", _without_status),
    Rule(
        r"support.{0,40}effort|effort.{0,40}not (?:supported|permitted)",
        _with_thinking_budget,
        advice="Remove the model's `reasoning`. Older Claude models take it only with `max_tokens` "
        "above 1,024 and with no `temperature` or `top_p`",
    ),
    # The schema is in the instructions too, and the answer is still checked.
    Rule(
        r"support.{0,40}(?:outputConfig|textFormat|structured output)|output_config\.format",
        lambda body: _without_output(body, "textFormat"),
    ),
)
