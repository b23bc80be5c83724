"""A real Ollama with a model small enough for CI. It writes text and JSON, but calls no tools."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.models import ensure_model
from sabar.cli.local.ollama import OllamaServer

SMALL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@contextmanager
def small_ollama(tmp_path: Path) -> Iterator[tuple[str, str]]:
    """Yield the server's address and the model's name. Mark the test with `pytest.mark.ollama`."""
    server = OllamaServer(DataFolder(tmp_path))
    try:
        server.start()
        yield server.url, ensure_model(server.url, SMALL_MODEL)
    finally:
        server.stop()
