"""Everything that the server says to people. `make messages` runs this to update the catalogue."""

import re
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from babel.messages import Catalog
from babel.messages.pofile import read_po, write_po

from sabar.blocks.block_types import describe
from sabar.blocks.catalog import installed_blocks
from sabar.blocks.triggers.poll import PollTrigger
from sabar.contracts.base import Json
from sabar.runtime.connections.kinds import installed_kinds
from sabar.runtime.connections.schemas import describe_kinds
from sabar_api.examples import list_examples
from tests.i18n.literals import templates_in

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
CATALOGUE = ROOT / "libs/sabar/i18n/fr.po"
_STATUSES = 400, 401, 402, 403, 404, 405, 408, 409, 410, 412, 413, 415, 422, 429, 500, 502, 503, 504

Key = tuple[str, str]
"""A context, which is "" for a message, and the English."""


def listed(file: str) -> list[str]:
    lines = (HERE / file).read_text("utf-8").splitlines()
    return [line for line in lines if line and not line.startswith("#")]


@cache
def literals() -> dict[str, set[str]]:
    """The sentence-like literals of each of the server's modules."""
    paths = [*ROOT.glob("libs/sabar/**/*.py"), *ROOT.glob("services/*/sabar_*/**/*.py")]
    modules = {path.relative_to(ROOT).as_posix(): path for path in paths}
    skipped = tuple(line for line in listed("untranslated.txt") if is_path(line))
    return {
        name: set(templates_in(path.read_text("utf-8")))
        for name, path in modules.items()
        if not name.startswith(skipped)
    }


def is_path(line: str) -> bool:
    return line.startswith(("libs/", "services/"))


def is_named_by(line: str, template: str) -> bool:
    """A line of untranslated.txt is a whole literal, or its start and then " ..."."""
    flat = template.replace("\n", " ")
    return flat.startswith(line[:-4]) if line.endswith(" ...") else flat == line


@cache
def messages() -> set[Key]:
    skipped = listed("untranslated.txt")
    found = set().union(*literals().values())
    keys = {("", each) for each in found if not any(is_named_by(line, each) for line in skipped)}
    keys |= {("status phrase", str(status)) for status in _STATUSES}
    keys |= {("", each.description) for each in list_examples().items}
    for line in listed("indirect.txt"):
        terms = re.fullmatch(r"\[([\w ]+)\] (.*)", line)
        keys |= {(terms[1], each) for each in terms[2].split(" | ")} if terms else {("", line)}
    for name, block in installed_blocks().items():
        if (described := describe(name, block)).package == "sabar":
            keys |= set(_help([{"description": described.description}, described.settings_schema]))
    # Plug-ins inherit these settings, though no built-in block has them.
    keys |= set(_help(list(PollTrigger.model_json_schema()["properties"].values())))
    for kind in describe_kinds():
        if installed_kinds()[kind.provider].__module__.startswith("sabar."):
            keys |= set(_help(kind.fields_schema))
    return keys


def _help(schema: Json) -> Iterator[Key]:
    if isinstance(schema, list):
        for each in schema:
            yield from _help(each)
    elif isinstance(schema, dict):
        for key, each in schema.items():
            if key in ("title", "description") and isinstance(each, str):
                yield f"schema {key}", each
            elif key == "x-labels":
                yield from (("schema title", label) for label in each.values())
            else:
                yield from _help(each)


def read_catalogue() -> Catalog:
    with CATALOGUE.open("rb") as file:
        return read_po(file)


def write_catalogue(catalogue: Catalog) -> None:
    """Sorted, and with no date or line number, so that branches merge."""
    entries = sorted((each for each in catalogue if each.id), key=lambda m: (m.context or "", m.id))
    ordered = Catalog()
    for entry in entries:
        ordered[entry.id] = entry
    with CATALOGUE.open("wb") as file:
        file.write(b'msgid ""\nmsgstr ""\n"Language: fr\\n"\n')
        file.write(b'"Content-Type: text/plain; charset=utf-8\\n"\n\n')
        write_po(file, ordered, width=0, no_location=True, omit_header=True)


def update_catalogue() -> None:
    """A changed message keeps its old translation, marked fuzzy until someone has revised it."""
    wanted = Catalog()
    for context, english in messages():
        wanted.add(english, context=context or None)
    catalogue = read_catalogue()
    catalogue.update(wanted)
    write_catalogue(catalogue)
    for entry in catalogue:
        if entry.id and (entry.fuzzy or not entry.string):
            print(f"To translate in {CATALOGUE.relative_to(ROOT)}: {entry.id}")


if __name__ == "__main__":
    update_catalogue()
