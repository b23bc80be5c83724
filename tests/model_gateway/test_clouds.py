"""Azure OpenAI, Bedrock and Vertex AI, each against a scripted server with the cloud's rules."""

import asyncio
import random
from contextlib import suppress

import pytest

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import RECONNECT_NEEDED, SabarError
from sabar.contracts.transcript import ToolMessage, Usage
from sabar.runtime.connections.validation import validate_new
from sabar.runtime.security.secrets import Credentials
from sabar.runtime.storage.model_notes import ModelNotes
from sabar_model_gateway.deployments import Deployments
from sabar_model_gateway.prices import Prices
from sabar_model_gateway.providers.aws_events import AwsEventDecoder
from sabar_model_gateway.providers.faults import Fault
from tests.model_gateway.caller import WEATHER, Caller, answered, user
from tests.support.provider import (
    KEY,
    Call,
    Fail,
    Raw,
    Say,
    Think,
    Wait,
    converse,
    embeddings,
    in_order,
)
from tests.support.provider.clouds import (
    ACCESS_KEY_ID,
    PROJECT,
    REGION,
    ScriptedAzure,
    ScriptedBedrock,
    ScriptedVertex,
    key_file,
)
from tests.support.waiting import until

SKY = {"type": "object", "properties": {"sky": {"type": "string"}}, "required": ["sky"]}


class Tokens:
    """Stands for the stored grant. `test_cloud_runs.py` has the real one."""

    def __init__(self, cloud):
        self.cloud, self.secrets, self.is_gone = cloud, (), False

    async def token(self, credentials):
        if not self.secrets:
            await self.replace(None)
        return self.secrets[-1]

    async def replace(self, refused):
        if self.is_gone:
            raise SabarError(RECONNECT_NEEDED, "Connect it again")
        self.cloud.issue()
        self.secrets += (self.cloud.tokens[-1],)


def caller_of(egress, cloud, provider, secret, model="small-1", **fields):
    caller = Caller(egress, "responses", cloud.url, secret, model)
    caller.change(provider=provider, **fields)
    return caller


async def checked(caller):
    """What a connection's test does: the number of models, and whether the key was accepted."""
    models = await caller.providers.models(caller.credentials(), testing=True)
    return len(models), await caller.providers.is_key_accepted(caller.credentials())


@pytest.fixture
async def aws(egress):
    async with ScriptedBedrock(lambda seen: Say("Hi")) as cloud:
        cloud.caller = caller_of(
            egress, cloud, "bedrock", KEY, region=REGION, access_key_id=ACCESS_KEY_ID
        )
        yield cloud


@pytest.fixture
async def azure(egress):
    async with ScriptedAzure(lambda seen: Say("Hi")) as cloud:
        cloud.caller = caller_of(egress, cloud, "azure_openai", KEY)
        yield cloud


@pytest.fixture
async def google(egress):
    async with ScriptedVertex(lambda seen: Say("Hi")) as cloud:
        cloud.caller = caller_of(
            egress, cloud, "vertex", key_file(), "gemini-2.5-flash", region=None
        )
        cloud.caller.tokens = Tokens(cloud)
        yield cloud


@pytest.mark.parametrize("token", [None, "session/token+0123456789=="])
@pytest.mark.parametrize(
    "model",
    [
        "eu.anthropic.claude-sonnet-4-5-20250929-v1:0",
        "arn:aws:bedrock:eu-west-3:123456789012:application-inference-profile/abc123",
    ],
)
async def test_bedrock_takes_the_signature_and_the_environment_has_no_say(
    aws, model, token, monkeypatch
):
    for name in ("ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "SESSION_TOKEN", "BEARER_TOKEN_BEDROCK"):
        monkeypatch.setenv(f"AWS_{name}", "ambient")
    caller, aws.session_token = aws.caller, token
    caller.model, caller.other_secrets = model, {"session_token": token} if token else {}
    assert (await caller.ask(opening="Na nga def? 👋")).message.text == "Hi"
    assert aws.requests[0].model == model
    aws.models = {name: {} for name in ("a+b/c=", "d e", "f", "g", "h")}
    assert await checked(caller) == (5, True), "Each page's cursor is signed too"


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"secret": "wrong-0123456789abcdef"}, "signature we calculated does not match"),
        ({"region": "us-east-1"}, "scoped to a valid region"),
        ({"access_key_id": None}, "needs its access key ID"),
    ],
)
async def test_bedrock_says_which_credential_is_wrong(aws, change, said):
    aws.caller.secret = change.get("secret", KEY)
    aws.caller.change(**{name: value for name, value in change.items() if name != "secret"})
    failure = await aws.caller.failure()
    assert (failure.code, said in failure.message) == ("provider_auth", True)
    assert "x-amz-date" not in failure.message
    with pytest.raises(SabarError, match=said):
        await checked(aws.caller)


async def test_a_key_that_may_call_and_not_list_passes_its_test(aws, azure):
    aws.may_list = azure.may_list = False
    for cloud in (aws, azure):
        assert await checked(cloud.caller) == (0, True)
        with pytest.raises(SabarError, match="does not list its models here"):
            await cloud.caller.models()


async def test_a_key_that_may_list_and_not_call_fails_its_test(azure, google):
    for cloud, said in ((azure, "OpenAI User"), (google, "Vertex AI User")):
        assert (await checked(cloud.caller))[1]
        cloud.may_call = False
        with pytest.raises(SabarError, match=f"access was refused.*{said}"):
            await checked(cloud.caller)


@pytest.mark.parametrize(
    ("answer", "code", "said"),
    [
        (Fail(424), "provider_unavailable", "HTTP 424"),
        (
            Fail(400, message="The provided model identifier is invalid."),
            "model_not_found",
            "region",
        ),
        (Fail(400, message="It has no on-demand throughput."), "provider_rejected", "profile"),
        (
            Raw(converse.frame("throttlingException", {"message": "Wait"}, "exception")),
            "rate_limited",
            "Wait",
        ),
        (
            Raw(converse.frame("messageStop", {"stopReason": "malformed_tool_use"})),
            "provider_unavailable",
            "usable",
        ),
        (Raw(converse.frame("messageStart", {})[:-1] + b"?"), "provider_unavailable", "damaged"),
    ],
)
async def test_bedrocks_own_failures(aws, answer, code, said):
    aws.script = in_order(answer)
    failure = await aws.caller.failure()
    assert (failure.code, said in failure.message) == (code, True)


async def test_llamas_rules_are_learnt_from_its_refusals(aws):
    caller = aws.caller
    caller.model = "meta.llama3-3-70b-instruct-v1:0"
    streamed = [Say('{"sky": '), Wait(rest := asyncio.Event()), Say('"hot"}')]
    aws.script = in_order(Call("weather", {"city": "Dakar"}), Say("Hot"), streamed)
    first = await caller.ask(tools=[WEATHER])
    [call] = first.message.tool_calls
    failed = ToolMessage(call_id=call.id, name="weather", text="No such city", is_error=True)
    assert (
        await caller.ask(first.message, failed, user("So?"), tools=[WEATHER])
    ).message.text == "Hot"
    asking = asyncio.create_task(caller.ask(output=SKY))
    await until(lambda: "sky" in "".join(caller.pieces))
    rest.set()
    assert (await asking).message.text == '{"sky": "hot"}'
    assert aws.requests[1].tool_results == ["Error: No such city"]
    assert ('"sky"' in aws.requests[2].instructions, len(caller.pieces)) == (True, 2)
    assert len(aws.rejections) == 4
    assert (await caller.failure(reasoning="low")).code == "provider_rejected", "Never dropped"


async def test_an_older_claude_on_bedrock_gets_a_thinking_budget(aws):
    aws.caller.model = "eu.anthropic.claude-haiku-4-5-20251001-v1:0"
    await aws.caller.ask(reasoning="medium")
    fields = aws.requests[0].body["additionalModelRequestFields"]
    assert fields == {"thinking": {"type": "enabled", "budget_tokens": 4096}}


def test_the_event_stream_is_read_wherever_it_is_cut_and_damage_is_never_passed_on():
    rng = random.Random(15)
    events = [{"delta": {"text": "é" * rng.randrange(40), "p": "abcdefgh"}} for _ in range(5)]
    stream = b"".join(converse.frame("delta", each["delta"]) for each in events)

    def read(data, found):
        decoder, cuts = AwsEventDecoder(), sorted(rng.sample(range(1, len(data)), 6))
        for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
            found += decoder.feed(data[start:end])
        return decoder.buffered

    for _ in range(200):
        whole, partial, damaged = [], [], bytearray(stream)
        assert (read(stream, whole), whole) == (0, events)
        damaged[rng.randrange(len(stream))] ^= 1 << rng.randrange(8)
        with suppress(Fault):
            read(bytes(damaged), partial)
        assert partial == events[: len(partial)] != events


async def test_botocore_reads_the_scripted_stream_as_bedrocks(aws):
    from botocore.eventstream import EventStreamBuffer
    from botocore.parsers import EventStreamJSONParser
    from botocore.validate import ParamValidator

    from tests.support.provider.turn import Turn

    await aws.caller.ask()
    turn = Turn.of([Think("Hm"), Say("Hi"), Call("weather", {"a": 1})], "1", aws.requests[0], 9)
    frames, shape = EventStreamBuffer(), converse.operation().output_shape.members["stream"]
    frames.add_data(b"".join(converse.frames(turn)))
    events = [EventStreamJSONParser().parse(each.to_response_dict(), shape) for each in frames]
    assert not any(ParamValidator().validate(each, shape).has_errors() for each in events)
    assert events[-1]["metadata"]["usage"]["inputTokens"] == 9


@pytest.mark.parametrize("api", [None, "chat_completions"])
@pytest.mark.parametrize("path", ["", "/openai/v1", "/openai/deployments/small-1/chat/completions"])
async def test_azure_takes_any_form_of_the_endpoint(azure, path, api):
    azure.caller.change(base_url=azure.url + path, api=api)
    azure.script = in_order(Call("weather", {"city": "Dakar"}), Say("Hot"))
    first = await azure.caller.ask(tools=[WEATHER])
    await azure.caller.ask(*answered(first, "31"), tools=[WEATHER])
    seen = azure.requests[1]
    assert (azure.caller.streamed, seen.wire) == ("Hot", api or "responses")
    assert "Authorization" not in seen.headers


async def test_azures_own_failures(azure):
    azure.caller.model = "gpt-4o-mini"
    failure = await azure.caller.failure()
    assert (failure.code, "name of a deployment" in failure.message) == ("model_not_found", True)
    azure.caller.change(base_url=f"{azure.url}/elsewhere")
    with pytest.raises(SabarError, match="no model API at this address"):
        await checked(azure.caller)


async def test_a_deployment_has_its_models_price_whatever_its_name(azure):
    azure.deployments = {"gpt-4o": "gpt-4o-mini", "chat": "gpt-4o"}
    credentials = azure.caller.credentials()
    prices = Prices(Deployments(azure.caller.providers))
    await prices.prepare(Credentials(credentials.connection, "a-wrong-key"))
    await prices.prepare(credentials)
    listed = [await prices.listed(credentials.connection, name) for name in azure.deployments]
    assert [price.input for price in listed] == [0.15, 2.5]


@pytest.mark.parametrize(
    ("provider", "model", "cost"),
    [
        ("bedrock", "global.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.003),
        ("bedrock", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0", 0.0033),
        ("bedrock", "arn:aws:bedrock:eu-west-3:1:application-inference-profile/abc123", None),
        ("vertex", "publishers/google/models/gemini-2.5-flash", 0.0003),
        ("vertex", "claude-sonnet-4-5@20250929", 0.003),
    ],
)
async def test_a_clouds_prices_hold_at_any_address(provider, model, cost):
    notes = ModelNotes(Connection(name="main", provider=provider, allowance=Allowance()), {})
    assert await Prices().cost(notes, model, Usage(input_tokens=1000)) == cost


@pytest.mark.parametrize(
    ("model", "wire"),
    [
        ("gemini-2.5-flash", "gemini"),
        ("publishers/google/models/gemini-2.5-flash", "gemini"),
        ("claude-haiku-4-5@20251001", "anthropic"),
        ("anthropic/claude-sonnet-4-6", "anthropic"),
    ],
)
async def test_vertex_speaks_each_makers_format(google, model, wire):
    caller, google.location = google.caller, "europe-west4"
    caller.model = model
    caller.change(region="europe-west4")
    google.script = in_order([Think("Hm"), Call("weather")], Say("Hot"), Say('{"sky": "hot"}'))
    first = await caller.ask(tools=[WEATHER], reasoning="low")
    second = await caller.ask(*answered(first, "31"), tools=[WEATHER], reasoning="low")
    assert (caller.streamed, second.usage.output_tokens) == ("Hot", 1)
    await caller.ask(output=SKY, temperature=0)
    assert (google.requests[1].wire, google.requests[1].tool_results) == (wire, ["31"])
    assert google.requests[2].output["required"] == ["sky"]


async def test_claude_on_vertex_falls_back_to_the_first_version(google):
    google.versions, google.caller.model = ("vertex-2023-10-16",), "claude-sonnet-4-6"
    assert (await google.caller.ask()).message.text == "Hi"


async def test_vertex_lists_its_chat_models_and_explains_a_wrong_region(google):
    assert [model.id for model in await google.caller.models()] == [
        "claude-haiku-4-5@20251001",
        "claude-sonnet-4-6",
        "gemini-2.5-flash",
        "gemini-2.5-pro",
    ]
    google.caller.change(region="us-east5")
    failure = await google.caller.failure()
    assert (failure.code, "region offers it" in failure.message) == ("model_not_found", True)


async def test_embeddings(azure, google):
    texts = [f"drum {n} " + "x" * 8000 for n in range(12)]
    models = (
        (azure, embeddings.MODEL),
        (google, "text-embedding-005"),
        (google, "gemini-embedding-2"),
    )
    found = {
        await cloud.caller.providers.embed(cloud.caller.credentials(), model, texts, False)
        for cloud, model in models
    }
    [vectors] = found
    assert (len(vectors.packed), vectors.tokens) == (12 * 256 * 2, embeddings.tokens(texts))


async def test_a_refused_token_earns_one_resend(google):
    caller = google.caller
    google.script = lambda seen: Say(f"It is {google.tokens[-1]}")
    await caller.ask()
    google.tokens.clear()
    assert ((await caller.ask()).message.text, google.issued) == ("It is [secret]", 2)
    google.has_token = lambda request: False
    failure = await caller.failure()
    assert (failure.code, google.issued) == ("provider_auth", 3)
    assert "refused a new access token" in failure.message
    caller.tokens.is_gone = True
    assert (await caller.failure()).code == RECONNECT_NEEDED


def kind_of(provider, secret, **fields):
    return Credentials(Connection(name="main", provider=provider, **fields), secret).kind


@pytest.mark.parametrize("region", ["us-east-1", "us-gov-west-1", "cn-north-1", "eusc-de-east-1"])
def test_bedrocks_addresses_are_those_that_botocore_knows(region):
    from botocore.endpoint_provider import EndpointProvider
    from botocore.loaders import Loader

    loader, kind = Loader(), kind_of("bedrock", KEY, region=region)
    for service, ours in zip(("bedrock-runtime", "bedrock"), kind.vendor_addresses(), strict=True):
        rules = loader.load_service_model(service, "endpoint-rule-set-1")
        known = EndpointProvider(rules, loader.load_data("partitions"))
        assert ours == known.resolve_endpoint(Region=region).url


@pytest.mark.parametrize("region", ["global", "eu", "europe-west4"])
def test_vertexs_addresses_are_those_of_anthropics_client(region):
    from anthropic import AnthropicVertex

    # Only built, to read its address.
    with AnthropicVertex(region=region, project_id=PROJECT, access_token="unused") as client:
        root = f"{client.base_url}projects/{PROJECT}/locations/{region}"
    assert kind_of("vertex", key_file(), region=region).api_root() == root


def test_with_an_address_of_its_own_none_of_the_vendors_is_used():
    vertex = kind_of("vertex", key_file(), base_url="https://ai.test/v1")
    bedrock = kind_of("bedrock", KEY, base_url="https://ai.test", region=REGION)
    used = (vertex.api_root(), vertex.oauth().token_url, bedrock.api_root(), bedrock.list_root())
    assert all(url.startswith("https://ai.test") for url in used)
    assert (vertex.vendor_addresses(), bedrock.vendor_addresses()) == ((), ())


@pytest.mark.parametrize(
    ("provider", "fields", "said"),
    [
        ("bedrock", {"region": REGION}, "needs `secret`"),
        ("bedrock", {"secret": KEY, "region": "s3"}, "region's code"),
        ("bedrock", {"secret": KEY, "region": "us-east-1.example.test/"}, "region's code"),
        ("bedrock", {"secret": KEY, "region": REGION, "access_key_id": KEY}, "capitals"),
        ("vertex", {}, "needs `secret`"),
        ("vertex", {"secret": KEY}, "JSON key file"),
        ("vertex", {"secret": key_file(type="external_account")}, "JSON key file"),
        ("vertex", {"secret": key_file(), "region": "example.test/"}, "region's code"),
        ("vertex", {"secret": key_file(), "project": "My Project"}, "not its name"),
        ("azure_openai", {"secret": KEY}, "needs an address"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_field_is_refused_and_no_secret_is_quoted(provider, fields, said):
    with pytest.raises(SabarError, match=said) as caught:
        validate_new(provider, fields)
    assert not any(secret in str(caught.value) for secret in (KEY, "PRIVATE"))
