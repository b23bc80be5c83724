"""Alert rules through the API and the command line, on the running platform."""

import base64
import json

import pytest
from aiohttp import web
from pydantic import ValidationError
from standardwebhooks import Webhook

from sabar.contracts.alerts import ALERT_HEADER, AlertRule
from tests.cli.terminal import Terminal
from tests.support.flows import agent_with, one_step
from tests.support.provider import Say
from tests.support.user import ok, refusal
from tests.support.waiting import until

SIGNING = "whsec_" + base64.b64encode(b"a secret of enough bytes").decode()
TOKEN = "T0KEN0123456789abcdef"
QUICK = {"failure_rate": {"least_runs": 1, "threshold": 0.9}, "over_after": 0}


async def put(user, name="ops", **rule):
    """Saving a rule has it checked at once."""
    return await user.api.put(f"/alerts/{name}", json=rule)


async def incidents(user, **params):
    return ok(await user.api.get("/incidents", params=params))["items"]


async def counts(user):
    return tuple(ok(await user.api.get("/incidents/counts")).values())


@pytest.mark.parametrize(
    ("given", "conditions"),
    [
        ({}, ["failure_rate", "backlog", "old_approvals", "connection"]),
        ({"backlog": False}, ["failure_rate", "old_approvals", "connection"]),
        ({"backlog": True, "spend": None}, ["backlog"]),
        ({"silence": {"after": "2h"}}, ["silence"]),
    ],
)
def test_a_rule_watches_what_it_names_or_else_the_usual(given, conditions):
    rule = AlertRule.model_validate(given)
    assert rule.conditions() == conditions
    assert AlertRule.model_validate(rule.model_dump(mode="json")) == rule


@pytest.mark.parametrize(
    "given",
    [
        {"failure_rate": {"threshold": 20}},
        {"silence": True},
        {"spend": {}},
        {"backlog": {"age": None}},
        {"notify": {"connection": "mail", "to": "a@x.test\r\nBcc: b@x.test"}},
        dict.fromkeys(("failure_rate", "backlog", "old_approvals", "connection"), False),
    ],
)
def test_a_rule_that_could_not_work_is_refused(given):
    with pytest.raises(ValidationError):
        AlertRule.model_validate(given)


async def test_an_incident_reaches_each_destination_once_and_feeds_no_other(author, mailbox, shop):
    await author.connect("signed", "signing", base_url=f"{shop.url}/signed", secret=SIGNING)
    await author.connect("hidden", "webhook", base_url=shop.url, secret=f"{shop.url}/in/{TOKEN}")
    await author.connect("own", "http", base_url=f"{author.url}/hooks/{author.org}/in")
    hook = {"type": "webhook", "path": "in", "auth": "none", "next": "step"}
    await author.publish({"hook": hook, "step": {"type": "fail"}}, "pager")
    await author.publish({"failed": {"type": "run_failed", "workflows": "pager"}}, "handler")
    await author.publish(one_step(type="fail", code="no_stock"))
    await author.ended((await author.start())["id"])
    notify = [{"connection": name} for name in ("signed", "hidden", "own")]
    notify.append({"connection": "mail", "to": "ops@example.com"})
    ok(await put(author, "second", notify=notify[-1], **QUICK))
    await until(lambda: mailbox.letters)
    ok(await put(author, notify=notify, **QUICK))

    async def is_told():
        paged = await author.runs(workflow="pager", status="failed")
        return paged and len(shop.received) == 2

    await until(is_told)
    [incident], [letter] = await incidents(author, status="open"), mailbox.letters
    assert await counts(author) == (1, 0)
    assert letter["Subject"] == "[Sabar] New incident: Runs of 'flow' are failing"
    assert letter[ALERT_HEADER] == "alert.opened"
    assert "Its last run failed. The main error is 'no_stock'" in letter.get_content()
    assert f"{author.url}/runs?workflow=flow&status=failed&since=" in letter.get_content()
    assert len(ok(await author.api.get(incident["problems"][0]["path"]))["items"]) == 1
    hidden, signed = sorted(shop.received, key=lambda each: each.path)
    assert hidden.path == f"/in/{TOKEN}"
    event = Webhook(SIGNING).verify(signed.body, signed.headers)
    assert (event["type"], event["data"]["id"]) == ("alert.opened", incident["id"])

    await author.publish(one_step(type="transform", value=1))
    for _ in range(2):
        await author.ended((await author.start())["id"])
    ok(await put(author, notify=notify, **QUICK))
    await until(lambda: len(mailbox.letters) == 2 and len(shop.received) == 4)
    assert mailbox.letters[1]["Subject"] == "[Sabar] Incident over: Runs of 'flow' are failing"
    assert json.loads(shop.received[-1].body)["data"]["ending"] == "recovered"
    assert [each["status"] for each in await incidents(author)] == ["over"]
    assert await author.runs(workflow="handler") == []


async def test_a_test_shows_what_fails_and_no_secret(author, mailbox, shop, slack):
    await slack.connect(author)
    await author.connect("hidden", "webhook", base_url=shop.url, secret=f"{shop.url}/in/{TOKEN}")
    shop.answer = lambda received: web.Response(status=404, text=received.path)
    notify = [
        {"connection": "mail", "to": "ops@example.com"},
        {"connection": "slack", "to": await slack.open_channel()},
        {"connection": "hidden"},
    ]
    ok(await put(author, notify=notify))

    tested = await author.api.post("/alerts/ops/test")

    results = [(each["status"], each["error"]) for each in ok(tested)["notices"]]
    assert results == [("sent", None), ("sent", None), ("failed", "The receiver answered 404")]
    [post] = slack.called("chat.postMessage")
    assert post["text"].startswith("Test of the alert rule 'ops'")
    assert (await counts(author), await incidents(author)) == ((0, 1), [])
    shown = [await author.api.get(path) for path in ("/alerts", "/connections", "/audit")]
    assert ok(shown[0])["items"][0]["undelivered"][0]["connection"] == "hidden"
    assert not any(TOKEN in each.text for each in (tested, *shown))


async def test_spend_says_in_french_what_has_no_price(author, model, mailbox):
    model.script = lambda _: Say("Yes")
    await author.publish(agent_with())
    await author.ended((await author.start("Hello"))["id"])
    notify = {"connection": "mail", "to": "ops@example.com"}
    await until(lambda: author.runs(status="succeeded"))
    ok(await put(author, notify=notify, language="fr", spend={"cost": 5, "tokens": 1}))

    [letter] = await until(lambda: mailbox.letters)

    assert " ".join(letter["Subject"].split()) == (
        "[Sabar] Nouvel incident : La dépense du jour a atteint sa limite"
    )
    assert "faute de prix connu\u00a0: 1" in letter.get_content()

    async def warnings():
        return ok(await author.api.get("/alerts/ops"))["warnings"]

    assert "as a price is unknown: 1" in (await until(warnings))[0]


async def test_a_rule_is_checked_against_its_organisation(author, mailbox):
    await author.publish(one_step(type="http", connection="shop", url="/"))
    wrong = {
        "not_found": [{"workflow": "gone"}, {"notify": {"connection": "gone"}}],
        "wrong_connection": [{"notify": {"connection": "openai"}}],
        "invalid_setting": [{"notify": {"connection": "mail", "to": "nobody"}}],
        "invalid_request": [
            {"notify": {"connection": "mail"}},
            {"notify": {"connection": "shop", "to": "x"}},
        ],
    }
    for code, rules in wrong.items():
        assert [refusal(await put(author, **each))[1] for each in rules] == [code] * len(rules)
    elsewhere = {"name": "x", "provider": "webhook", "base_url": "https://a.test"}
    created = await author.api.post("/connections", json=elsewhere | {"secret": "https://b.test/x"})
    assert refusal(created)[1] == "invalid_request"

    rule = {"workflow": "flow", "notify": {"connection": "shop"}}
    [warning] = ok(await put(author, **rule))["warnings"]
    assert warning.startswith("An alert about the connection 'shop' would wait")
    stale = [await author.api.put(f"/alerts/ops?revision={n}", json=rule) for n in (0, 2)]
    assert [refusal(each)[1] for each in stale] == ["already_exists", "conflict"]
    for path in ("/workflows/flow", "/connections/shop"):
        deleted = await author.api.delete(path)
        assert "Alert rules that depend on it: ops" in deleted.headers["sabar-warning"]
    await author.publish(one_step(type="fail"))
    assert len(ok(await author.api.get("/alerts/ops"))["warnings"]) == 2
    assert len(ok(await put(author, **rule))["warnings"]) == 1


async def test_the_commands(author, mailbox, tmp_path):
    sabar = Terminal(tmp_path, SABAR_URL=author.url, SABAR_API_KEY=author.key)
    await author.publish(one_step(type="fail"))
    await author.ended((await author.start())["id"])
    on = ["--on", "failure-rate:threshold=50%,least_runs=1", "--on", "silence:after=2h"]

    made = await sabar("alerts", "set", "ops", "--to", "mail:ops@example.com", *on)

    assert "failure_rate:threshold=0.5,window=900,least_runs=1" in made.out
    await until(lambda: mailbox.letters)
    assert "ops: Runs of 'flow' are failing" in (await sabar("alerts", "incidents", "--open")).out
    mailbox.answer = lambda: "550 No such mailbox"
    assert "550 No such" in (await sabar("alerts", "test", "ops", status=1)).out
    await sabar("alerts", "disable", "ops")
    listed = await sabar("alerts")
    assert listed.out.split()[-3:] == ["failure_rate,silence", "mail:ops@example.com", "off"]
    assert "550 No such mailbox" in listed.err
    refused = await sabar("alerts", "set", "x", "--on", "silence:after", status=1)
    assert "and not 'after'" in refused.err
    await sabar("alerts", "remove", "ops")
    actions = [each["action"] for each in ok(await author.api.get("/audit?action=alert"))["items"]]
    assert actions == ["alert.removed", "alert.set", "alert.tested", "alert.set"]
