from tests.support.approvals import refund_then_report, refunds


async def test_a_request_is_listed_shown_and_approved_with_other_arguments(
    sabar, author, model, shop
):
    model.script = refund_then_report
    await author.publish(refunds())
    run = await author.run("Refund me")
    request_id = run["awaiting"][0]["approval"]
    assert request_id in (await sabar("approvals")).out
    assert '"amount": 30' in (await sabar("approvals", "show", request_id)).out
    refused = await sabar("approvals", "approve", request_id, "--arguments", "{}", status=1)
    assert "amount" in refused.err
    await sabar("approvals", "approve", request_id, "--arguments", '{"amount": 4}')
    shown = await sabar("runs", "show", run["id"])
    assert 'person refund {"amount": 30}' in shown.out
    assert (f"sabar approvals approve {request_id}" in shown.out, shop.paths) == (
        True,
        ["/refunds/4"],
    )
