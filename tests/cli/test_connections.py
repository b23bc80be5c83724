from tests.support.flows import one_step


async def test_a_connection_is_added_allowed_used_and_removed(sabar, user, deployment, shop):
    options = ("--provider", "HTTP", "--base-url", shop.url, "--secret", "-")
    added = await sabar("connections", "add", "shop", *options, stdin="s3cret-value\n")
    allow = ("connections", "allow", "shop", "--private", "--http")
    assert "(forbidden)" in (await sabar(*allow, status=1)).err
    await sabar(*allow, "--org", user.org, SABAR_API_KEY=deployment.admin_key)

    await user.publish(one_step(type="http", connection="shop", url="/orders/1"))
    assert (await user.run())["status"] == "succeeded"
    assert shop.received[0].headers["authorization"] == "Bearer s3cret-value"

    listed = await sabar("connections", "--json")
    assert listed.json["items"][0]["allowance"] == {"private": True, "http": True}
    assert "s3cret" not in added.out + listed.out
    await sabar("connections", "remove", "shop")
    assert (await user.api.get("/connections")).json()["items"] == []


async def test_the_local_key_goes_to_no_other_server(offline, tmp_path, shop, closed_port):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "admin.key").write_text("local-key")
    (tmp_path / "data" / "url").write_text(f"http://127.0.0.1:{closed_port}")
    result = await offline("connections", SABAR_URL=shop.url, status=1)
    assert "not as Sabar does" in result.err
    assert "authorization" not in shop.received[0].headers


async def test_a_model_connection_is_tested_listed_priced_and_limited(sabar, author, model):
    model.models = {"a/small": {"tools": True}, "large": {}}
    assert "Models listed: 2" in (await sabar("connections", "test", "openai")).out
    price = ("connections", "price", "openai", "a/small")
    assert "--output" in (await sabar(*price, "--input", "1", status=1)).err
    await sabar(*price, "--input", "0.25", "--output", "2")
    _, small, large = (await sabar("connections", "models", "openai")).out.splitlines()
    assert small.split()[:2] == ["a/small", "confirmed"]
    assert (small.endswith("$0.25 in, $2 out"), large.endswith("unknown")) == (True, True)
    await sabar(*price, "--remove")
    listed = await sabar("connections", "models", "openai", "--json")
    assert listed.json["items"][0]["price"] is None

    change = ("connections", "change", "openai", "--max-concurrency")
    assert (
        "4 at once, 60 a minute" in (await sabar(*change, "4", "--requests-per-minute", "60")).out
    )
    changed = (await sabar(*change, "0", "--json")).json
    assert (changed["max_concurrency"], changed["requests_per_minute"]) == (None, 60)

    model.key = "another"
    assert "(provider_auth)" in (await sabar("connections", "test", "openai", status=1)).err
