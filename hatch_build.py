"""Builds the web app into a wheel. Without Node.js the wheel still has all the rest."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

_STEPS = (("ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund"), ("run", "build"))


class WebApp(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            return  # `make` builds it in a checkout, and again when it changes.
        web = Path(self.root) / "services" / "api" / "web"
        npm = shutil.which("npm")
        if npm is None:
            self.app.display_warning("Node.js is not on PATH, so the web app is left out.")
            return
        # A checkout's own packages are kept: they include its checkers.
        for step in _STEPS[(web / "node_modules").exists() :]:
            if subprocess.run([npm, *step], cwd=web, check=False).returncode:
                raise RuntimeError("The web app did not build. It needs Node.js 20.19 or later.")
