"""A plug-in adds a model provider with one class."""

from pathlib import Path

import pytest
from pydantic_core import to_json

from sabar.contracts.connections import Allowance, Connection
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.transcript import ModelChoice, ModelRequest
from sabar.runtime.connections import kinds
from sabar.runtime.security.secrets import Credentials
from sabar_model_gateway.providers import Providers
from sabar_model_gateway.providers.visible_text import VisibleText
from tests.model_gateway.acme_models import AcmeModels, signature
from tests.model_gateway.caller import user
from tests.support.deployment import Deployment
from tests.support.flows import answer_to, order_help, question
from tests.support.provider import Fail, Say
from tests.support.user import User, ok

KEY, SIGNING_KEY = "acme-0123456789", "sign-abcdefghijkl"


def as_acme(provider, script):
    """Make the scripted provider take Acme's credentials, and no others."""

    def checked(seen):
        sent = (seen.headers.get(name) for name in ("X-Acme-Key", "X-Acme-Signature"))
        is_acme = (*sent,) == (KEY, signature(SIGNING_KEY, to_json(seen.body)))
        return script(seen) if is_acme and "Authorization" not in seen.headers else Fail(401)

    provider.key, provider.script = None, checked


@pytest.fixture
def credentials(monkeypatch):
    installed = {**kinds.installed_kinds(), "acme": AcmeModels}
    monkeypatch.setattr(kinds, "installed_kinds", lambda: installed)

    def made(signing_key=SIGNING_KEY, **fields):
        allowance = Allowance(private=True, http=True)
        connection = Connection(name="main", provider="acme", allowance=allowance, **fields)
        return Credentials(connection, KEY, {"signing_key": signing_key})

    return made


async def test_the_kind_chooses_the_format_and_authenticates(egress, provider, wire, credentials):
    as_acme(provider, lambda _: Say('{"ok": true}'))
    fields = {"base_url": provider.base_url(wire), "speaks": wire, "regions": ["eu"]}
    request = ModelRequest(
        choice=ModelChoice(connection="main", model="small-1"),
        messages=(user("Hello"),),
        output={"type": "object", "properties": {"ok": {"type": "boolean"}}, "required": ["ok"]},
    )

    async def ask(signing_key):
        async def ignore(_): ...

        providers = Providers(egress, Limits())
        return await providers.complete(request, credentials(signing_key, **fields), ignore)

    assert (await ask(SIGNING_KEY)).message.text == '{"ok": true}'
    [seen] = provider.requests
    # Its traits say that it shows the schema itself, so the instructions do not.
    assert (seen.wire, seen.instructions, bool(seen.output)) == (wire, "", True)
    with pytest.raises(SabarError) as refused:
        await ask("another-signing-key")
    assert refused.value.failure.code == "provider_auth"


def test_none_of_its_secrets_is_streamed(credentials):
    visible = VisibleText(credentials())
    shown = "".join(map(visible.add, f"Use {KEY} and {SIGNING_KEY}.")) + visible.rest()
    assert shown == "Use [secret] and [secret]."


async def test_an_installed_kind_serves_an_agent_at_its_default_address(tmp_path, model, shop):
    info = tmp_path / "acme-1.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sabar.connections]\nacme = acme:AcmeModels\n")
    source = Path(__file__).with_name("acme_models.py").read_text()
    address = model.base_url("chat_completions")
    (tmp_path / "acme.py").write_text(source.replace("https://models.acme.example/v1", address))
    as_acme(model, model.script)

    with Deployment(tmp_path / "data", PYTHONPATH=str(tmp_path)) as deployment:
        sabar = deployment.all_in_one()
        sabar.start()
        async with User(sabar.url, deployment.admin_key) as author:
            await author.connect("acme", "acme", secret=KEY, signing_key=SIGNING_KEY)
            await author.connect("shop", "http", base_url=shop.url)
            listed = ok(await author.api.get("/connections/acme/models"))
            await author.publish(order_help(mini={"connection": "acme"}))
            answer = (await author.hook("orders", json=question("A-1"))).json()
    assert [each["id"] for each in listed["items"]] == ["small-1"]
    assert (answer["status"], answer["last_output"]) == ("succeeded", answer_to("A-1"))
