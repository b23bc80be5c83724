"""The example workflows that come with Sabar, to start from."""

import re
from functools import cache
from importlib.resources import files
from itertools import takewhile

from sabar.contracts.base import Contract
from sabar.contracts.limits import Limits
from sabar.contracts.pages import Page
from sabar.engine.definition import source
from sabar_api.routing import api_router

router = api_router("workflows")


class Example(Contract):
    name: str
    description: str
    blocks: list[str]
    """The types of its nodes, each once."""
    source: str


@router.get("/examples")
def list_examples() -> Page[Example]:
    """List the example workflows, in one page."""
    return Page(items=_packaged())


@cache
def _packaged() -> list[Example]:
    found = (each for each in files("sabar_examples").iterdir() if each.name.endswith(".yaml"))
    return sorted((_example(each.read_text("utf-8")) for each in found), key=lambda e: e.name)


def _example(text: str) -> Example:
    data = source.read(text, Limits()).data
    comment = takewhile(lambda line: line.startswith("#"), text.splitlines())
    sentences = re.split(r"(?<=\.) ", " ".join(line.lstrip("# ") for line in comment))
    blocks = dict.fromkeys(node["type"] for node in data["nodes"].values())
    return Example(name=data["name"], description=sentences[0], blocks=list(blocks), source=text)
