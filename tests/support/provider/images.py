"""OpenAI's Images API. A script answers it with `Draw`."""

from base64 import b64encode

from openai.types import ImagesResponse
from openai.types.image_generate_params import ImageGenerateParamsNonStreaming

from tests.support.provider import checks, hosted
from tests.support.provider.script import Seen

NAME = "images"
PATH = "/v1/images/generations"
STREAMS_BY_DEFAULT = False

error = checks.openai_error


def read(body, request):
    hosted.check_type(body, ImageGenerateParamsNonStreaming, "")
    hosted.check_image_model(body)
    checks.require("response_format" not in body, "Unknown parameter: 'response_format'.")
    seen = Seen(NAME, body.get("model", ""), "", body["prompt"], [], [], body)
    seen.hosted["image_generation"] = body
    return seen


def whole(turn):
    details = {"image_tokens": 0, "text_tokens": 10}
    usage = {"input_tokens": 10, "output_tokens": 272, "total_tokens": 282}
    data = [{"b64_json": b64encode(step.image).decode()} for step in turn.hosted]
    reply = ImagesResponse(created=0, data=data, usage=usage | {"input_tokens_details": details})
    return reply.model_dump(exclude_unset=True)
