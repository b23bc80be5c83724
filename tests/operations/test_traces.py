"""OTLP, as a loopback receiver gets it."""

import json

import pytest

from tests.support.collector import Collector
from tests.support.deployment import Deployment
from tests.support.flows import agent_with, one_step
from tests.support.provider import Fail, Say
from tests.support.user import User, ok
from tests.support.waiting import until


@pytest.mark.parametrize("content", ["true", "false"])
async def test_retries_and_a_child_stay_in_the_trace_with_prompts_only_if_asked(
    tmp_path, model, content
):
    replies = iter([Fail(500), Fail(400), Say("An answer")])
    model.script = lambda _: next(replies)
    async with Collector() as collector:
        settings = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": collector.url,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT": content,
        }
        with Deployment(tmp_path, **settings) as traced:
            (worker := traced.all_in_one()).start()
            async with User(worker.url, traced.admin_key) as user:
                await user.connect_model(model)
                child = agent_with() | {"start": {"type": "chat_trigger", "next": "helper"}}
                child["llm"]["retry"] = {"times": 1, "delay": 0}
                await user.publish(child, "child")
                await user.publish(one_step(type="message_agent", workflow="child"))
                run = await user.run("A question")
                assert run["status"] == "failed"
                ok(await user.api.post(f"/runs/{run['id']}/retry"))
                assert (await user.ended(run["id"]))["last_output"] == "An answer"

            def named(name):
                found = (span for span in collector.spans() if span.name == name)
                return sorted(found, key=lambda span: span.began)

            await until(lambda: len(named("invoke_workflow flow")) == 2)

    spans = {span.id: span for span in collector.spans()}
    assert len(spans) == len(collector.spans())
    assert {span.trace_id for span in spans.values()} == {run["trace_id"]}
    assert [span.name for span in spans.values() if span.parent not in spans] == ["start flow"]
    for name in ("invoke_workflow flow", "invoke_workflow child", "invoke_agent helper"):
        assert [span.failed for span in named(name)] == [True, False], name
    calls = named("chat small-1")
    assert [span.failed for span in calls] == [True, True, False]
    said = calls[-1].attributes
    assert (said["gen_ai.provider.name"], said["gen_ai.usage.output_tokens"] > 0) == (
        "openai",
        True,
    )
    sent = b"".join(each.body for each in collector.received)
    assert (b"A question" in sent, b"An answer" in sent) == (content == "true",) * 2
    assert model.key.encode() not in sent
    if content == "true":
        assert json.loads(said["gen_ai.input.messages"]) == [
            {"role": "user", "parts": [{"type": "text", "content": "A question"}]}
        ]
