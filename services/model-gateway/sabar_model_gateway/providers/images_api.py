"""Generate an image with OpenAI's Images API, which other servers imitate."""

from sabar.contracts.limits import Limits
from sabar.contracts.transcript import Usage
from sabar_model_gateway.providers import faults, hosted_tools, json_fields
from sabar_model_gateway.providers.endpoint import Endpoint
from sabar_model_gateway.providers.wire import JsonObject


async def draw(
    endpoint: Endpoint, body: JsonObject, limits: Limits
) -> tuple[tuple[str, bytes], Usage]:
    if endpoint.traits.base64_images:
        reply = await _post(endpoint, body, limits)
    else:
        # Imitations answer with an address unless told. A proxy to OpenAI refuses to be told.
        try:
            reply = await _post(endpoint, body | {"response_format": "b64_json"}, limits)
        except faults.Fault as fault:
            if "response_format" not in fault.quote:
                raise
            reply = await _post(endpoint, body, limits)
    if reply.get("error"):
        raise faults.from_event(reply)
    first = next(iter(json_fields.mappings(reply.get("data"))), {})
    used = json_fields.mapping(reply.get("usage"))
    counts = {name: json_fields.count(used.get(name)) for name in ("input_tokens", "output_tokens")}
    return hosted_tools.read_image(first.get("b64_json")), Usage(**counts)


async def _post(endpoint: Endpoint, body: JsonObject, limits: Limits) -> JsonObject:
    refusal = limits.exceeded("max_file_bytes", "The image")
    most = limits.max_file_bytes * 4 // 3
    return await endpoint.post(f"{endpoint.base_url}/images/generations", body, most, refusal)
