"""Say whether a connection that uses OAuth can be used, or needs a person."""

from sabar.contracts.connections import OAuthState
from sabar.contracts.personal_grants import PersonalGrant
from sabar.runtime.storage.grants import GrantKey, GrantState

NOT_CONNECTED = "Nobody has signed in yet"
EXPIRED = "Its token has expired, and the provider gave no means to renew it"
TOKEN_REFUSED = "The server refused its token, and the provider gave no means to renew it"


def personal_grant(key: GrantKey, grant: GrantState) -> PersonalGrant:
    unknown = OAuthState(grant="authorization_code", state="not_connected")
    shown = with_grant(unknown, grant, "").model_dump()
    about = {"connection": key.connection, "holder": key.holder, "person": grant.person}
    return PersonalGrant.model_validate(shown | about)


def with_grant(shown: OAuthState, grant: GrantState, secret_version: str) -> OAuthState:
    """Add what the stored grant says to what the connection's settings say."""
    refusal, state = grant.standing_refusal(secret_version), shown.state
    reason = refusal.message if refusal else None
    if shown.grant == "authorization_code" and grant.version:
        state = "connected"
        if grant.has_expired() and not grant.term.has_refresh_token:
            reason = EXPIRED
    return OAuthState.model_validate(
        dict(shown)
        | grant.model_dump(include={"connected_at", "connected_by"})
        | grant.model_dump(include={"attempt_error", "attempt_failed_at"})
        | {
            "state": "reconnect_needed" if reason else state,
            "reason": reason,
            "scopes": grant.term.scopes,
        }
    )
