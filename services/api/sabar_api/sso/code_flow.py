"""The authorization code flow: send a browser to the provider, and learn who comes back."""

import hashlib
from base64 import urlsafe_b64encode
from dataclasses import dataclass

from sabar.contracts.failures import SabarError
from sabar.contracts.sso import AskProvider, Code, Profile
from sabar.runtime.formats.urls import as_written, with_query
from sabar.runtime.messaging.bus import Bus
from sabar.runtime.oauth.token_server import quotable
from sabar.runtime.security.secrets import new_token
from sabar.runtime.security.sso_secrets import SsoSecrets
from sabar.runtime.storage.sso_config import SsoConfig, changed_meanwhile
from sabar_api.sso.attempts import Attempt, Purpose, SsoAttempts
from sabar_api.sso.provider import ask_provider

_LONGEST_CODE = 16384


@dataclass(frozen=True, repr=False)
class Callback:
    """What the provider adds to the redirect address."""

    state: str = ""
    code: str = ""
    iss: str = ""
    error: str = ""
    error_description: str = ""


@dataclass(frozen=True)
class Proof:
    """The provider's word on a person, under these settings."""

    config: SsoConfig
    profile: Profile
    sealed_refresh_token: str | None


@dataclass(frozen=True)
class CodeFlow:
    attempts: SsoAttempts
    secrets: SsoSecrets
    bus: Bus

    async def begin(
        self,
        config: SsoConfig,
        purpose: Purpose,
        redirect_url: str,
        browser: str | None,
        login_hint: str | None = None,
    ) -> str:
        """Give the address of the provider's sign-in page."""
        settings = config.settings
        found = await ask_provider(self.bus, AskProvider(sso="describe", revision=config.revision))
        state, code = new_token(), Code(code="", verifier=new_token(), nonce=new_token(), issuer="")
        attempt = Attempt(
            purpose=purpose,
            issuer=settings.issuer,
            client_id=settings.client_id,
            redirect_url=redirect_url,
            sealed_code=self.secrets.seal_code(code),
        )
        await self.attempts.begin(state, browser, attempt)
        challenge = urlsafe_b64encode(hashlib.sha256(code.verifier.encode()).digest())
        parameters = {
            **({"login_hint": login_hint} if login_hint else {}),
            **settings.authorize_params,
            "response_type": "code",
            "client_id": settings.client_id,
            "redirect_uri": redirect_url,
            "scope": " ".join(found.scopes),
            "state": state,
            "nonce": code.nonce,
            "code_challenge": challenge.decode().rstrip("="),
            "code_challenge_method": "S256",
        }
        return str(with_query(as_written(found.authorize_url), list(parameters.items())))

    async def finish(self, config: SsoConfig, attempt: Attempt, callback: Callback) -> Proof:
        settings = config.settings
        if (attempt.issuer, attempt.client_id) != (settings.issuer, settings.client_id):
            raise changed_meanwhile()
        if callback.error:
            said = quotable(": ".join(filter(None, (callback.error, callback.error_description))))
            raise SabarError("sso_refused", f"The provider refused the sign-in: {said}")
        if not 0 < len(callback.code) <= _LONGEST_CODE:
            raise SabarError("sso_refused", "The provider sent no authorization code")
        came = {"code": callback.code, "issuer": callback.iss[:_LONGEST_CODE]}
        code = self.secrets.open_code(attempt.sealed_code).model_copy(update=came)
        asked = AskProvider(
            sso="exchange",
            revision=config.revision,
            redirect_url=attempt.redirect_url,
            sealed_code=self.secrets.seal_code(code),
        )
        answer = await ask_provider(self.bus, asked)
        assert answer.profile
        return Proof(config, answer.profile, answer.sealed_refresh_token)
