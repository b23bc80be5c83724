"""Hash passwords with Argon2id, and limit guesses."""

import asyncio
import math
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime
from typing import TypeVar

from argon2 import PasswordHasher
from argon2.exceptions import VerifyMismatchError
from pydantic import SecretStr

from sabar.contracts.access import PLATFORM, SYSTEM
from sabar.contracts.failures import SabarError
from sabar.contracts.people import SHORTEST_PASSWORD
from sabar.runtime.hosting.settings import Settings
from sabar.runtime.security.secrets import digest_of
from sabar.runtime.storage.audit import Audit
from sabar.runtime.storage.database import Database
from sabar.runtime.storage.users import Account, Users

T = TypeVar("T")

_MOST_WAITING = 32
_FEWEST_DIFFERENT = 5


class _Hashing:
    """Run one hash at a time: each takes 64 MB, and runs must not wait behind a flood."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "passwords")
        self._waiting = 0

    def check_room(self) -> None:
        if self._waiting >= _MOST_WAITING:
            message = f"{_MOST_WAITING} sign-ins are already being checked. Try again shortly"
            raise SabarError("too_many_attempts", message, retry_after=2)

    async def run(self, work: Callable[[], T]) -> T:
        self.check_room()
        self._waiting += 1
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        finally:
            self._waiting -= 1


_hasher = PasswordHasher()
_hashing = _Hashing()


async def hash_new(password: SecretStr, email: str) -> str:
    text = password.get_secret_value()
    if len(text) < SHORTEST_PASSWORD:
        message = f"A password has at least {SHORTEST_PASSWORD} characters. A few words will do"
        raise SabarError("weak_password", message)
    if text.lower() in email or len(set(text)) < _FEWEST_DIFFERENT:
        message = "That password is too easy to guess: it repeats itself, or your address"
        raise SabarError("weak_password", message)
    return await _hashing.run(lambda: _hasher.hash(text))


def _matches(account: Account | None, password: str) -> bool:
    if account is None or not account.password_hash:
        _hasher.hash(password)  # As slow as a wrong password, so time tells nothing either.
        return False
    try:
        return _hasher.verify(account.password_hash, password)
    except VerifyMismatchError:
        return False


class SignInAttempts:
    """Check passwords, and count the guesses at each address, whether or not it has an account."""

    def __init__(self, database: Database, users: Users, audit: Audit, settings: Settings) -> None:
        self._users = users
        self._audit = audit
        self._settings = settings
        self._table = database.table("attempts")
        self._attempts = self._table.of(PLATFORM)

    async def prepare(self) -> None:
        await self._table.unscoped.create_index("drop_at", expireAfterSeconds=0)

    async def verify(self, email: str, password: SecretStr, device: str = "") -> Account:
        """Give the account if the password is right, and count the attempt if not."""
        _hashing.check_room()
        account = await self._users.find(email)
        # A browser that has signed in has its own count, so strangers cannot lock its user out.
        known = account is not None and digest_of(device) in account.devices
        counter = digest_of(f"{email} {device}" if known else email)
        # Counted before the check, or guesses sent together would all be checked.
        is_last = await self._count(counter)
        if await _hashing.run(lambda: _matches(account, password.get_secret_value())) and account:
            await self._attempts.delete({"_id": counter})
            return account
        if account and is_last:
            await self._audit.record(PLATFORM, SYSTEM, "user.locked", account.email)
        raise SabarError("wrong_password", "The e-mail address or the password is wrong")

    async def forget(self, email: str) -> None:
        await self._attempts.delete({"_id": digest_of(email)})

    async def _count(self, counter: str) -> bool:
        """Count an attempt, or refuse it. True if it is the last one allowed."""
        settings, now = self._settings, time.time()
        end = now + settings.sign_in_window_seconds
        await self._attempts.delete({"_id": counter, "ends_at": {"$lte": now}})
        first = {"count": 0, "ends_at": end, "drop_at": datetime.fromtimestamp(end, UTC)}
        counted = None
        while counted is None:
            await self._attempts.insert({"_id": counter, **first})
            counted = await self._attempts.update({"_id": counter}, {"$inc": {"count": 1}})
        if counted["count"] > settings.sign_in_attempts:
            wait = max(1, math.ceil(counted["ends_at"] - now))
            message = (
                f"More than {settings.sign_in_attempts} attempts (SABAR_SIGN_IN_ATTEMPTS). "
                f"Try again in {math.ceil(wait / 60)} min"
            )
            raise SabarError("too_many_attempts", message, retry_after=wait)
        return bool(counted["count"] == settings.sign_in_attempts)
