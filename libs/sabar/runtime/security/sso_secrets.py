"""Seal and open the secrets of single sign-on, and move them to a new encryption key."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from sabar.contracts.failures import SabarError
from sabar.contracts.sso import Code
from sabar.runtime.security.secret_files import SecretFiles, referred_to
from sabar.runtime.security.secrets import Keyring, sealed_by
from sabar.runtime.storage.identities import Identities, Identity
from sabar.runtime.storage.sso_config import SsoConfig, SsoConfigs

_CODE_OWNER = "sso/code"


@dataclass(frozen=True)
class SsoSecrets:
    """Each secret is sealed to its issuer, so none opens for another."""

    keyring: Keyring
    files: SecretFiles
    configs: SsoConfigs
    identities: Identities

    def seal_client_secret(self, secret: str, issuer: str) -> str:
        return self.keyring.seal(secret, owner=f"sso/client/{issuer}")

    def client_secret(self, config: SsoConfig) -> str | None:
        if config.secret is None:
            return None
        if (path := referred_to(config.secret)) is not None:
            return self.files.read(path)
        return self._open(config.secret, f"sso/client/{config.settings.issuer}")

    def seal_token(self, token: str, issuer: str, subject: str) -> str:
        return self.keyring.seal(token, owner=f"sso/token/{issuer} {subject}")

    def open_token(self, of: Identity) -> str:
        return self._open(of.refresh_token or "", f"sso/token/{of.issuer} {of.subject}")

    def seal_code(self, code: Code) -> str:
        return self.keyring.seal(code.model_dump_json(), owner=_CODE_OWNER)

    def open_code(self, sealed: str) -> Code:
        return Code.model_validate_json(self._open(sealed, _CODE_OWNER))

    async def key_ids(self) -> AsyncIterator[str]:
        """For each stored secret, the key that protects it."""
        config = await self.configs.find()
        if config and config.secret and referred_to(config.secret) is None:
            yield sealed_by(config.secret)
        async for each in self.identities.with_tokens():
            yield sealed_by(each.refresh_token or "")

    async def reseal(self) -> tuple[int, bool]:
        """Seal each with the first key. Gives how many moved, and whether the client's is lost."""
        moved, is_lost = 0, False
        config = await self.configs.find()
        if config and config.secret and self._is_behind(config.secret):
            try:
                secret = self.client_secret(config) or ""
                sealed = self.seal_client_secret(secret, config.settings.issuer)
                moved += await self.configs.replace_secret(config.secret, sealed)
            except SabarError:
                is_lost = True
        async for each in self.identities.with_tokens():
            if self._is_behind(each.refresh_token or ""):
                moved += await self._reseal_token(each)
        return moved, is_lost

    async def _reseal_token(self, identity: Identity) -> bool:
        try:
            token = self.open_token(identity)
        except SabarError:
            return False  # The person's next sign-in replaces it.
        sealed = self.seal_token(token, identity.issuer, identity.subject)
        return await self.identities.reseal(identity, sealed)

    def _is_behind(self, stored: str) -> bool:
        return referred_to(stored) is None and sealed_by(stored) != self.keyring.ids[0]

    def _open(self, sealed: str, owner: str) -> str:
        try:
            return self.keyring.open(sealed, owner=owner)
        except SabarError:
            raise SabarError(
                "secret_unreadable",
                "A secret of single sign-on does not open without the encryption key "
                f"{sealed_by(sealed)} (SABAR_ENCRYPTION_KEYS)",
            ) from None
