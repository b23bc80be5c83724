"""Where this machine's own platform keeps its data."""

import os
from pathlib import Path

DEFAULT_PORT = 8080
ADMIN_KEY_FILE = "admin.key"
ENCRYPTION_KEY_FILE = "encryption.key"
URL_FILE = "url"


def default_data() -> Path:
    shared = Path(os.getenv("XDG_DATA_HOME") or "~/.local/share")
    return Path(os.getenv("SABAR_DATA") or shared / "sabar").expanduser()
