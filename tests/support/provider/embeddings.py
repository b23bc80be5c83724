"""Each provider's route for embeddings. Anthropic has none."""

import re
import zlib

from tests.support.provider.checks import Rejected, check_fields, require

MODEL = "embedder"

_GEMINI = re.compile(r"/v1beta/(models/[^/:]+):batchEmbedContents")
_TASKS = (None, "RETRIEVAL_QUERY", "RETRIEVAL_DOCUMENT", "SEMANTIC_SIMILARITY")


def wire_of(request):
    if request.method != "POST" or "anthropic-version" in request.headers:
        return None
    known = {"/v1/embeddings": "responses", "/api/embed": "ollama"}
    return "gemini" if _GEMINI.fullmatch(request.path) else known.get(request.path)


def by_words(texts, same=None, dimensions=256):
    """Texts are near when they share words. `same` maps a word to its synonym."""
    vectors = [[0.0] * dimensions for _ in texts]
    for vector, text in zip(vectors, texts, strict=True):
        for word in re.findall(r"\w+", text.lower()):
            vector[zlib.crc32((same or {}).get(word, word).encode()) % dimensions] += 1
    return vectors


def tokens(texts):
    return sum(len(text) // 4 + 1 for text in texts)


def read(body, request):
    if wire_of(request) == "gemini":
        model, texts = _gemini(body, _GEMINI.fullmatch(request.path)[1])
    else:
        own = {"truncate", "options", "keep_alive"}
        own = own if wire_of(request) == "ollama" else {"encoding_format", "user"}
        check_fields(body, {"model", "input", "dimensions", *own}, ("model", "input"))
        model, texts = body["model"], body["input"]
        texts = [texts] if isinstance(texts, str) else texts
        require(0 < len(texts) <= 2048, "'input' must hold between 1 and 2048 items.")
        require(body.get("encoding_format", "float") == "float", "Only floats are scripted.")
    if model != MODEL:
        raise Rejected(f"The model `{model}` does not exist.", status=404)
    require(all(isinstance(text, str) and text for text in texts), "An input is empty.")
    require(all(tokens([text]) <= 8192 for text in texts), "An input is over 8192 tokens.")
    require(tokens(texts) <= 300_000, "The inputs are over 300000 tokens in all.")
    return texts


def _gemini(body, model):
    check_fields(body, {"requests"}, ("requests",))
    require(0 < len(body["requests"]) <= 100, "A batch holds between 1 and 100 requests.")
    for each in body["requests"]:
        known = {"model", "content", "taskType", "title", "outputDimensionality"}
        check_fields(each, known, ("model", "content"), "requests.")
        require(each["model"] == model, "Each request must name the model of the batch.")
        require(each.get("taskType") in _TASKS, "Invalid value at 'taskType'.")
    texts = ["".join(p["text"] for p in each["content"]["parts"]) for each in body["requests"]]
    return model.removeprefix("models/"), texts


def reply(request, texts, vectors):
    used = tokens(texts)
    match wire_of(request):
        case "gemini":
            embeddings = [{"values": vector} for vector in vectors]
            return {"embeddings": embeddings, "usageMetadata": {"promptTokenCount": used}}
        case "ollama":
            return {"model": MODEL, "embeddings": vectors, "prompt_eval_count": used}
    data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
    # Backwards, since only `index` says whose each is.
    usage = {"prompt_tokens": used, "total_tokens": used}
    return {"object": "list", "model": MODEL, "data": data[::-1], "usage": usage}
