"""Routes that rotate the key that encrypts connections' secrets."""

from collections import Counter

from sabar.contracts.access import PLATFORM
from sabar.contracts.base import Contract
from sabar.contracts.failures import SabarError
from sabar.runtime.security.secrets import Keyring, sealed_by
from sabar_api.routing import Administrator, api_router
from sabar_api.wiring import TheAudit, TheConnections, TheSettings, TheSsoSecrets

router = api_router("encryption")


class Encryption(Contract):
    keys: list[str]
    """The ids of this replica's keys. The first encrypts."""
    secrets: dict[str, int]
    """How many secrets each key protects, by its id."""


class Resealed(Encryption):
    resealed: int
    unreadable: list[str]
    """As ORG/NAME or `sso`, what has a secret that no key opens. It is left as it is."""


@router.get("/platform/encryption")
async def get_encryption(
    connections: TheConnections, settings: TheSettings, sso: TheSsoSecrets, _: Administrator
) -> Encryption:
    counts = Counter([sealed_by(each.sealed) async for each in connections.sealed()])
    counts.update([each async for each in sso.key_ids()])
    return Encryption(keys=Keyring(settings.keys).ids, secrets=counts)


@router.post("/platform/encryption/reseal")
async def reseal_secrets(
    settings: TheSettings,
    connections: TheConnections,
    sso: TheSsoSecrets,
    audit: TheAudit,
    caller: Administrator,
) -> Resealed:
    """Encrypt every secret with the first key. It can be interrupted and repeated."""
    if not (keys := Keyring(settings.keys).ids):
        raise SabarError(
            "no_encryption_key", "Give Sabar an encryption key first (SABAR_ENCRYPTION_KEYS)"
        )
    resealed, unreadable = 0, set[str]()
    async with audit.recording(PLATFORM, caller, "encryption.resealed", keys[0]) as entry:
        async for each in connections.sealed():
            if sealed_by(each.sealed) != keys[0]:
                try:
                    resealed += await connections.reseal(each)
                except SabarError:
                    unreadable.add(each.connection_id)
        moved, is_lost = await sso.reseal()
        resealed += moved
        unreadable |= {"sso"} if is_lost else set()
        entry.details = {"resealed": resealed, "unreadable": len(unreadable)}
    now = await get_encryption(connections, settings, sso, caller)
    return Resealed(**now.model_dump(), resealed=resealed, unreadable=sorted(unreadable))
