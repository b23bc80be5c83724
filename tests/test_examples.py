"""Each file in examples/, published as it is written and used as its comment says."""

import json
from datetime import UTC, datetime

import pytest
from standardwebhooks import Webhook

from sabar.blocks.catalog import installed_blocks
from sabar.contracts.limits import Limits
from sabar.engine.definition import source
from sabar.engine.validation import validate
from tests.support.approvals import decide, pending
from tests.support.documents import pdf, upload
from tests.support.flows import EXAMPLES
from tests.support.provider import Call, Fail, Say, in_order
from tests.support.user import ok

PNG = b"\x89PNG\r\n\x1a\n" + bytes(40)


async def apply(author, name):
    ok(await author.api.put(f"/workflows/{name}", content=(EXAMPLES / f"{name}.yaml").read_bytes()))
    ok(await author.api.post(f"/workflows/{name}/publish"))
    return {"Authorization": f"Bearer {author.key}"}


@pytest.mark.parametrize("file", sorted(EXAMPLES.glob("*.yaml")), ids=lambda file: file.stem)
def test_none_has_a_finding(file):
    report = validate(source.read(file.read_text(), Limits()), installed_blocks(), Limits())
    assert (report.errors, report.warnings) == ([], [])


@pytest.mark.parametrize(
    ("category", "confidence", "expected"),
    [
        ("billing", 0.9, {"action": "send", "queue": "billing", "reply": "Bonjour"}),
        ("technical", 0.5, {"action": "review", "queue": "technical", "reply": "Bonjour"}),
        ("spam", 1, {"action": "ignore"}),
    ],
)
async def test_support_triage(author, model, category, confidence, expected):
    draft = {"reply": "Bonjour", "urgent": False, "confidence": confidence}
    model.script = in_order(Say(json.dumps({"classification": category})), Say(json.dumps(draft)))
    key = await apply(author, "support-triage")
    result = ok(await author.hook("tickets", json={"text": "Ma facture ?"}, headers=key))
    assert result["last_output_parsed"] == expected
    for seen in model.requests:
        assert (seen.user, seen.body["reasoning"]["effort"]) == ("Ma facture ?", "low")
        assert (seen.body["text"]["format"]["strict"], seen.body["store"]) == (True, False)


async def test_assistant(author, model):
    model.script = in_order(Call("lookup", {"id": "A-1"}), Say("It is shipped."), Say("A-1."))
    await apply(author, "assistant")
    first = await author.run("Where is A-1?", "assistant")
    second = await author.run("Which one?", "assistant", conversation=first["conversation"])
    assert (first["last_output"], second["last_output"]) == ("It is shipped.", "A-1.")
    assert json.loads(model.requests[-1].tool_results[0]) == {"id": "A-1", "status": "shipped"}


@pytest.mark.parametrize("reviews", [["late", "great", "broken"], []])
async def test_review_digest(author, model, shop, reviews):
    model.script = lambda seen: Say(seen.user.upper())
    shop.answer = lambda _: {"reviews": reviews}
    await apply(author, "review-digest")
    run = await author.run(name="review-digest")
    posted = [json.loads(each.body)["text"] for each in shop.received if each.method == "POST"]
    assert (run["error"], posted) == (None, ['["LATE","GREAT","BROKEN"]'] if reviews else [])


async def test_review_digest_covers_the_window_of_a_failed_run(author, model, shop):
    shop.answer = lambda _: {"reviews": ["fine", "late"]}
    await apply(author, "review-digest")
    statuses = []
    for answer in (Fail(400), Say("Late."), Say("Late.")):
        model.script = lambda seen, answer=answer: answer if seen.user == "late" else Say("Fine.")
        statuses.append((await author.run(name="review-digest"))["status"])
    failed, second, third = (each.request.query for each in shop.received if each.method == "GET")
    assert statuses == ["failed", "succeeded", "succeeded"]
    assert (second["since"], third["since"]) == (failed["since"], second["until"])


async def test_receipt(author, model):
    found = {"merchant": "Acme", "total": 12.5, "lines": [{"label": "Tea", "amount": 12.5}]}
    model.script = in_order(Say(json.dumps(found | {"date": None, "currency": None})))
    key = await apply(author, "receipt")
    answer = await author.hook(
        "receipts", files={"photo": ("a.png", PNG, "image/png")}, headers=key
    )
    assert ok(answer) == found
    [seen] = model.requests
    assert seen.images == [("image/png", PNG)]
    assert seen.user == "Analyze the provided image input and respond to the user."

    model.script = lambda _: Say('{"merchant": "?"}')
    answer = await author.hook("receipts", content=PNG, headers=key | {"Content-Type": "image/png"})
    assert (answer.status_code, answer.json()["error"]["code"]) == (422, "invalid_output")


async def test_handbook(author, model):
    model.script = in_order(Call("search", {"query": "conges"}), Say("25 jours (rh.pdf, page 2)."))
    await apply(author, "handbook")
    await upload(author, "rh.pdf", pdf("Bienvenue.", "Vous avez 25 jours de congés."), "handbook")
    run = await author.run("Combien de congés ?", "handbook")
    assert "25 jours de congés" in model.requests[-1].tool_results[0]
    assert [(each["title"], each["place"]) for each in run["citations"]] == [("rh.pdf", "page 2")]


async def test_refunds(author, model, shop):
    secret, address = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", "customer@mail.example.org"
    asked = {"order": "A-7", "amount": 40, "email": "<EMAIL_1>"}
    model.script = in_order(Say('{"classification": "refund"}'), Call("refund", asked), Say("Done"))
    shop.answer = lambda got: {"receipt_sent_to": json.loads(got.body)["email"]}
    await author.connect("helpdesk", "signing", secret=secret)
    await apply(author, "refunds")

    body, now = json.dumps({"text": f"Refund A-7, 40 €. I am {address}"}), datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": "ticket-1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign("ticket-1", now, body),
    }
    run_id = ok(await author.hook("refunds", content=body, headers=headers))["run_id"]
    request = await pending(author, run_id)
    assert (request["arguments"]["email"], shop.received) == (address, [])
    ok(await decide(author, request, arguments=request["arguments"] | {"amount": 35}))
    assert (await author.ended(run_id))["last_output"] == "Done"
    assert [json.loads(each.body) for each in shop.received] == [
        {"order": "A-7", "amount": 35, "email": address}
    ]
    assert [seen.user for seen in model.requests if address in json.dumps(seen.body)] == []
