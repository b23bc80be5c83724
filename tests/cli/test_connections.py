from tests.support.flows import one_step


async def test_the_advised_allowance_keeps_what_was_allowed(sabar, user, deployment, mailbox):
    async def allow(flag):
        words = "connections", "allow", "post", flag, "--org", user.org
        return (await sabar(*words, SABAR_API_KEY=deployment.admin_key)).err

    options = "--provider", "smtp", "--base-url", mailbox.url, "--sender", "shop@example.com"
    await sabar("connections", "add", "post", *options)
    assert await allow("--private") == ""
    assert "--private was not given, so it is no longer allowed" in await allow("--http")
    refused = await sabar("connections", "test", "post", status=1)
    assert "`sabar connections allow post --private --http`" in refused.err


async def test_a_refusal_names_options(sabar):
    add = "connections", "add", "crm", "--provider"
    refused = await sabar(*add, "postgres", "--base-url", "postgres://a:b@127.0.0.1/c", status=1)
    assert refused.err.startswith("error (invalid_request): --base-url: leave out credentials")
    assert "body" not in refused.err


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
    assert "--cached-input" in (await sabar(*price, "--input", "0.25", "--output", "2")).out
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


async def test_help_shows_a_kind_s_options_with_no_server(offline):
    every = (await offline("connections", "change", "--help")).out
    assert all(flag in every for flag in ("--host-key", "--sender", "--secret-env"))
    ssh = (await offline("connections", "add", "--provider", "ssh", "--help")).out
    assert ("--host-key" in ssh, "--sender" in ssh) == (True, False)


async def test_the_released_options_work_on_any_kind(sabar):
    add = ("connections", "add", "llm", "--provider", "openai", "--secret-env", "KEY")
    assert "KEY is not set" in (await sabar(*add, status=1, KEY="")).err
    wrong = await sabar(*add, "--max-concurrency", "x", status=2, KEY="dummy")
    assert "not a valid integer" in wrong.err
    added = await sabar(*add, "--sender", "a@example.com", "--host-key", "", KEY="dummy")
    assert "`sender` has no effect" in added.err
    refused = await sabar("connections", "change", "llm", "--base-url", "nowhere", status=1)
    assert "(invalid_request)" in refused.err
    cleared = await sabar("connections", "change", "llm", "--unset", "sender", "--json")
    assert (cleared.json["sender"], cleared.json["has_secret"]) == (None, True)
    moved = await sabar("connections", "change", "llm", "--base-url", "http://127.0.0.1:1")
    assert "the new address dropped: secret" in moved.err


async def test_the_parts_of_auth_are_options_and_a_change_keeps_the_others(sabar, shop):
    add = ("connections", "add", "crm", "--provider", "http", "--base-url", shop.url)
    unclear = await sabar(*add, "--auth-name", "key", status=1)
    assert "Also give --auth header or query" in unclear.err
    add += ("--auth-grant", "client_credentials", "--auth-token-url", f"{shop.url}/token")
    await sabar(*add, "--auth-client-id", "007", "--auth-scopes", "a", "--secret", "dummy")

    change = ("connections", "change", "crm", "--json")
    changed = (await sabar(*change, "--auth-scopes", "read,write", "--auth-key-id", "k")).json
    auth = changed["auth"]
    assert (auth["client_id"], auth["scopes"], auth["key_id"]) == ("007", ["read", "write"], "k")
    assert changed["has_secret"]
    cleared = (await sabar(*change, "--unset", "auth-key-id")).json["auth"]
    assert (cleared.get("key_id"), cleared["client_id"]) == (None, "007")
    other = await sabar(*change, "--auth", "query", "--auth-name", "key")
    assert other.json["auth"] == {"type": "query", "name": "key"}
