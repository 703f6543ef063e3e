"""The access policy, the size limits, and the middleware that validates each request."""

import hmac
import os
from dataclasses import dataclass
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kgner.annotation.accounts import Account, AccountStore
from kgner.annotation.facts import MAX_TERMS
from kgner.annotation.importing import MAX_SENTENCES
from kgner.base.errors import InputError
from kgner.base.files import MAX_FILE_BYTES
from kgner.inputs.config import MAX_TEXT_LENGTH

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")
UPLOAD_ROUTE = "/gradio_api/upload"
MULTIPART_OVERHEAD_BYTES = 2**16


@dataclass(frozen=True)
class Limits:
    """Upper bounds on what one user may send and store."""

    text_characters: int = MAX_TEXT_LENGTH  # characters in one call to a tagger
    upload_bytes: int = MAX_FILE_BYTES  # bytes
    request_bytes: int = 2**25  # of a request other than an upload
    sentence_count: int = MAX_SENTENCES  # in one project
    term_count: int = MAX_TERMS  # in one project's term list
    scoring_characters: int = 50_000_000  # characters of a data set on Errors or Compare
    training_characters: int = 50_000_000  # characters of training data
    item_count: int = 10_000  # projects, runs, or uploads of one kind

    def validate_text(self, text: str) -> str:
        """Return `text`, or raise `InputError` if it is not a string within the character limit."""
        if not isinstance(text, str):
            raise InputError("the text is missing. Give it as a string.")
        if len(text) > self.text_characters:
            raise InputError(
                "the text has {text_count:,} characters, past the limit of {text_characters:,}. Split it.",
                text_count=len(text),
                text_characters=self.text_characters,
            )
        return text


PUBLIC_LIMITS = Limits(
    text_characters=20_000,
    upload_bytes=5 * 2**20,
    request_bytes=2**20,
    sentence_count=2000,
    term_count=50_000,
    scoring_characters=50_000,
    training_characters=20_000,
    item_count=3,
)


@dataclass(frozen=True)
class AccessPolicy:
    """The address on which the app listens, and the credentials that it requires."""

    host: str = "127.0.0.1"
    public: bool = False
    password: str = ""  # shared by all users
    accounts: AccountStore | None = None  # if set, `password` is ignored

    @classmethod
    def from_environment(cls, host: str, public: bool) -> AccessPolicy:
        """Combine the arguments with `SPACE_ID`, `KGNER_PASSWORD` and the stored accounts.

        Raises:
            InputError: `host` is not loopback, and the app would be neither public nor behind a login.
        """
        if os.environ.get("SPACE_ID"):
            host, public = "0.0.0.0", True
        accounts = AccountStore() if not public and AccountStore().list_accounts() else None
        policy = cls(host, public, os.environ.get("KGNER_PASSWORD", ""), accounts)
        if host not in LOOPBACK_HOSTS and not public and not policy.requires_login:
            raise InputError(
                "on {host}, anyone who reaches this machine could read and change your projects. Set KGNER_PASSWORD, "
                "create accounts with `kgner account add`, or add --public to give each user a temporary workspace.",
                host=host,
            )
        return policy

    @property
    def requires_login(self) -> bool:
        return bool(self.accounts or self.password)

    def verify_password(self, username: str, password: str) -> bool:
        if self.accounts:
            return self.accounts.verify_password(username, password)
        return hmac.compare_digest(password.encode(errors="replace"), self.password.encode())

    def get_credential_version(self, username: str) -> str | None:
        """Return a value that changes whenever the sessions of `username` must end."""
        return self.accounts.get_credential_version(username) if self.accounts else None

    def get_account(self, username: str | None) -> Account | None:
        """Read the current account of `username`, or return None if the app has no accounts.

        Raises:
            InputError: The account has been removed.
        """
        if self.accounts is None:
            return None
        if (account := self.accounts.find_account(username or "")) is None:
            raise InputError("your account no longer exists. Ask the operator for one.")
        return account


def require_reviewer_role(account: Account | None) -> None:
    """Raise `InputError` if `account` is an annotator's. None, as in an app without accounts, has every right."""
    if account and not account.is_reviewer:
        raise InputError(
            "only a reviewer may do this, and {account_name} is an annotator. Ask a reviewer.",
            account_name=account.name,
        )


class RequestValidationMiddleware:
    """Rejects DNS rebinding, cross-site POST requests, and bodies over the size limit."""

    def __init__(self, app: ASGIApp, access: AccessPolicy, limits: Limits) -> None:
        self.app, self.access, self.limits = app, access, limits

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        error_response = self._get_error_response(scope) if scope["type"] == "http" else None
        await (error_response or self.app)(scope, receive, send)

    def _get_error_response(self, scope: Scope) -> Response | None:
        headers, access = Headers(scope=scope), self.access
        is_local_only = not access.public and not access.requires_login
        if is_local_only and urlsplit(f"//{headers.get('host')}").hostname not in LOOPBACK_HOSTS:
            return PlainTextResponse("kgner serves a non-loopback Host only with accounts or KGNER_PASSWORD.", 403)
        if scope["method"] != "POST":
            return None
        if not access.public and headers.get("sec-fetch-site") in ("cross-site", "same-site"):
            return PlainTextResponse("kgner accepts no cross-origin POST request.", 403)
        if "transfer-encoding" in headers:
            return PlainTextResponse("The request does not state its size. Send a Content-Length.", 411)
        is_upload = scope["path"].endswith(UPLOAD_ROUTE)
        max_bytes = self.limits.upload_bytes + MULTIPART_OVERHEAD_BYTES if is_upload else self.limits.request_bytes
        if int(headers.get("content-length", 0)) > max_bytes:
            return PlainTextResponse(f"The request exceeds {max_bytes >> 20} MiB. Send less at a time.", 413)
        return None
