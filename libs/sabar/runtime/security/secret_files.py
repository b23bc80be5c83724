"""Read the secrets that a platform team mounts as files, from Kubernetes or Vault."""

from pathlib import Path

from sabar.contracts.failures import SabarError

_PREFIX = "file:"
"""A reference is stored in place of a sealed secret, which begins with a key's id in hex."""
_MOST_CHARS = 16384


def stored_reference(path: str) -> str:
    return _PREFIX + path


def referred_to(stored: str) -> str | None:
    """The file that a stored secret names. None if it is sealed."""
    return stored.removeprefix(_PREFIX) if stored.startswith(_PREFIX) else None


class SecretFiles:
    """Only one folder is read, so that no key of the API reveals the server's own secrets."""

    def __init__(self, folder: Path | None = None) -> None:
        self._folder = folder

    def read(self, path: str) -> str:
        """Read a file as it is now. Raises `secret_unreadable`."""
        if self._folder is None:
            raise _unreadable(path, "this server has no folder of secrets (SABAR_SECRETS_DIR)")
        try:
            # Kubernetes mounts each file as a link, which it moves when the secret changes.
            file = (self._folder / path).resolve()
            if not file.is_relative_to(self._folder.resolve()):
                raise _unreadable(path, "it is outside the folder of secrets (SABAR_SECRETS_DIR)")
            if not file.is_file():
                raise _unreadable(path, "there is no such file")
            with file.open(encoding="utf-8-sig") as content:
                text = content.read(_MOST_CHARS + 1)
        except UnicodeError:
            raise _unreadable(path, "it is not UTF-8 text") from None
        except (OSError, ValueError, RuntimeError):
            raise _unreadable(path, "it does not open, so check its permissions") from None
        if len(text) > _MOST_CHARS:
            raise _unreadable(path, f"it has over {_MOST_CHARS:,} characters")
        if not text.strip():
            raise _unreadable(path, "it is empty")
        return text.strip()


def _unreadable(name: str, reason: str) -> SabarError:
    # A mount that is being renewed comes back by itself.
    message = f"The secret in the file '{name}' cannot be read: {reason}"
    return SabarError("secret_unreadable", message, retryable=True)
