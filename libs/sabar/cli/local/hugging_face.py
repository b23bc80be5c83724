"""Download the part of a Hugging Face repository that Ollama can import."""

import io
import json
from collections.abc import Callable
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from rich.filesize import decimal

from sabar.cli.local.progress import show_status, transfer_progress
from sabar.cli.local.subprocess_call import call_in_subprocess
from sabar.contracts.failures import SabarError

_WEIGHTS = "model*.safetensors"
_NEEDED_FILES = (
    _WEIGHTS,
    "added_tokens.json",
    "chat_template.jinja",
    "config.json",
    "generation_config.json",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer.model",
    "tokenizer_config.json",
)


def download_model(repo: str) -> list[Path]:
    """Return the model's files, in Hugging Face's own cache."""
    return [Path(file) for file in json.loads(call_in_subprocess(_download_here, repo))]


def _download_here(repo: str) -> str:
    import httpx2
    from huggingface_hub import errors

    try:
        return json.dumps(_download(repo))
    except (errors.RepositoryNotFoundError, errors.HFValidationError) as error:
        raise SabarError(
            "model_not_found",
            f"Hugging Face has no model '{repo}' that you may read. Name it as owner/model. "
            "For a gated or private model, accept its terms and set HF_TOKEN.",
        ) from error
    except (httpx2.HTTPError, OSError, RuntimeError) as error:
        raise SabarError(
            "fetch_failed",
            f"Could not download '{repo}' from Hugging Face. "
            f"Check the name, the network and the free disk space, then try again.\n{error}",
        ) from error


def _download(repo: str) -> list[str]:
    from huggingface_hub import hf_hub_download, model_info

    info = model_info(repo)
    offered = [file.rfilename for file in info.siblings or () if "/" not in file.rfilename]
    names = [name for name in offered if any(fnmatch(name, needed) for needed in _NEEDED_FILES)]
    if "config.json" not in names or not any(fnmatch(name, _WEIGHTS) for name in names):
        raise SabarError(
            "model_unusable",
            f"'{repo}' has no config.json with safetensors weights. Name a chat model that has "
            "them, or pull this one into an Ollama of your own.",
        )
    plan = [hf_hub_download(repo, name, revision=info.sha, dry_run=True) for name in names]
    size = sum(file.file_size or 0 for file in plan if file.will_download)
    if size:
        show_status(f"Downloading {repo} ({decimal(size)}) from Hugging Face")
    paths, done = [], 0
    with transfer_progress(repo, size) as report:
        for name, file in zip(names, plan, strict=True):
            bar = _reporting_bar(report, done)
            paths.append(hf_hub_download(repo, name, revision=info.sha, tqdm_class=bar))
            done += (file.file_size or 0) if file.will_download else 0
    return paths


def _reporting_bar(report: Callable[[int], None], done_before: int) -> type[Any]:
    """A tqdm class for one file, which reports instead of drawing."""
    from huggingface_hub.utils.tqdm import tqdm

    furthest = 0

    class Bar(tqdm):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"file": io.StringIO()})  # type: ignore[no-untyped-call]
            self._done = int(options.get("initial", 0))

        def update(self, n: float | None = 1) -> None:
            nonlocal furthest
            self._done += int(n or 0)
            # A Xet download has two bars for the same bytes: received and written.
            furthest = max(furthest, self._done)
            report(done_before + furthest)

    return Bar
