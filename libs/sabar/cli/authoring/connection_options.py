"""Turn the schemas of the server's connection kinds into command-line options."""

import inspect
import json
import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand, TyperOption

from sabar.cli.authoring.nested_fields import flat_fields, nested, option_name
from sabar.cli.common.client import Client
from sabar.cli.runs.files import upload_file
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError

_HELP_TIMEOUT_SECONDS = 3
_KINDS = f"{__name__}.kinds"
_METAVARS = {"integer": "INTEGER", "number": "NUMBER", "array": "JSON", "object": "JSON"}


@dataclass(frozen=True)
class _Option:
    flag: str
    field: str
    source: Literal["value", "env", "file", "mounted"]
    schemas: dict[str, Json]
    """The field's schema in each kind that has it, by provider."""

    def schema(self, provider: str) -> Json:
        # Another kind's field is sent all the same: the server warns of it or refuses it.
        return self.schemas.get(provider) or next(iter(self.schemas.values()))


class KindOptionsCommand(TyperCommand):
    """A command that also has an option for each field of each kind of connection."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        kinds = _fetch_kinds(for_help=ctx.resilient_parsing or "--help" in args)
        taken = {"--help", *(flag for param in self.params for flag in param.opts)}
        options = {f"field_{i}": each for i, each in enumerate(_options(kinds, taken))}
        providers = [kind["provider"] for kind in kinds]
        for param in self.params:
            if isinstance(param, TyperOption) and param.name == "provider":
                param.help = f"{', '.join(providers)}. With --help, shows only its options."
        chosen = _provider_in(args)
        self.params = [*self.params, *_params(options, chosen if chosen in providers else None)]
        rest = super().parse_args(ctx, args)
        given = [(option, ctx.params.pop(name, None)) for name, option in options.items()]
        ctx.meta[__name__] = [(option, value) for option, value in given if value is not None]
        ctx.meta[_KINDS] = {kind["provider"]: kind["schema"] for kind in kinds}
        return rest


def given_fields(
    context: typer.Context, provider: str, known: Json, unset: Sequence[str] = ()
) -> dict[str, Json]:
    """The fields that a `KindOptionsCommand` was given, in the types that this kind takes.

    A union such as `auth` is sent whole, so it is completed from `known`.
    """
    kind = context.meta[_KINDS].get(provider, {"properties": {}})
    fields = {option_name(field): field for field, _ in flat_fields(kind)}
    cleared = (fields.get(option_name(each), each.replace("-", "_")) for each in unset)
    return nested(dict.fromkeys(cleared) | _read_options(context, provider), kind, known)


def _read_options(context: typer.Context, provider: str) -> dict[str, Json]:
    given: list[tuple[_Option, str | bool]] = context.meta[__name__]
    piped = [o.flag for o, value in given if value == "-" and o.schema(provider).get("writeOnly")]
    if len(piped) > 1 and not sys.stdin.isatty():
        message = f"Standard input holds one secret. Use {piped[1]}-file or {piped[1]}-env"
        raise SabarError("invalid_request", message)
    # A secret's variable or file comes after its plain option, and so wins.
    latest = {option.field: (option, value) for option, value in given}
    return {
        field: value if isinstance(value, bool) else _read(option, option.schema(provider), value)
        for field, (option, value) in latest.items()
        # An empty variable in a script must not unpin a host's key.
        if not (value == "" and option.schema(provider).get("x-bound-to-address"))
    }


def _fetch_kinds(*, for_help: bool) -> list[Json]:
    """The server's kinds. For help, or a server too old to list them, those installed here."""
    try:
        patience = {"timeout": _HELP_TIMEOUT_SECONDS} if for_help else {}
        return Client.configured().listing("connection-kinds", **patience)
    except SabarError as error:
        if not for_help and error.failure.code != "not_found":
            raise
    # Imported late, as it doubles the time that the command takes to start.
    from sabar.runtime.connections.schemas import describe_kinds

    return [kind.model_dump(by_alias=True) for kind in describe_kinds()]


def _provider_in(args: Sequence[str]) -> str | None:
    words = [part for arg in args for part in arg.split("=", 1)]
    return next((value.lower() for flag, value in pairwise(words) if flag == "--provider"), None)


def _options(kinds: list[Json], taken: set[str]) -> Iterator[_Option]:
    fields: dict[str, dict[str, Json]] = {}
    for kind in kinds:
        for field, schema in flat_fields(kind["schema"]):
            fields.setdefault(field, {})[kind["provider"]] = schema
    flags = {f: option_name(f"field_{f}" if option_name(f) in taken else f) for f in fields}
    for field, schemas in fields.items():
        yield _Option(flags[field], field, "value", schemas)
        indirect = {
            provider: each
            for provider, each in schemas.items()
            if each.get("writeOnly") or each.get("x-multiline")
        }
        for source in ("env", "file"):
            if indirect and (flag := f"{flags[field]}-{source}") not in flags.values():
                yield _Option(flag, field, source, indirect)
        secret = {provider: each for provider, each in schemas.items() if each.get("writeOnly")}
        if secret and (flag := f"{flags[field]}-mounted") not in flags.values():
            yield _Option(flag, field, "mounted", secret)


def _params(options: dict[str, _Option], provider: str | None) -> list[Any]:
    """Have Typer build the options, from a signature: that is its only public way."""

    def command() -> None: ...

    types = {name: _annotation(option, provider) for name, option in options.items()}
    signature = inspect.Signature(
        [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=each)
            for name, each in types.items()
        ]
    )
    command.__annotations__ = types
    vars(command)["__signature__"] = signature
    app = typer.Typer(add_completion=False, rich_markup_mode=None)
    app.command()(command)
    return list(typer.main.get_command(app).params)


def _annotation(option: _Option, provider: str | None) -> object:
    hidden = provider is not None and provider not in option.schemas
    text = _help(option, provider)
    if all(each.get("type") == "boolean" for each in option.schemas.values()):
        pair = f"{option.flag}/--no-{option.flag[2:]}"
        return Annotated[bool | None, typer.Option(pair, help=text, hidden=hidden)]
    schema = option.schema(provider or "")
    choices = "|".join(map(str, schema.get("enum", ())))
    usual = choices or _METAVARS.get(str(schema.get("type")), "TEXT")
    if _is_list_of_texts(schema):
        usual = "A,B"
    metavar = {
        "value": usual,
        "env": "VARIABLE",
    }.get(option.source, "PATH")
    return Annotated[
        str | None, typer.Option(option.flag, help=text, metavar=metavar, hidden=hidden)
    ]


def _help(option: _Option, provider: str | None) -> str:
    if option.source != "value":
        holders = {"env": "A variable", "file": "A file", "mounted": "A file mounted on the server"}
        return f"{holders[option.source]} that holds {option.flag.rpartition('-')[0]}."
    schema = option.schema(provider or "")
    schemas = [schema] if provider else list(option.schemas.values())
    is_agreed = len({each.get("description") for each in schemas}) == 1
    parts = [f"{schema.get('title', option.field)}."]
    if is_agreed and "description" in schema:
        parts.append(schema["description"])
    if schema.get("writeOnly"):
        parts.append("'-' asks for it, keeping it out of the shell's history.")
    if schema.get("x-file"):
        parts.append("A file on this machine is uploaded.")
    if _zero_unsets(schema):
        parts.append("0 unsets it.")
    if not provider:
        parts.append(f"For {', '.join(option.schemas)}.")
    elif schema["x-required"]:
        parts.append("Required.")
    elif "default" in schema:
        parts.append(f"By default, {schema['default']}.")
    return " ".join(parts)


def _zero_unsets(schema: Json) -> bool:
    return schema.get("minimum", 0) > 0 and not schema["x-required"] and "default" not in schema


def _is_list_of_texts(schema: Json) -> bool:
    return bool(schema.get("type") == "array" and schema.get("items", {}).get("type") == "string")


def _read(option: _Option, schema: Json, text: str) -> Json:
    if option.source == "env":
        if not os.getenv(text):
            raise SabarError("invalid_setting", f"The variable {text} is not set")
        return os.environ[text]
    if option.source == "mounted":
        return {"file": text}
    if option.source == "file":
        return _secret_file(Path(text))
    if schema.get("writeOnly") and text == "-":
        label = schema.get("title", option.field)
        return typer.prompt(label, hide_input=True) if sys.stdin.isatty() else sys.stdin.read()
    if schema.get("x-file") and "://" not in text and _looks_like_a_path(text):
        return upload_file(Client.configured(), Path(text))["id"]
    try:
        return _parse(schema, text)
    except ValueError:
        message = f"{text!r} is not a valid {schema['type']}."
        raise typer.BadParameter(message, param_hint=f"'{option.flag}'") from None


def _looks_like_a_path(text: str) -> bool:
    """A stored file's id has neither a dot nor a slash."""
    return "." in text or "/" in text or Path(text).is_file()


def _parse(schema: Json, text: str) -> Json:
    """Read an option's text as the schema's type, or raise ValueError."""
    if _is_list_of_texts(schema) and not text.lstrip().startswith("["):
        return [each.strip() for each in text.split(",") if each.strip()]
    match schema.get("type"):
        case "string":
            return text
        case "integer" | "number" as kind:
            number = int(text) if kind == "integer" else float(text)
            if not math.isfinite(number):
                raise ValueError(text)
            return None if number == 0 and _zero_unsets(schema) else number
        case "boolean" | "array" | "object":
            return json.loads(text, parse_constant=int)
    # A field of several types, such as a duration, takes JSON or else text.
    with suppress(ValueError):
        return json.loads(text, parse_constant=int)
    return text


def _secret_file(path: Path) -> str:
    try:
        secret = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SabarError("invalid_request", f"Cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise SabarError("invalid_request", f"{path} is not UTF-8 text") from None
    if not secret.strip():
        raise SabarError("invalid_request", f"{path} is empty")
    return secret
