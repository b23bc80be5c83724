"""Tell by its name that a field of an event holds a credential, which no search may reach."""

import re
from functools import lru_cache

_ENDINGS = re.compile(
    r"(password|passwd|passphrase|passcode|motdepasse|pwd|secrets?|token|signature|hmac|apikey"
    r"|accesskey|privatekey|secretkey|authorization|cookies?|credentials?|headers)\d*$"
)


def is_secret_field(name: str) -> bool:
    return _has_secret_ending(name[-40:])


@lru_cache(maxsize=4096)
def _has_secret_ending(name: str) -> bool:
    return bool(_ENDINGS.search(re.sub(r"[\W_]", "", name.lower())))
