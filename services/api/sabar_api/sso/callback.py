"""The page that the provider sends a browser back to."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Annotated

import structlog
from fastapi import APIRouter, Depends, Request, Response

from sabar.contracts.access import PLATFORM, SYSTEM
from sabar.contracts.failures import SabarError
from sabar.contracts.sso import CALLBACK_PATH, Profile
from sabar.i18n.languages import translator_for
from sabar.i18n.translator import Translator
from sabar.runtime.hosting.web.callers import SESSION_COOKIE
from sabar.runtime.hosting.web.language import translator_of
from sabar.runtime.storage.rates import Bucket
from sabar.runtime.storage.sso_config import SsoTrial
from sabar_api.sso.admission import Admitted
from sabar_api.sso.attempts import Attempt, Purpose
from sabar_api.sso.code_flow import Callback, Proof
from sabar_api.sso.pages import refusal_page, signed_in_page, trial_page
from sabar_api.sso.start_routes import BROWSER_COOKIE, enabled_config
from sabar_api.sso.trials import trial_of
from sabar_api.wiring import (
    TheAdmission,
    TheAudit,
    TheBrowserSessions,
    TheCodeFlow,
    TheRates,
    TheSessions,
    TheSsoConfigs,
)

log = structlog.get_logger()

router = APIRouter(include_in_schema=False)

_NAMELESS_REFUSALS = Bucket(PLATFORM, ("sso",), "refusals", 60, 3600)
"""Anyone can cause these, so only so many reach the audit log."""
_REDIRECT_HEADERS = {"Referrer-Policy": "no-referrer", "Cache-Control": "no-store"}


@dataclass
class _Arrival:
    """One browser's return."""

    admission: TheAdmission
    audit: TheAudit
    browser_sessions: TheBrowserSessions
    configs: TheSsoConfigs
    flow: TheCodeFlow
    rates: TheRates
    sessions: TheSessions
    callback: Annotated[Callback, Depends()]
    request: Request

    async def answer(self) -> Response:
        purpose = profile = None
        try:
            browser = self.request.cookies.get(BROWSER_COOKIE, "")
            attempt = await self.flow.attempts.take(self.callback.state, browser)
            purpose = attempt.purpose
            if purpose.kind == "trial":
                return await self._try(attempt)
            config = await enabled_config(self.configs)
            proof = await self.flow.finish(config, attempt, self.callback)
            profile = proof.profile
            return await self._sign_in(purpose, await self._admit(purpose, proof))
        except SabarError as error:
            await self._record_refusal(error, profile)
            return refusal_page(self._reader(purpose), error, purpose)

    async def _admit(self, purpose: Purpose, proof: Proof) -> Admitted:
        if purpose.kind == "sign_in":
            return await self.admission.sign_in(proof, purpose)
        session = await self.sessions.find(self.request.cookies.get(SESSION_COOKIE, ""))
        if session is None or session.account.id != purpose.user:
            message = "You are no longer signed in to the account that you began to link"
            raise SabarError("sso_signed_out", message)
        return await self.admission.link(proof, session.account)

    async def _sign_in(self, purpose: Purpose, admitted: Admitted) -> Response:
        account, notes = admitted.account, _notes(purpose, admitted)
        response: Response
        if purpose.return_to and not notes:
            response = Response(None, 303, {"Location": purpose.return_to, **_REDIRECT_HEADERS})
        else:
            response = signed_in_page(self._reader(purpose), purpose.return_to, notes)
        async with self.audit.recording(
            PLATFORM, account.acting(), "user.signed_in", account.email, {"method": "sso"}
        ):
            await self.browser_sessions.begin(
                self.request,
                response,
                account,
                admitted.org or purpose.org,
                "sso",
                identity=admitted.identity,
                secure=purpose.secure,
            )
        return response

    async def _try(self, attempt: Attempt) -> Response:
        config, purpose = await self.configs.get(), attempt.purpose
        try:
            trial = trial_of(await self.flow.finish(config, attempt, self.callback))
            response = trial_page(self._reader(purpose), trial)
        except SabarError as error:
            trial = SsoTrial(at=datetime.now(UTC), error=str(error))
            response = refusal_page(self._reader(purpose), error, purpose)
        await self.configs.note_trial(config.revision, trial)
        details = {"email": trial.profile and trial.profile.email, "error": trial.error}
        await self.audit.record(
            PLATFORM, purpose.by or SYSTEM, "sso.tried", attempt.issuer, details
        )
        return response

    async def _record_refusal(self, error: SabarError, profile: Profile | None) -> None:
        details = {"code": error.failure.code, "reason": str(error)}
        log.info("a sign-in was refused", code=error.failure.code)
        if profile:
            details["subject"] = profile.subject
        else:
            try:
                await self.rates.take([_NAMELESS_REFUSALS])
            except SabarError:
                return
        subject = (profile.email or profile.subject) if profile else "unknown"
        await self.audit.record(PLATFORM, SYSTEM, "sso.refused", subject, details)

    def _reader(self, purpose: Purpose | None) -> Translator:
        """In the language of the page that began it, which may not be the browser's."""
        if purpose and purpose.language:
            return translator_for(purpose.language).for_screens
        return translator_of(self.request).for_screens


@router.get(CALLBACK_PATH)
async def sso_callback(arrival: Annotated[_Arrival, Depends()]) -> Response:
    return await arrival.answer()


def _notes(purpose: Purpose, admitted: Admitted) -> list[str]:
    if admitted.taken_over:
        return [
            "An account already had your address. It is now yours alone: its password no longer "
            "works, and the accounts that it had linked in channels and chats must be linked again."
        ]
    if purpose.kind == "link" and not admitted.identity.address_verified:
        return [
            "Your account is linked. Your groups give you no role until the provider has verified "
            "your address."
        ]
    return []
