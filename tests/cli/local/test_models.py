import json
import re

import httpx
import pytest

from sabar.cli.local import models
from sabar.cli.local.data_folder import DataFolder
from sabar.cli.local.models import ensure_model
from sabar.cli.local.ollama import OllamaServer, model_store, running_ollama, tool_models
from sabar.cli.local.programs import ensure_program
from sabar.contracts.failures import SabarError
from tests.support.ollama import SMALL_MODEL, small_ollama

pytestmark = pytest.mark.ollama


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    """A server with a store of its own, so that the import really runs."""
    folder = tmp_path_factory.mktemp("ollama")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(ensure_program("ollama").parent), prepend=":")
        patch.setenv("SABAR_CACHE_DIR", str(folder / "cache"))
        with small_ollama(folder / "data") as served:
            yield served


def post(url, path, **body):
    response = httpx.post(url + path, json={"stream": False, **body}, timeout=120, trust_env=False)
    return response.raise_for_status().json()


def tool(name, properties, required):
    parameters = {"type": "object", "properties": properties, "required": required}
    function = {"name": name, "description": 'Says "hi".', "parameters": parameters}
    return {"type": "function", "function": function}


def test_the_imported_model_answers(ollama):
    url, model = ollama
    question = {"role": "user", "content": "What is the capital of France?"}
    reply = post(url, "/api/chat", model=model, messages=[question], options={"num_predict": 16})
    assert "Paris" in reply["message"]["content"]


def test_the_store_keeps_only_the_quantized_model(ollama):
    [listed] = httpx.get(f"{ollama[0]}/api/tags", trust_env=False).json()["models"]
    assert listed["details"]["quantization_level"] == "Q8_0"
    assert sum(blob.stat().st_size for blob in model_store().glob("blobs/*")) < listed["size"] * 1.1


def test_the_prompt_spells_out_tools_calls_and_results(ollama):
    url, model = ollama
    flat = tool("find", {"id": {"type": "string"}, "n": {"type": "integer"}}, ["id", "n"])
    rich = {
        "tags": {"type": "array", "description": "Labels", "items": {"type": "string"}},
        "mode": {"type": ["string", "null"], "enum": ["a", "b"]},
        "place": {"type": "object", "properties": {"city": {"type": "string"}}},
    }
    tools = [flat, tool("file", rich, []), tool("now", {}, [])]
    call = {"name": "find", "arguments": {"id": "A-1", "n": 2}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Where is A-1?"},
        {"role": "assistant", "tool_calls": [{"function": call}]},
        {"role": "tool", "content": "In Dakar"},
    ]
    reply = post(
        url, "/api/chat", model=model, messages=messages, tools=tools, _debug_render_only=True
    )
    prompt = reply["_debug_info"]["rendered_template"]
    assert json.loads(re.search("<tools>(.*)</tools>", prompt)[1]) == tools
    assert json.dumps(flat) in prompt
    assert f"<tool_call>{json.dumps([call])}</tool_call>" in prompt
    assert prompt.count("Be brief.") == prompt.count("In Dakar") == 1


def test_an_imported_model_gets_a_newer_template_without_a_download(ollama, monkeypatch):
    url, model = ollama
    current = post(url, "/api/show", model=model)["template"]
    post(url, "/api/create", model=model, template=f"Older. {current}", **{"from": model})
    monkeypatch.delattr(models, "download_model")
    assert ensure_model(url, SMALL_MODEL) == model
    assert post(url, "/api/show", model=model)["template"] == current


def test_only_models_that_can_call_tools_are_listed(ollama):
    url, model = ollama
    post(url, "/api/create", model="plain", template="{{ .Prompt }}", **{"from": model})
    try:
        assert tool_models(url) == [model]
    finally:
        httpx.request("DELETE", f"{url}/api/delete", json={"model": "plain"}, trust_env=False)


@pytest.mark.parametrize("form", ["http://127.0.0.1:{}/", "127.0.0.1:{}", "0.0.0.0:{}", ":{}"])
def test_a_running_ollama_is_found_through_ollama_host(ollama, monkeypatch, form):
    url, _ = ollama
    monkeypatch.setenv("OLLAMA_HOST", form.format(httpx.URL(url).port))
    assert running_ollama() == url


def test_a_stopped_ollama_is_not_found(tmp_path, monkeypatch):
    server = OllamaServer(DataFolder(tmp_path))
    server.start()
    server.stop()
    monkeypatch.setenv("OLLAMA_HOST", server.url)
    assert running_ollama() is None
    with pytest.raises(SabarError, match="Check that it is running"):
        tool_models(server.url)


def test_a_name_that_is_no_repository_is_refused(ollama):
    with pytest.raises(SabarError, match="owner/model"):
        ensure_model(ollama[0], "llama3.2:3b")


def test_a_repository_that_the_hub_lacks_is_named(ollama, monkeypatch):
    # Like the hub, Ollama answers 404 to a path that it does not know.
    monkeypatch.setenv("HF_ENDPOINT", ollama[0])
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    with pytest.raises(SabarError, match=r"'acme/missing'.*(Name it|Check the name)"):
        ensure_model(ollama[0], "acme/missing")


def test_a_model_that_ollama_cannot_convert_is_refused(ollama, tmp_path, monkeypatch):
    (tmp_path / "config.json").write_text('{"architectures": ["Abacus"]}')
    (tmp_path / "model.safetensors").write_text("beads")
    files = [tmp_path / "config.json", tmp_path / "model.safetensors"]
    monkeypatch.setattr(models, "download_model", lambda repo: files)
    with pytest.raises(SabarError, match=r"could not import acme/abacus.*Abacus"):
        ensure_model(ollama[0], "acme/abacus")
