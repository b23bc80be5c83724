"""Run a private Ollama for `sabar demo`, or find the user's own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from sabar.cli.local.cache import cache_folder
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.ports import LOOPBACK, stable_port
from sabar.cli.local.processes import Process
from sabar.cli.local.programs import ensure_program
from sabar.contracts.failures import SabarError

_DEFAULT_PORT = 11434


class OllamaServer(Process):
    def __init__(self, folder: DataFolder) -> None:
        program = ensure_program("ollama")
        self.url = f"http://{LOOPBACK}:{stable_port(folder, 'ollama')}"
        super().__init__(
            "ollama",
            [program, "serve"],
            env={
                "OLLAMA_HOST": self.url,
                "OLLAMA_MODELS": str(model_store()),
                "OLLAMA_NO_CLOUD": "1",
                # Ollama writes a key pair to ~/.ollama, which belongs to the user's own Ollama.
                "HOME": str(folder.subfolder("ollama")),
            },
            log=folder.log_file("ollama"),
            ready=lambda: _answers(self.url),
        )


def model_store() -> Path:
    return cache_folder() / "models"


def prune_model_store() -> None:
    """Delete what an import leaves behind: four times the model's size, and no API removes it."""
    store = model_store()
    manifests = "".join(file.read_text() for file in store.glob("manifests/*/*/*/*"))
    for blob in store.glob("blobs/sha256-*"):
        if blob.name.removeprefix("sha256-") not in manifests:
            blob.unlink(missing_ok=True)


def running_ollama() -> str | None:
    """The address of the user's own Ollama, if it answers."""
    try:
        url = _address(os.environ.get("OLLAMA_HOST", "").strip())
    except httpx.InvalidURL:
        return None
    return url if _answers(url) else None


def tool_models(url: str) -> list[str]:
    """The models that can call tools and run on that machine, newest first."""
    with ollama_client(url) as client:
        listed = client.get("/api/tags").raise_for_status().json()["models"] or []
        local = [model["name"] for model in listed if not model.get("remote_host")]
        return [name for name in local if calls_tools(client, name)]


def calls_tools(client: httpx.Client, model: str) -> bool:
    shown = client.post("/api/show", json={"model": model})
    return shown.is_success and "tools" in shown.json().get("capabilities", ())


@contextmanager
def ollama_client(url: str, timeout: float = 30.0) -> Iterator[httpx.Client]:
    try:
        # A proxy from the environment could not reach this machine's loopback.
        with httpx.Client(base_url=url, timeout=timeout, trust_env=False) as client:
            yield client
    except httpx.HTTPError as error:
        raise SabarError(
            "ollama_failed",
            f"Ollama at {url} failed: {error}. Check that it is running, and read its log.",
        ) from error


def _answers(url: str) -> bool:
    try:
        with ollama_client(url, timeout=2.0) as client:
            return "version" in client.get("/api/version").raise_for_status().json()
    except (SabarError, ValueError):
        return False


def _address(setting: str) -> str:
    """Read OLLAMA_HOST as Ollama does: the scheme, the host and the port are each optional."""
    if "://" not in setting:
        has_port = ":" in setting.rpartition("]")[2]
        setting = f"http://{setting}" if has_port else f"http://{setting}:{_DEFAULT_PORT}"
    url = httpx.URL(setting)
    if url.host in ("", "0.0.0.0", "::"):
        url = url.copy_with(host=LOOPBACK)
    return str(url).rstrip("/")
