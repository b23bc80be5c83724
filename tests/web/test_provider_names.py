"""The web app learns every kind of connection from the server, so a plug-in's needs no edit."""

import re

from sabar.runtime.connections.schemas import describe_kinds
from tests.support.flows import ROOT

# Blocks, allowances and endpoints have these names too.
_SHARED = {"http", "mcp", "webhook"}
_COMPARISON = r"""provider\w*\s*(?:[!=]==?|\?\?|\.includes\()\s*["']"""


def test_the_web_app_names_no_provider():
    names = "|".join(kind.provider for kind in describe_kinds() if kind.provider not in _SHARED)
    pattern = re.compile(rf"""["'`](?:{names})["'`]|\b(?:{names}):|{_COMPARISON}""", re.IGNORECASE)
    files = [
        file
        for file in (ROOT / "services/api/web/src").rglob("*.ts*")
        if not file.name.endswith((".d.ts", ".test.ts"))
    ]
    assert len(files) > 100
    assert [(f.name, found) for f in files for found in pattern.findall(f.read_text())] == []
