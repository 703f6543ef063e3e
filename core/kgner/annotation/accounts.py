"""User accounts, in one SQLite file that the operator manages with `kgner account`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from sqlite3 import Connection
from typing import NamedTuple

from argon2 import PasswordHasher
from argon2.exceptions import InvalidHashError, VerificationError

from kgner.base import database
from kgner.base.errors import InputError
from kgner.base.files import write_atomically
from kgner.base.fingerprint import compute_fingerprint
from kgner.base.paths import get_home_directory

FORMAT_VERSION = 1
ROLES = ("annotator", "reviewer")
MIN_PASSWORD_LENGTH, MAX_PASSWORD_LENGTH = 8, 1000
_SCHEMA = "CREATE TABLE accounts (name TEXT PRIMARY KEY COLLATE NOCASE, role TEXT NOT NULL, hash TEXT NOT NULL)"
_HASHER = PasswordHasher()


class Account(NamedTuple):
    name: str
    role: str

    @property
    def is_reviewer(self) -> bool:
        return self.role == "reviewer"


@dataclass(frozen=True)
class AccountStore:
    path: Path = field(default_factory=lambda: get_home_directory() / "accounts.sqlite")

    @contextmanager
    def _open_write_transaction(self) -> Iterator[Connection]:
        if not self.path.exists():
            with write_atomically(self.path) as temporary_path:
                temporary_path.touch(0o600)
                database.create_database(temporary_path, FORMAT_VERSION, _SCHEMA)
        with database.open_transaction(self.path, FORMAT_VERSION, write=True) as connection:
            yield connection

    def _select_rows(self, condition: str = "1", *values: str) -> list[tuple[str, str, str]]:
        if not self.path.exists():
            return []
        with database.open_transaction(self.path, FORMAT_VERSION) as connection:
            return connection.execute(
                f"SELECT name, role, hash FROM accounts WHERE {condition} ORDER BY name", values
            ).fetchall()

    def list_accounts(self) -> list[Account]:
        return [Account(name, role) for name, role, _ in self._select_rows()]

    def find_account(self, name: str) -> Account | None:
        return next((Account(name, role) for name, role, _ in self._select_rows("name = ?", name.strip())), None)

    def verify_password(self, name: str, password: str) -> bool:
        """Takes the same time for an unknown `name`, so that timing does not reveal which accounts exist."""
        rows = self._select_rows("name = ?", name.strip())
        try:
            return _HASHER.verify(rows[0][2] if rows else _get_dummy_hash(), password) and bool(rows)
        except VerificationError, InvalidHashError, UnicodeError:
            return False

    def get_credential_version(self, name: str) -> str | None:
        """Return a digest of the salted password hash, or None for an unknown `name`.

        It changes whenever a password is set, even to the same value or on a recreated account.
        """
        return next((compute_fingerprint(row[2]) for row in self._select_rows("name = ?", name.strip())), None)

    def add_account(self, name: str, role: str, password: str) -> None:
        """Create an account.

        Raises:
            InputError: `name` is invalid or in use, `role` is not in `ROLES`, or `password` is too short or long.
        """
        if not re.fullmatch(r"[\w.@-]{1,60}", name):
            raise InputError(
                '"{name:.60}" is no account name. Use up to 60 letters, digits, and . @ - or _.', name=name
            )
        if self.find_account(name):
            raise InputError(
                "the account {name} exists. Choose another name, or change its password or role.", name=name
            )
        row = [name, _validate_role(role), _hash_password(password)]
        with self._open_write_transaction() as connection:
            connection.execute("INSERT INTO accounts VALUES (?, ?, ?)", row)

    def set_password(self, name: str, password: str) -> None:
        self._update_account(name, "UPDATE accounts SET hash = ? WHERE name = ?", _hash_password(password))

    def set_role(self, name: str, role: str) -> None:
        self._update_account(name, "UPDATE accounts SET role = ? WHERE name = ?", _validate_role(role))

    def remove_account(self, name: str) -> None:
        """Delete the account. Its annotations stay in the projects."""
        self._update_account(name, "DELETE FROM accounts WHERE name = ?")

    def _update_account(self, name: str, statement: str, *values: str) -> None:
        if not self.find_account(name):
            raise InputError('there is no account "{name:.60}". See `kgner account list`.', name=name)
        with self._open_write_transaction() as connection:
            connection.execute(statement, [*values, name.strip()])


def _validate_role(role: str) -> str:
    if role not in ROLES:
        raise InputError('there is no role "{role:.40}". Choose {roles}.', role=role, roles=" or ".join(ROLES))
    return role


def _hash_password(password: str) -> str:
    if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
        raise InputError(
            "a password has {min_password_length} to {max_password_length:,} characters. Choose another.",
            min_password_length=MIN_PASSWORD_LENGTH,
            max_password_length=MAX_PASSWORD_LENGTH,
        )
    return _HASHER.hash(password)


@cache
def _get_dummy_hash() -> str:
    return _HASHER.hash("no account")
