"""`sabar transform`."""

import io
import json
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer
from ruamel.yaml import YAML, ScalarNode
from ruamel.yaml.resolver import VersionedResolver
from ruamel.yaml.scalarstring import LiteralScalarString
from ruamel.yaml.util import load_yaml_guess_indent

from sabar.cli.common.client import Client
from sabar.cli.common.output import AsJson, one_line, show, show_json
from sabar.contracts.base import Json
from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.sandbox import MOST_TRIALS, TRIAL_WAIT_SECONDS, WRITING_SECONDS
from sabar.contracts.values import parse_json
from sabar.engine.definition import source
from sabar.runtime.formats.text import decode_text
from sabar.runtime.hosting.settings import load_settings

_TIMEOUT_SECONDS = MOST_TRIALS * (WRITING_SECONDS + TRIAL_WAIT_SECONDS + 10)


def transform(
    file: Annotated[Path, typer.Argument(help="A workflow file.")],
    node: Annotated[str, typer.Argument(help="The id of an ai_transform in it.")],
    connection: Annotated[str, typer.Option(help="A connection to a model provider.")],
    model: Annotated[str, typer.Option(help="The model that writes the code.")],
    sample: Annotated[
        Path | None, typer.Option(help="A JSON or text file, in place of the node's `sample`.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Leave the file as it is.")] = False,
    as_json: AsJson = False,
) -> None:
    """Have a model write an ai_transform's code, try it on the sample, and save it in the file."""
    limits = load_settings()
    text = source.decode(_read(file), limits)
    settings = _settings_of(source.read(text, limits).data, node)
    if sample is None and "sample" not in settings:
        raise SabarError("invalid_input", f"Give '{node}' a `sample`, or pass --sample FILE")
    wanted = {
        "prompt": settings.get("prompt"),
        "sample": _sample(sample, limits) if sample else settings["sample"],
        "connection": connection,
        "model": model,
    }
    written = Client.configured().call("POST", "transforms", json=wanted, timeout=_TIMEOUT_SECONDS)
    if as_json:
        show_json(written)
    else:
        show(
            f"{written['code']}\nOn the sample it gives: {one_line(written['output']['raw'], 2000)}"
        )
    if not dry_run:
        # Read again: the model took a while, and the author may have saved other changes since.
        _save(file, _with_code(source.decode(_read(file), limits), node, written, limits))
        if not as_json:
            show(
                f"Saved in {file}. Read it before you publish: it ran, which does not make it right"
            )


def _settings_of(workflow: Json, node: str) -> Json:
    nodes = workflow.get("nodes")
    named = nodes.items() if isinstance(nodes, dict) else ()
    settings = next((each for name, each in named if str(name) == node), None)
    # As a tool, it is the tool's `block`.
    for each in (settings, settings.get("block")) if isinstance(settings, dict) else ():
        if isinstance(each, dict) and each.get("type") == "ai_transform":
            return each
    raise SabarError("not_found", f"The workflow has no ai_transform named '{node}'")


def _sample(path: Path, limits: Limits) -> Json:
    text = decode_text(_read(path))
    return parse_json(text, limits, str(path)) if path.suffix.lower() == ".json" else text


class _VerbatimResolver(VersionedResolver):
    """Takes every unquoted value for text, so that a number or a date keeps its spelling."""

    def resolve(self, kind: Any, value: Any, implicit: Any) -> Any:
        if kind is ScalarNode and value not in ("", "<<"):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)


def _with_code(text: str, node: str, written: Json, limits: Limits) -> str:
    """Return the file's text with the code in it. YAML keeps its comments, quotes and indents."""
    source.read(text, limits)
    stamp = {"written_for": written["written_for"]}
    with suppress(json.JSONDecodeError):
        workflow = json.loads(text)
        _settings_of(workflow, node).update({"code": written["code"], **stamp})
        return json.dumps(workflow, indent=2, ensure_ascii=False) + "\n"
    yaml, output = YAML(), io.StringIO()
    yaml.preserve_quotes, yaml.width, yaml.Resolver = True, 10_000, _VerbatimResolver
    text = source.with_quoted_placeholders(text)
    workflow, indent, offset = load_yaml_guess_indent(text, yaml=yaml)
    yaml.indent(mapping=workflow["nodes"].lc.col or 2, sequence=indent, offset=offset)
    code = written["code"]
    # A literal block cannot hold every character; a quoted text can.
    is_plain = code.replace("\n", "").replace("\t", "").isprintable()
    settings = _settings_of(workflow, node)
    for key, value in {"code": LiteralScalarString(code) if is_plain else code, **stamp}.items():
        settings[key] = value
    yaml.dump(workflow, output)
    return output.getvalue()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise SabarError("invalid_input", f"Cannot read {path}: {error.strerror}") from None


def _save(path: Path, text: str) -> None:
    try:
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise SabarError("cannot_write", f"Cannot write {path}: {error.strerror}") from None
