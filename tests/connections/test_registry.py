"""Which connection kinds are installed, and what makes one faulty."""

import sys

import pytest

from sabar.contracts.connections import DEFAULT_ADDRESSES, MODEL_PROVIDERS
from sabar.contracts.failures import SabarError
from sabar.runtime.connections.kinds import installed_kinds
from sabar.sdk import ANY_MODEL_PROVIDER

KIND = "from sabar.sdk import *\nclass It(ConnectionKind):\n  title = 'It'\n  "


@pytest.mark.parametrize(
    ("name", "code", "reason"),
    [
        ("http", KIND, "has that type too"),
        ("Loud", KIND, "in lower case"),
        ("mine", "import not_installed", "No module named 'not_installed'"),
        ("mine", "class It: ...", "does not derive from"),
        ("mine", "from sabar.sdk import ConnectionKind as It", "it lacks `title`"),
        ("mine", "from sabar.sdk import BearerModelKind as It", "it lacks `wire_format`"),
        ("mine", KIND + "allowance: bool", "`allowance` is a key of every connection"),
        ("mine", KIND + "secrets: Secret", "`secrets` is a key of every connection"),
        ("mine", KIND + "base_url: str", "`base_url` has one type"),
        ("mine", KIND + "secret: str", "`secret` has one type"),
        ("mine", KIND + "username: Secret", "`username` has one type"),
        ("mine", KIND + "keys: list[Secret]", "`keys` holds a secret"),
        ("mine", KIND + "key: Secret = 'built-in'", "no default but None"),
    ],
)
def test_a_faulty_kind_is_named_with_its_package(install, tmp_path, name, code, reason):
    (tmp_path / "faulty_kind.py").write_text(code)
    install({name: "faulty_kind:It"})
    sys.modules.pop("faulty_kind", None)
    with pytest.raises(SabarError, match=f"'{name}' of the package plugged") as caught:
        installed_kinds()
    assert reason in str(caught.value)


def test_a_plug_ins_model_provider_is_any_model_provider(kinds):
    providers = tuple(ANY_MODEL_PROVIDER)
    assert providers[: len(MODEL_PROVIDERS)] == MODEL_PROVIDERS
    assert ("acme" in providers, "vault" in providers) == (True, False)


def test_the_built_in_kinds_keep_the_released_addresses():
    addresses = {name: installed_kinds()[name].default_address() for name in DEFAULT_ADDRESSES}
    assert addresses == DEFAULT_ADDRESSES
