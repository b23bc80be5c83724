"""Writes the reference of connection kinds from their schemas. `make proto` runs it."""

from pathlib import Path

from proto.reference import default_cell, types_cell
from sabar.contracts.base import Json
from sabar.contracts.connections import ConnectionType
from sabar.runtime.connections.kinds import installed_kinds
from sabar.runtime.connections.schemas import describe_kinds

PAGE = Path(__file__).parents[1] / "docs/reference/connections.md"

_INTRODUCTION = """\
# Connection kinds

<!-- `make proto` writes this page from the kinds' schemas. -->

These are the built-in kinds of [connection](../guides/connections.md), and their fields.
`sabar connections kinds` also lists those that plug-ins have added to your server.

```sh
sabar connections add shop --provider http --base-url https://api.example.com --secret -
```

Each field is a key of the API's body, a control of the Connections screen, and an option of
[`sabar connections add`](cli.md#a-connections-options): `base_url` is `--base-url`.

A secret is stored encrypted and is never shown again. Changing an address drops the connection's
secrets and its [allowance](../operations/security.md#outgoing-calls).
"""
_HEAD = "| Field | On the screen | Takes | Default | Meaning |\n|---|---|---|---|---|\n"


def _takes(field: Json, definitions: Json) -> str:
    if field.get("writeOnly"):
        return "a secret of one or more lines" if field.get("x-multiline") else "a secret"
    if field.get("x-address"):
        return "an address: " + " or ".join(f"`{scheme}://`" for scheme in field["x-schemes"])
    return types_cell(field, definitions)


def _section(kind: ConnectionType) -> str:
    schema, rows = kind.fields_schema, ""
    for name, field in schema["properties"].items():
        meaning = " ".join(field.get("description", "").split())
        if field.get("x-bound-to-address"):
            meaning += " A new address resets it."
        default = default_cell(field, required=name in schema.get("required", ()))
        takes = _takes(field, schema.get("$defs"))
        rows += f"| `{name}` | {field['title']} | {takes} | {default} | {meaning} |\n"
    untested = "" if schema["x-testable"] else " It has no test."
    summary = f"**{kind.title}.** {schema['description']}{untested}"
    return f"\n## `{kind.provider}`\n\n{summary}\n\n{_HEAD}{rows}"


def page() -> str:
    ours = {n for n, kind in installed_kinds().items() if kind.__module__.startswith("sabar.")}
    return _INTRODUCTION + "".join(_section(k) for k in describe_kinds() if k.provider in ours)


if __name__ == "__main__":
    PAGE.write_text(page())
