"""The scripted provider behind each cloud's own routes and authentication."""

import hmac
import json
import re
import time
from base64 import b64decode, urlsafe_b64decode
from datetime import UTC, datetime
from functools import cache
from hashlib import sha256
from secrets import token_hex
from urllib.parse import parse_qsl, quote, unquote_plus

from aiohttp import web
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from tests.support.provider import (
    anthropic,
    chat_completions,
    converse,
    embeddings,
    gemini,
    responses,
)
from tests.support.provider.checks import require
from tests.support.provider.server import KEY, ScriptedProvider

ACCESS_KEY_ID, REGION = "AKIATESTTESTTESTTEST", "eu-west-3"
CLIENT_ID, CLIENT_SECRET = "11111111-2222-3333-4444-555555555555", "entra~secret.0123456789"
PROJECT, ACCOUNT = "drum-shop-1", "sabar@drum-shop-1.iam.gserviceaccount.test"


class _Cloud(ScriptedProvider):
    def __init__(self, script):
        super().__init__(script, key=None)
        self.tokens = []
        """The access tokens that are valid."""
        self.issued = 0
        self.may_call = self.may_list = True

    def issue(self):
        self.tokens.append(f"access-{token_hex(16)}")
        self.issued += 1
        token = {"access_token": self.tokens[-1], "token_type": "Bearer", "expires_in": 3599}
        return web.json_response(token)

    def has_token(self, request):
        return request.headers.get("Authorization", "").removeprefix("Bearer ") in self.tokens


class ScriptedBedrock(_Cloud):
    """Checks signatures by AWS's published steps, with no code of botocore's."""

    session_token = None

    async def _handle(self, request):
        raw = await request.content.read()
        if problem := self._problem(request, raw):
            return _aws_error(403, *problem)
        action = "ListFoundationModels" if request.method == "GET" else "InvokeModel"
        if not (self.may_list if request.method == "GET" else self.may_call):
            said = f"User: arn:aws:iam::1:user/sabar is not authorized to perform: bedrock:{action}"
            return _aws_error(403, "AccessDeniedException", said)
        if request.method == "GET":
            return await self._list(request)
        return await self._serve(request, converse, raw)

    def _problem(self, request, raw):
        given = re.fullmatch(
            r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), SignedHeaders=(\S+), Signature=(\w+)",
            request.headers.get("Authorization", ""),
        )
        if not given:
            return "AccessDeniedException", "Invalid API Key format: Must start with a prefix"
        key_id, scope, names, signature = given.groups()
        if (key_id, request.headers.get("X-Amz-Security-Token")) != (
            ACCESS_KEY_ID,
            self.session_token,
        ):
            return "UnrecognizedClientException", "The security token in the request is invalid."
        stamp = request.headers["X-Amz-Date"]
        signed_at = datetime.strptime(stamp, "%Y%m%dT%H%M%SZ").replace(tzinfo=UTC)
        if abs(signed_at.timestamp() - time.time()) > 300:
            return "InvalidSignatureException", "Signature expired"
        if scope != f"{stamp[:8]}/{REGION}/bedrock/aws4_request":
            return "InvalidSignatureException", "Credential should be scoped to a valid region."
        needed = {"host", *(n.lower() for n in request.headers if n.lower().startswith("x-amz-"))}
        path, _, query = request.raw_path.partition("?")
        pairs = sorted((quote(k, safe=""), quote(v, safe="")) for k, v in parse_qsl(query))
        canonical = "\n".join(
            [
                request.method,
                quote(path),  # A second time, as for every service but S3.
                "&".join(map("=".join, pairs)),
                "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";")),
                names,
                sha256(raw).hexdigest(),
            ]
        )
        key = f"AWS4{KEY}".encode()
        for part in scope.split("/"):
            key = hmac.digest(key, part.encode(), "sha256")
        text = "\n".join(["AWS4-HMAC-SHA256", stamp, scope, sha256(canonical.encode()).hexdigest()])
        if (
            needed - set(names.split(";"))
            or signature != hmac.digest(key, text.encode(), "sha256").hex()
        ):
            return "InvalidSignatureException", (
                "The request signature we calculated does not match the signature you provided."
                f"\n\nThe Canonical String for this request should have been\n'{canonical}'"
            )
        return None


def _aws_error(status, kind, message):
    return web.json_response(
        {"message": message}, status=status, headers={"x-amzn-ErrorType": kind}
    )


class ScriptedAzure(_Cloud):
    """An Azure OpenAI resource, and its tenant's token address in Entra ID."""

    def __init__(self, script):
        super().__init__(script)
        self.deployments = {"small-1": "gpt-4o-mini", embeddings.MODEL: "text-embedding-3-small"}
        self.client_secret = CLIENT_SECRET

    def entra(self):
        """A connection's fields."""
        auth = {"type": "oauth2", "grant": "client_credentials", "client_id": CLIENT_ID}
        auth["token_url"] = f"{self.url}/tenant/oauth2/v2.0/token"
        return {"base_url": self.url, "auth": auth, "secret": CLIENT_SECRET}

    async def _handle(self, request):
        if request.path == "/tenant/oauth2/v2.0/token":
            return self._token(request, dict(parse_qsl(await request.text())))
        if request.headers.get("api-key") != KEY and not self.has_token(request):
            return _azure_error(401, "401", "Access denied due to invalid subscription key.")
        if not self.may_call and request.method == "POST":
            said = "The principal `sabar` lacks the required data action `responses/write`."
            return _azure_error(401, "PermissionDenied", said)
        if (
            request.path_qs == "/openai/deployments?api-version=2023-03-15-preview"
            and self.may_list
        ):
            listed = [{"id": id, "model": model} for id, model in self.deployments.items()]
            return web.json_response({"object": "list", "data": listed})
        wires = {"responses": responses, "chat/completions": chat_completions, "embeddings": None}
        if (route := request.path_qs.removeprefix("/openai/v1/")) not in wires:
            return _azure_error(404, "404", "Resource not found")
        inner = request.clone(rel_url=f"/v1/{route}")
        raw = await inner.read()
        if (model := json.loads(raw).get("model")) and model not in self.deployments:
            said = "The API deployment for this resource does not exist."
            return _azure_error(404, "DeploymentNotFound", said)
        return await (self._serve(inner, wires[route], raw) if wires[route] else self._embed(inner))

    def _token(self, request, form):
        basic = b64decode(request.headers.get("Authorization", "").removeprefix("Basic ")).decode()
        login = [*map(unquote_plus, basic.split(":"))]
        if [CLIENT_ID, self.client_secret] not in (
            login,
            [form.get("client_id"), form.get("client_secret")],
        ):
            said = "AADSTS7000215: Invalid client secret provided."
            return web.json_response(
                {"error": "invalid_client", "error_description": said}, status=401
            )
        wanted = "client_credentials", "https://cognitiveservices.azure.com/.default"
        if (form.get("grant_type"), form.get("scope")) != wanted:
            return web.json_response({"error": "invalid_scope"}, status=400)
        return self.issue()


def _azure_error(status, code, message):
    return web.json_response({"error": {"code": code, "message": message}}, status=status)


@cache
def _private_key():
    return rsa.generate_private_key(65537, 2048)


def key_file(**changes):
    pem = _private_key().private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    key = {"type": "service_account", "project_id": PROJECT, "client_email": ACCOUNT}
    key |= {"private_key_id": "k1", "private_key": pem.decode()}
    # Sabar must not take an address from the file. Nothing listens here.
    return json.dumps(key | {"token_uri": "http://127.0.0.1:9/token"} | changes, indent=2)


class ScriptedVertex(_Cloud):
    """Vertex AI in one location, and Google's token address."""

    location = "global"
    versions = ("vertex-2023-10-16", "2026-10-21")

    async def _handle(self, request):
        if request.path == "/token":
            return self._token(dict(parse_qsl(await request.text())))
        if not self.has_token(request):
            return _google_error(401, "Request had invalid authentication credentials.")
        if listing := re.fullmatch(r"/v1beta1/publishers/(google|anthropic)/models", request.path):
            return _publisher_models(listing[1], request.query.get("pageToken"))
        route = re.fullmatch(
            r"/v1/projects/([^/]+)/locations/([^/]+)/publishers/(\w+)/models/([^/:]+):(\w+)",
            request.path,
        )
        if not route:
            return web.Response(status=404, text="<!DOCTYPE html>")
        project, location, publisher, model, verb = route.groups()
        if project != PROJECT or not self.may_call:
            return _google_error(
                403, "Permission 'aiplatform.endpoints.predict' denied on resource"
            )
        families = {"google": ("gemini", "text-embedding"), "anthropic": "claude"}
        if location != self.location or not model.startswith(families[publisher]):
            return _google_error(404, f"Publisher Model `{request.path[4:]}` was not found")
        match publisher, verb:
            case "google", "streamGenerateContent":
                url = f"/v1/models/{model}:{verb}?{request.query_string}"
                return await self._serve(request.clone(rel_url=url), gemini, await request.read())
            case "anthropic", "streamRawPredict":
                return await self._claude(request, model, json.loads(await request.content.read()))
        return self._vectors(model, verb, await request.json())

    async def _claude(self, request, model, body):
        version = body.pop("anthropic_version", None)
        if "model" in body or version not in self.versions:
            said = "model: Extra inputs" if "model" in body else "anthropic_version: Invalid value"
            return web.json_response(anthropic.error(400, said, None, model="", key=""), status=400)
        version = "2023-06-01" if version == "vertex-2023-10-16" else version
        inner = request.clone(headers={"anthropic-version": version})
        return await self._serve(inner, anthropic, json.dumps(body | {"model": model}).encode())

    def _vectors(self, model, verb, body):
        if verb == "predict":
            texts = [each["content"] for each in body["instances"]]
            require(embeddings.tokens(texts) <= 20_000, "The input token count is over 20000")
            found = (
                {"values": vector, "statistics": {"token_count": embeddings.tokens([text])}}
                for text, vector in zip(texts, self.embed(texts), strict=True)
            )
            return web.json_response({"predictions": [{"embeddings": each} for each in found]})
        require(verb == "batchEmbedContents" and "gemini" in model, "The model does not support it")
        texts = [each["content"]["parts"][0]["text"] for each in body["requests"]]
        used = {"promptTokenCount": embeddings.tokens(texts)}
        vectors = [{"values": vector} for vector in self.embed(texts)]
        return web.json_response({"embeddings": vectors, "usageMetadata": used})

    def _token(self, form):
        signed, _, signature = form.get("assertion", "").rpartition(".")
        try:
            _private_key().public_key().verify(
                _decoded(signature), signed.encode(), padding.PKCS1v15(), hashes.SHA256()
            )
        except InvalidSignature:
            return web.json_response({"error": "invalid_grant"}, status=400)
        claims = json.loads(_decoded(signed.partition(".")[2]))
        wanted = {"iss": ACCOUNT, "aud": "https://oauth2.googleapis.com/token"}
        wanted["scope"] = "https://www.googleapis.com/auth/cloud-platform"
        is_right = wanted.items() <= claims.items() and claims["exp"] - claims["iat"] <= 3600
        if not (is_right and form["grant_type"] == "urn:ietf:params:oauth:grant-type:jwt-bearer"):
            return web.json_response({"error": "invalid_grant"}, status=400)
        return self.issue()


def _decoded(part):
    return urlsafe_b64decode(part + "==")


def _publisher_models(publisher, page):
    names = {
        ("google", None): {"gemini-2.5-flash": "default", "imagen-4": "001"},
        ("google", "2"): {"gemini-embedding-001": "default", "gemini-2.5-pro": "default"},
        ("anthropic", None): {"claude-haiku-4-5": "20251001", "claude-sonnet-4-6": "default"},
    }[publisher, page]
    models = [
        {"name": f"publishers/{publisher}/models/{name}", "versionId": version}
        for name, version in names.items()
    ]
    more = {"nextPageToken": "2"} if (publisher, page) == ("google", None) else {}
    return web.json_response({"publisherModels": models, **more})


def _google_error(status, message):
    return web.json_response([{"error": {"code": status, "message": message}}], status=status)
