"""Look up who a Slack user is, and whether the workspace vouches for their e-mail address."""

from dataclasses import dataclass

from cachetools import TTLCache

from sabar.integrations.slack.api import Refusal, WebApi
from sabar.sdk import Json

_HIDDEN = ("user_not_found", "user_not_visible")
_NOT_A_FULL_MEMBER = ("is_restricted", "is_ultra_restricted", "is_bot", "deleted")


@dataclass(frozen=True, slots=True)
class Profile:
    name: str = ""
    language: str | None = None
    email: str | None = None
    """Only from the app's own workspace: another's administrator could set any address."""
    is_member: bool = False


# Slack allows about 100 look-ups a minute, which one busy thread would use up.
_PROFILES: TTLCache[tuple[str, str], Profile] = TTLCache(10_000, 60)
_WORKSPACES: TTLCache[str, str] = TTLCache(1000, 3600)


async def profile_of(api: WebApi, user: str) -> Profile:
    key = (api.installation, user)
    if (profile := _PROFILES.get(key)) is None:
        profile = _PROFILES[key] = await _fetch(api, user)
    return profile


async def _fetch(api: WebApi, user: str) -> Profile:
    try:
        found = (await api.call("users.info", user=user, include_locale=True))["user"]
    except Refusal as refusal:
        if refusal.reason not in _HIDDEN:
            raise
        return Profile()
    return _read(found, await _workspace(api))


async def _workspace(api: WebApi) -> str:
    if (workspace := _WORKSPACES.get(api.installation)) is None:
        workspace = _WORKSPACES[api.installation] = (await api.call("auth.test"))["team_id"]
    return workspace


def _read(user: dict[str, Json], workspace: str) -> Profile:
    details = user.get("profile") or {}
    workspaces = (user.get("team_id"), *(user.get("enterprise_user") or {}).get("teams", ()))
    is_inside = workspace in workspaces and not (user.get("is_stranger") or user.get("is_external"))
    has_own_address = is_inside and user.get("is_email_confirmed") is not False
    return Profile(
        name=details.get("real_name") or details.get("display_name") or user.get("name") or "",
        language=(user.get("locale") or "").partition("-")[0] or None,
        email=(details.get("email") or None) if has_own_address else None,
        is_member=is_inside and not any(map(user.get, _NOT_A_FULL_MEMBER)),
    )
