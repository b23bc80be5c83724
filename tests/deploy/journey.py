"""One run through every service and both pools."""

from tests.support.approvals import decide, pending, refund_then_report, refunds
from tests.support.user import ok

QUESTION = "Refund the order of ada@example.com"
NODES = refunds() | {
    "start": {"type": "webhook", "path": "in", "auth": "none", "next": "hide"},
    "hide": {"type": "guardrails", "mode": "mask", "checks": {"pii": True}, "next": "helper"},
    "shout": {
        "type": "code",
        "input": "{last_output}",
        "code": "def main(text): return text.upper()",
    },
}
NODES["helper"]["next"] = "shout"


async def refund(user, model, shop, **options):
    model.script, shop.answer = refund_then_report, lambda _: "refunded"
    await user.connect_model(model)
    await user.connect("shop", "http", base_url=shop.url)
    await user.publish(NODES, "refunds")
    run_id = ok(await user.hook(content=QUESTION, **options))["run_id"]
    ok(await decide(user, await pending(user, run_id)))
    run = await user.ended(run_id)
    assert (run["error"], run["last_output"]) == (None, '"REFUNDED"')
    assert shop.paths == ["/refunds/30"]
    return run
