"""`sabar bulk` and `sabar runs retry --latest`."""

from tests.bulk.orders import failed_runs, orders


async def test_a_night_s_failures_are_previewed_confirmed_and_mended(sabar, author, shop):
    first, _ = await failed_runs(author, shop, 2)
    await author.publish(orders())
    assert f"replaces {first}" in (await sabar("runs", "retry", first, "--latest")).out

    words = "bulk", "retry", "--workflow", "flow", "--latest"
    refused = await sabar(*words, status=1, stdin="n\n")
    assert "Runs that match: 2" in refused.out
    assert "1 already_replaced" in refused.out
    assert shop.paths.count("/ship") == 1
    job = (await sabar(*words, "--yes", "--json")).json
    assert (job["status"], job["done"], job["skipped"]) == ("finished", 1, 1)
    assert first in (await sabar("bulk", "skipped", job["id"])).out
    assert "retry, latest" in (await sabar("bulk")).out
