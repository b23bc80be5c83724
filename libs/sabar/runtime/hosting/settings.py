"""The `SABAR_*` variables that services read."""

import ssl
from pathlib import Path
from typing import Literal

from pydantic import (
    Field,
    FilePath,
    HttpUrl,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import BaseSettings, SettingsConfigDict

from sabar.contracts.failures import SabarError
from sabar.contracts.limits import Limits
from sabar.contracts.patterns import message_of
from sabar.runtime.security.proxy import DirectHosts, Proxy
from sabar.runtime.security.secrets import decode_key

Pool = Literal["network", "sandbox"]
# Through the proxy, these would lead to the proxy's own machine.
_THIS_MACHINE = "localhost,127.0.0.1,::1"


class Settings(BaseSettings, Limits):
    model_config = SettingsConfigDict(env_prefix="SABAR_", env_ignore_empty=True)

    nats_url: SecretStr | None = None
    nats_user: str | None = Field(None, pattern=r"^[\w-]+$")
    nats_password: SecretStr | None = None
    nats_ca_file: FilePath | None = None
    nats_certificate_file: FilePath | None = None
    nats_replicas: int = Field(1, ge=1, le=5)
    mongo_url: SecretStr | None = None
    mongo_ca_file: FilePath | None = None
    mongo_certificate_file: FilePath | None = None
    mongo_database: str = "sabar"
    encryption_keys: SecretStr | None = None
    secrets_dir: Path | None = None
    admin_key: SecretStr | None = Field(None, min_length=24)
    public_url: HttpUrl | None = None
    consent_seconds: float = Field(600, gt=0, le=86400)
    trace_url: HttpUrl | None = None
    trigger_url: HttpUrl | None = None

    proxy_url: SecretStr | None = None
    no_proxy: str | None = None
    proxy_resolves: bool = False
    ca_file: FilePath | None = None

    slots: PositiveInt = 512
    workflow_concurrency: PositiveInt = 256
    lease_seconds: float = Field(10, ge=1)
    drain_seconds: PositiveFloat = 25
    upgrade_wait_seconds: PositiveFloat = 3600
    memory_budget_bytes: PositiveInt = 192 * 1024 * 1024
    body_disk_bytes: PositiveInt = 4096 * 1024 * 1024
    body_wait_seconds: PositiveFloat = 600
    search_cache_bytes: PositiveInt = 512 * 1024 * 1024

    session_seconds: int = Field(14 * 86400, ge=1, le=365 * 86400)
    sign_in_attempts: PositiveInt = 10
    sign_in_window_seconds: int = Field(900, ge=1, le=365 * 86400)

    pool: Pool | None = None
    bwrap: str = "bwrap"
    sandbox_slots: PositiveInt = 4
    sandbox_packages: str = "numpy pandas matplotlib openpyxl"

    log_level: Literal["debug", "info", "warning", "error"] = "info"
    log_format: Literal["json", "text"] = "json"

    @field_validator("log_level", "log_format", mode="before")
    @classmethod
    def _in_any_case(cls, value: str) -> str:
        return value.lower()

    @field_validator("encryption_keys")
    @classmethod
    def _decodes(cls, keys: SecretStr | None) -> SecretStr | None:
        _decoded(keys)
        return keys

    @field_validator("proxy_url")
    @classmethod
    def _is_a_proxy(cls, url: SecretStr | None) -> SecretStr | None:
        if url:
            Proxy.at(url.get_secret_value())
        return url

    @field_validator("no_proxy")
    @classmethod
    def _lists_hosts(cls, hosts: str | None) -> str | None:
        DirectHosts.parse(hosts or "")
        return hosts

    @field_validator("ca_file")
    @classmethod
    def _holds_certificates(cls, file: Path | None) -> Path | None:
        if file:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(file)
            except OSError:
                raise ValueError("give a readable file of certificates in PEM format") from None
        return file

    @property
    def proxy(self) -> Proxy | None:
        if not self.proxy_url:
            return None
        direct = f"{_THIS_MACHINE},{self.no_proxy or ''}"
        return Proxy.at(self.proxy_url.get_secret_value(), direct, resolves=self.proxy_resolves)

    @property
    def keys(self) -> list[bytes]:
        return _decoded(self.encryption_keys)

    @property
    def check_seconds(self) -> float:
        """How long a run may be silent before the sweeper looks at it."""
        return self.lease_seconds * 1.5


def _decoded(keys: SecretStr | None) -> list[bytes]:
    return [decode_key(key) for key in keys.get_secret_value().split(",")] if keys else []


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        problems = (f"SABAR_{str(p['loc'][0]).upper()}: {message_of(p)}" for p in error.errors())
        raise SabarError("invalid_setting", "; ".join(problems)) from None
