"""Change the settings of single sign-on, without letting a change lock everyone out."""

import time
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field, SecretStr

from sabar.contracts.access import PLATFORM, Actor
from sabar.contracts.base import Json, UserInput
from sabar.contracts.failures import SabarError
from sabar.contracts.sso import SsoSettings
from sabar.runtime.hosting.caches import Caches
from sabar.runtime.security.secret_files import stored_reference
from sabar.runtime.security.sso_secrets import SsoSecrets
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.first_release import FirstRelease
from sabar.runtime.storage.identities import Identities
from sabar.runtime.storage.keys import Keys
from sabar.runtime.storage.sessions import Sessions
from sabar.runtime.storage.sso_config import SsoConfig, SsoConfigs, changed_meanwhile
from sabar.runtime.storage.users import Users
from sabar_api.sso.rechecks import Rechecks

_SETTLED_BEFORE_ANSWERING = 100
_OF_THE_PROVIDER = {"issuer", "client_id", "allowance", "client_auth", "scopes", "authorize_params"}


class MountedSecret(UserInput):
    file: Annotated[str, Field(min_length=1, max_length=1000)]
    """A path in the server's folder of secrets."""


class SsoChange(SsoSettings):
    client_secret: (
        Annotated[SecretStr, Field(min_length=1, max_length=4000)] | MountedSecret | None
    ) = None
    """Left out, it is kept unless the issuer changes. Null removes it."""
    revision: str | None = None
    """The one that was read. If it is given, a change made since is not overwritten."""

    @property
    def settings(self) -> SsoSettings:
        return SsoSettings.model_validate(self.model_dump(include=set(SsoSettings.model_fields)))


@dataclass(frozen=True)
class SsoAdministration:
    configs: SsoConfigs
    identities: Identities
    secrets: SsoSecrets
    users: Users
    keys: Keys
    sessions: Sessions
    first_release: FirstRelease
    rechecks: Rechecks
    audit: Audit
    caches: Caches

    async def save(self, by: Actor, change: SsoChange) -> SsoConfig:
        old, settings = await self.configs.find(), change.settings
        if change.revision not in (None, old.revision if old else ""):
            raise changed_meanwhile()
        await self._check(old, settings)
        secret = self._secret(old, change)
        changed = _differences(old, settings)
        if secret != (old and old.secret):
            changed["client_secret"] = "set" if secret else "removed"
        if old and not changed:
            return old
        is_same = old is not None and not changed.keys() & {*_OF_THE_PROVIDER, "client_secret"}
        new = SsoConfig(
            settings=settings,
            secret=secret,
            passwords=old.passwords if old else True,
            provider_changed_at=old.provider_changed_at if old and is_same else time.time(),
            trial=old.trial if old and is_same else None,
        )
        async with self.audit.recording(PLATFORM, by, "sso.set", settings.issuer, changed):
            stored = await self.configs.replace(old, new)
        await self._take_effect()
        return stored

    async def remove(self, by: Actor) -> None:
        config = await self.configs.get()
        if not config.passwords:
            raise _needs_passwords()
        async with self.audit.recording(PLATFORM, by, "sso.removed", config.settings.issuer):
            await self.configs.delete(config)
        await self._take_effect()

    async def set_passwords(self, by: Actor, enabled: bool) -> SsoConfig:
        """Turning them on asks nothing of the provider, so it works while that is down."""
        config = await self.configs.get()
        if enabled == config.passwords:
            return config
        if not (enabled or await self.is_seen_to_work(config)):
            raise SabarError(
                "conflict",
                "Passwords can be turned off once a platform administrator has signed in by "
                "single sign-on, with its present settings",
            )
        action = "sso.passwords_on" if enabled else "sso.passwords_off"
        async with self.audit.recording(PLATFORM, by, action, config.settings.issuer):
            # They are refused while passwords are off, and must not come back with them.
            if enabled:
                await self.sessions.end_those_by_password()
            new = await self.configs.replace(
                config, config.model_copy(update={"passwords": enabled})
            )
        await self.caches.announce_change()
        return new

    async def is_seen_to_work(self, config: SsoConfig) -> bool:
        for each in await self.users.administrators():
            identity = await self.identities.of_user_without_groups(each.id)
            is_recent = identity and identity.signed_in_at > config.provider_changed_at
            if identity and is_recent and identity.is_confirmed(config.settings):
                return True
        return False

    async def _check(self, old: SsoConfig | None, new: SsoSettings) -> None:
        if not self.secrets.keyring.ids:
            message = "Give Sabar an encryption key first (SABAR_ENCRYPTION_KEYS)"
            raise SabarError("no_encryption_key", message)
        if old and not old.passwords:
            was = old.settings
            if (new.issuer, new.client_id, new.enabled) != (was.issuer, was.client_id, True):
                raise _needs_passwords()
        is_turned_on = new.enabled and not (old and old.settings.enabled)
        if is_turned_on and self.first_release.may_be_running:
            raise SabarError(
                "conflict",
                "Replicas of the earlier release may still be running, and would not end anyone's "
                "access. Turn single sign-on on once the upgrade is over "
                "(SABAR_UPGRADE_WAIT_SECONDS)",
            )
        for org in sorted({each.org for each in new.mappings}):
            await self.keys.check_organisation(org)

    def _secret(self, old: SsoConfig | None, change: SsoChange) -> str | None:
        given = change.client_secret
        if isinstance(given, MountedSecret):
            try:
                self.secrets.files.read(given.file)
            except SabarError as error:
                raise SabarError("invalid_request", str(error)) from None
            return stored_reference(given.file)
        if given and (text := given.get_secret_value().strip()):
            return self.secrets.seal_client_secret(text, change.issuer)
        # Else whoever may change the issuer could send the secret to a server of their own.
        is_kept = "client_secret" not in change.model_fields_set
        return old.secret if old and is_kept and old.settings.issuer == change.issuer else None

    async def _take_effect(self) -> None:
        await self.caches.announce_change()
        await self.rechecks.roles.settle_some(_SETTLED_BEFORE_ANSWERING)
        self.rechecks.woken.set()


def _differences(old: SsoConfig | None, new: SsoSettings) -> dict[str, Json]:
    before = old.settings.model_dump(mode="json") if old else {}
    after = new.model_dump(mode="json")
    return {name: value for name, value in after.items() if not old or before[name] != value}


def _needs_passwords() -> SabarError:
    return SabarError(
        "conflict", "Turn passwords on first, or nobody might be able to sign in after this change"
    )
