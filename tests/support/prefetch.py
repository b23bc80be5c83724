"""Download the programs, npm packages and model that the tests would fetch on first use.

`make test` does so beside the type checker, which leaves a core idle.
"""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from sabar.cli.local import programs
from sabar.cli.local.node import ensure_packages
from tests.support.mcp_peers import FOLDER
from tests.support.ollama import small_ollama

# Its archive takes longer to unpack than all the others together.
_SLOWEST = "jaeger-all-in-one"


def _import_model():
    with tempfile.TemporaryDirectory() as folder, small_ollama(Path(folder)):
        pass


def main():
    names = sorted(programs._PROGRAMS, key=lambda name: name != _SLOWEST)
    with ProcessPoolExecutor(2) as pool:
        jobs = [pool.submit(programs.ensure_program, name) for name in names]
        jobs += [pool.submit(ensure_packages, FOLDER), pool.submit(_import_model)]
    for job in jobs:
        job.result()


if __name__ == "__main__":
    main()
