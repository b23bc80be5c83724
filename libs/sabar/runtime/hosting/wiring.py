"""Build the components that several services share, from a process's stores and bus."""

from sabar.runtime.hosting.platform import Platform
from sabar.runtime.messaging.call_queues import CallQueues
from sabar.runtime.security.secrets import Keyring
from sabar.runtime.security.sso_secrets import SsoSecrets
from sabar.runtime.storage.identities import Identities
from sabar.runtime.storage.sso_config import SsoConfigs


def call_queues(platform: Platform) -> CallQueues:
    return CallQueues(
        platform.bus,
        platform.parked,
        platform.settings,
        platform.log,
        platform.tombstones,
        platform.signaller,
        platform.workflows,
    )


def sso_secrets(platform: Platform) -> SsoSecrets:
    database, keyring = platform.database, Keyring(platform.settings.keys)
    return SsoSecrets(keyring, platform.secret_files, SsoConfigs(database), Identities(database))
