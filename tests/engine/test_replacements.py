"""What a replacement keeps of a failed run, how it goes on, and which runs are refused."""

from collections import Counter
from copy import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sabar.blocks.catalog import installed_blocks
from sabar.contracts import facts as f
from sabar.contracts.failures import THROTTLED, Failure
from sabar.contracts.messages import CallModel, RememberTurn, RunAction
from sabar.contracts.replacements import Predecessor, Skipped
from sabar.contracts.values import Output
from sabar.engine.definition.plan import Plan
from sabar.engine.machine.fold import fold
from sabar.engine.machine.state import RunState
from sabar.engine.replacements.outcomes import cut_off_writes
from sabar.engine.replacements.survey import Survey
from sabar.engine.replacements.takeover import Takeover
from tests.engine.simulation import (
    RUN,
    Simulation,
    agent_flow,
    asks,
    collect,
    http,
    loop,
    reply,
    set_state,
    split,
    start,
    tool,
    value,
)
from tests.engine.test_any_order import SEEDED, workflows
from tests.support.user import workflow

NOT_MADE = Failure(code=THROTTLED, message="")
REFUND = tool(effect="write", approval="never", block=http(method="POST", body="{args.id}"))


def post(body="", **keys):
    return http(method="POST", body=body, **keys)


def replaced(sim, nodes, results=None):
    """Give the started replacement. `results` are those of the writes that were cut off."""
    plan, survey = Plan.load(workflow(nodes), installed_blocks()), Survey(RunState(**RUN))
    for fact in sim.stored:
        survey.read(fact)
    takeover = Takeover(survey, sim.plan, plan, results or {}, sim.limits, sim.now)
    earlier = Predecessor(run="run_0", first_run="run_0", commits=1)
    origin = sim.state.origin.model_copy(update={"replaces": earlier})
    copied = (takeover.copy(fact, place, origin) for place, fact in enumerate(sim.stored))
    new = copy(sim)
    new.plan, new.sent, new.log = plan, [], [*filter(None, copied), *takeover.closing]
    new.state = fold(RunState(**RUN), new.stored)
    assert new.state.status == "queued"
    new.wake(1)
    return new


def refusal(sim, nodes, results=None):
    with pytest.raises(Skipped) as raised:
        replaced(sim, nodes, results)
    return raised.value.reason, raised.value.cause


def changed(nodes, **changes):
    merged = nodes | {id_: keys and nodes.get(id_, {}) | keys for id_, keys in changes.items()}
    return {id_: node for id_, node in merged.items() if node}


TWO_WRITES = {"start": start("charge"), "charge": post(next="mail"), "mail": post("{last_output}")}


def failed_at_mail(nodes=TWO_WRITES, code="http_status", **details):
    sim = Simulation(nodes, "hello")
    sim.returns("charge", "paid")
    sim.fails("mail", code, **details)
    return sim


def test_it_goes_on_at_the_failed_step_with_the_new_settings_and_links():
    mended = changed(TWO_WRITES, mail={"body": "{last_output} {run.id}", "next": "note"})
    new = replaced(failed_at_mail(), mended | {"note": value("sent")})
    assert [(each.step, each.action.settings["body"]) for each in new.sent] == [
        ("mail", "paid run_0")
    ]
    new.returns("mail", "ok")
    assert (new.run.status, new.run.last_output) == ("succeeded", "sent")
    assert [id_ for id_, step in new.steps.items() if step.reused] == ["charge"]


@pytest.mark.parametrize(
    ("retryable", "change", "keeps_key"),
    [
        (True, {}, True),
        (True, {"body": "new"}, True),
        (False, {}, True),
        (False, {"body": "new"}, False),
    ],
)
def test_a_write_keeps_its_key_unless_it_was_refused_and_has_changed(retryable, change, keeps_key):
    sim = failed_at_mail(retryable=retryable)
    [again] = replaced(sim, changed(TWO_WRITES, mail=change | {"retry": 1})).sent
    assert (again.first_run, again.call == sim.sent[-1].call) == ("run_0", keeps_key)


def test_a_write_that_may_have_been_done_is_not_sent_again():
    assert refusal(failed_at_mail(code="too_large"), TWO_WRITES)[0] == "outcome_unknown"
    in_doubt = failed_at_mail(code="outcome_unknown")
    in_doubt.decides("mail", "failed")
    assert refusal(in_doubt, TWO_WRITES)[0] == "outcome_unknown"

    idempotent = changed(TWO_WRITES, mail={"idempotent": True})
    cut = failed_at_mail(idempotent, "timeout", retryable=True, may_have_written=True)
    assert replaced(cut, idempotent).sent[0].call == cut.sent[-1].call
    assert refusal(cut, changed(idempotent, mail={"body": "new"}))[0] == "outcome_unknown"


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"start": {"next": "pay"}, "charge": None, "pay": post(next="mail")}, "'charge' is gone"),
        ({"charge": {"next": []}, "mail": None}, "'mail' is gone"),
        ({"charge": {"next": "new"}, "new": post(next="mail")}, "other links now lead to 'mail'"),
        ({"start": {"next": ["charge", "mail"]}}, "other links now lead to 'mail'"),
        ({"start": None, "go": start("charge")}, "its trigger 'start' is gone"),
        ({"start": {"input_schema": {"type": "object"}}}, "refuses the run's input"),
    ],
)
def test_a_version_that_could_not_have_led_there_does_not_fit(changes, reason):
    code, cause = refusal(failed_at_mail(), changed(TWO_WRITES, **changes))
    assert (code, reason in cause, "hello" in cause) == ("does_not_fit", True, False)


def test_only_a_step_that_has_done_nothing_may_change_its_type():
    inline = TWO_WRITES | {"mail": value("no mail")}
    assert replaced(failed_at_mail(), inline).run.last_output == "no mail"
    assert "was of the type http" in refusal(failed_at_mail(retryable=True), inline)[1]
    assert (
        "'charge' was of"
        in refusal(failed_at_mail(), TWO_WRITES | {"charge": value(1, next="mail")})[1]
    )


def test_the_new_version_s_order_decides_between_branches():
    nodes = {"start": start("gate"), "gate": {"type": "if", "condition": "true"}}
    nodes |= {"a": value(1), "b": value(2), "c": value(3)}
    nodes["gate"]["next"] = {"else": ["a", "b", "c"], "then": "set"}
    nodes |= {"set": set_state({"x": "old"}, next="call"), "call": http()}
    sim = Simulation(nodes)
    sim.fails("call")
    mended = changed(nodes, a=None, b=None, c=None, call={"next": "end"})
    mended |= {"gate": nodes["gate"] | {"next": {"then": "set"}}, "end": set_state({"x": "new"})}
    new = replaced(sim, mended)
    new.returns("call", "ok")
    assert new.run.state == {"x": "new"}


def test_an_agent_keeps_its_transcript_under_the_new_model_instructions_and_tools():
    sim = Simulation(agent_flow({"instructions": "Old"}, refund=REFUND), "Refund A")
    sim.replies("agent", asks("refund", {"id": "A"}))
    sim.returns("agent", "refunded")
    sim.fails("agent", "model_not_found")
    mended = agent_flow(
        {"instructions": "New for {input}"}, {"model": "big"}, refund=REFUND, find=tool()
    )
    new = replaced(sim, mended)

    [call] = new.sent
    request = call.request
    assert (request.choice.model, request.instructions) == ("big", "New for Refund A")
    assert [each.name for each in request.tools] == ["refund", "find"]
    assert [each.text for each in request.messages] == ["Refund A", "", "refunded"]
    new.replies("agent", "Done")
    assert (new.run.last_output, new.run.usage.input_tokens) == ("Done", 10)
    assert new.steps["agent"].input["instructions"] == "New for Refund A"

    renamed = agent_flow(give_back=REFUND)
    assert "could repeat it" in refusal(sim, renamed)[1]
    guarded = agent_flow({"guard": {"checks": {"pii": True}}}, refund=REFUND)
    assert "masks or guards" in refusal(sim, guarded)[1]


def test_an_agent_that_had_no_reply_begins_afresh():
    sim = Simulation(agent_flow({"message": "Old"}))
    sim.fails("agent", "model_not_found")
    [call] = replaced(sim, agent_flow({"message": "New"})).sent
    assert [each.text for each in call.request.messages] == ["New"]


def test_answers_that_did_not_fit_the_old_schema_are_dropped():
    nodes = agent_flow(
        {"uses": {"model": "model", "tools": ["refund"], "output": "shape"}}, refund=REFUND
    )
    sim = Simulation(
        nodes | {"shape": {"type": "output_format", "schema": {"type": "object"}}}, "Hi"
    )
    sim.replies("agent", asks("refund", {"id": "A"}))
    sim.returns("agent", "refunded")
    while not sim.state.ended:
        sim.replies("agent", "Not JSON")
    [call] = replaced(sim, agent_flow(refund=REFUND)).sent
    assert (call.request.messages[-1].text, call.request.answer_only) == ("refunded", False)


def beside_a_failure(nodes):
    return nodes | {"start": start("agent", "other"), "other": http()}


def test_of_several_tool_calls_only_those_with_no_result_are_made():
    nodes = beside_a_failure(agent_flow(refund=REFUND))
    sim = Simulation(nodes, "Hi")
    sim.replies("agent", *(asks("refund", {"id": id_}) for id_ in "ABC"))
    sim.returns("agent", "A done")
    cut_off = sim.call("agent")
    sim.fails("other")

    assert refusal(sim, nodes, {"agent": None})[0] == "outcome_unknown"
    for result, next_id in (({"output": Output(raw="B done")}, "C"), ({"failure": NOT_MADE}, "B")):
        new = replaced(sim, nodes, {"agent": cut_off.finished(**result)})
        assert new.call("agent").action.settings["body"] == next_id


def test_an_approval_of_a_tool_call_holds_only_for_the_same_tool():
    asking = REFUND | {"approval": "always"}
    nodes = beside_a_failure(agent_flow(refund=asking))
    other = changed(nodes, refund={"block": post("twice {args.id}")})

    def approved(**verdict):
        sim = Simulation(nodes, "Hi")
        sim.replies("agent", asks("refund", {"id": "A"}))
        sim.decides("agent", "approved", **verdict)
        results = {"agent": sim.call("agent").finished(failure=NOT_MADE)}
        sim.fails("other")
        return sim, results

    sim, results = approved()
    assert replaced(sim, nodes, results).call("agent").kind == "run_action"
    assert replaced(sim, other, results).call("agent").kind == "ask_person"
    sim, results = approved(edited=True, arguments={"id": "B"})
    assert replaced(sim, nodes, results).call("agent").action.settings["body"] == "B"
    assert refusal(sim, other, results)[0] == "approval_outdated"


def test_an_approval_step_does_not_cover_a_write_that_has_changed():
    nodes = {"start": start("ok"), "ok": {"type": "approval", "next": {"approved": "read"}}}
    nodes |= {"read": http(next="pay"), "pay": post("10", next="show"), "show": value("paid")}
    sim = Simulation(nodes, "Hi")
    sim.decides("ok", "approved")
    sim.fails("read")
    harmless = changed(nodes, read={"retry": 3}, show={"value": "done"})
    assert replaced(sim, harmless).awaiting() == ["read"]
    for change in ({"pay": {"body": "1000"}}, {"read": {"url": "https://other.example/"}}):
        assert refusal(sim, changed(nodes, **change))[0] == "approval_outdated"


def test_a_split_goes_on_with_its_failed_cut_off_and_unopened_items():
    nodes = {"start": start("each"), "each": split("send", concurrency=4, failed_items="fail")}
    nodes |= {"send": post("old {input}", next="all"), "all": collect()}
    sim = Simulation(nodes, [0, 1, 2, 3, 4, 5])
    sim.returns("send[0]", "r0")
    cut = {f"send[{n}]": sim.call(f"send[{n}]") for n in (2, 3, 4)}
    sim.fails("send[1]")
    refused = Failure(code="http_status", message="400")
    endings = {"output": Output(raw="r2")}, {"failure": refused}, {"failure": NOT_MADE}
    results = {
        id_: call.finished(**how) for (id_, call), how in zip(cut.items(), endings, strict=True)
    }

    new = replaced(sim, changed(nodes, send={"body": "new {input}"}), results)
    assert sorted(each.action.settings["body"] for each in new.sent) == [
        f"new {n}" for n in (1, 3, 4, 5)
    ]
    for n in (1, 3, 4, 5):
        new.returns(f"send[{n}]", f"r{n}")
    assert new.run.last_output_parsed == [f"r{n}" for n in range(6)]


def test_a_loop_goes_on_in_its_iteration_and_can_be_replaced_again():
    nodes = {"start": start("again"), "again": loop("{item.iteration} < 3", "send")}
    nodes["send"] = post("{item.iteration}", next="again")
    sim = Simulation(nodes)
    for number in range(3):
        assert sim.awaiting() == [f"send[{number}]"]
        sim.fails(f"send[{number}]")
        sim = replaced(sim, nodes)
        sim.returns(f"send[{number}]", "ok")
        assert sim.sent[0].step == f"send[{number}]"
    assert sim.run.status == "succeeded"


def test_a_replaced_run_takes_no_retry():
    sim = failed_at_mail()
    sim.state = fold(sim.state, [f.RunReplaced(at=0, by="run_2", version=2, definition="")])
    assert sim.retry() == []


class World:
    """Answers every call, and counts the writes that it has really made."""

    def __init__(self):
        self.writes = Counter()

    def answer(self, command):
        if isinstance(command, RememberTurn):
            return command.finished()
        if isinstance(command, CallModel):
            results = sum(each.role == "tool" for each in command.request.messages)
            wanted = [asks("lookup", {"id": str(number)}) for number in range(results, 3)]
            return command.finished(reply=reply(*wanted[:2] or ["done"]))
        if command.action.writes:
            self.writes[command.step, repr(command.action.settings.get("query"))] += 1
        return command.finished(output=Output(raw="ok"))

    def run(self, sim, random, calls=None):
        """Until the run ends. After `calls` answers, the next call that can fail the run does."""
        while not sim.state.ended:
            if not sim.awaiting():
                sim.wake()
                continue
            command = sim.call(random.choice(sim.awaiting()))
            is_tool = isinstance(command, RunAction) and command.node != command.step.split("[")[0]
            if (
                calls is not None
                and calls <= 0
                and not (is_tool or isinstance(command, RememberTurn))
            ):
                sim.deliver(command.finished(failure=Failure(code="http_status", message="400")))
            else:
                sim.deliver(self.answer(command))
                calls = calls and calls - 1

    def cut_off(self, sim, random):
        """Each write that was under way was either made after all, or never begun."""
        commands = (sim.call(step.id) for step, _ in cut_off_writes(sim.state))
        return {
            each.step: self.answer(each)
            if random.random() < 0.5
            else each.finished(failure=NOT_MADE)
            for each in commands
        }


def with_writing_tool(nodes, version):
    """Every failure fails the run, and each version has other requests, prompts and models."""
    by_type = {
        "http": {"url": f"https://shop.example/v{version}"},
        "agent": {"instructions": f"Version {version}"},
        "chat_model": {"model": f"model-{version}"},
        "split": {"failed_items": "fail"},
        "tool": REFUND
        | {"block": post(url=f"https://shop.example/v{version}", query={"id": "{args.id}"})},
    }
    return {id_: node | by_type.get(node["type"], {}) for id_, node in nodes.items()}


@settings(SEEDED, max_examples=60)
@given(workflows(["fail"]), st.randoms(use_true_random=True))
def test_replacements_make_each_write_of_a_healthy_run_exactly_once(nodes, random):
    healthy, world = World(), World()
    whole = Simulation(with_writing_tool(nodes, 0), "hello")
    healthy.run(whole, random)

    sim = Simulation(with_writing_tool(nodes, 0), "hello")
    for version in (1, 2, 3):
        world.run(sim, random, random.randrange(len(whole.sent) + 1) // version)
        if sim.state.status == "failed":
            sim = replaced(sim, with_writing_tool(nodes, version), world.cut_off(sim, random))
    world.run(sim, random)

    assert sim.state.status == "succeeded"
    assert world.writes == healthy.writes
    assert set(world.writes.values()) <= {1}
    assert (sim.run.outputs, sim.run.state) == (whole.run.outputs, whole.run.state)
    assert fold(RunState(**RUN), sim.stored) == sim.state
    assert {step.status for step in sim.steps.values()} <= {"succeeded", "skipped"}
