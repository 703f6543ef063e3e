"""Files in transit between the browser and a page: the routes that receive and serve them, and their expiry.

These routes replace Gradio's, which store identical uploads at one path and serve any file to any logged-in user.
"""

import secrets
import shutil
import time
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp

import anyio
from gradio.utils import get_upload_folder
from gradio_client.utils import strip_invalid_filename_characters
from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from kgner.annotation.accounts import Account
from kgner.base.errors import InputError
from kgner.base.fingerprint import compute_fingerprint
from kgner_demo.access import UPLOAD_ROUTE, AccessPolicy, Limits, require_reviewer_role

DOWNLOAD_TTL_SECONDS, UPLOAD_TTL_SECONDS = 600, 3600
DOWNLOAD_DIRECTORY_NAME, UPLOAD_DIRECTORY_PREFIX = "kgner-downloads", "kgner-upload-"


def get_transfer_directory() -> Path:
    return Path(get_upload_folder()).resolve()


def validate_upload_path(path: Path) -> Path:
    """Return `path`, or raise `InputError` if the upload route did not write it."""
    if not path.is_file() or path.resolve().parent.parent != get_transfer_directory():
        raise InputError("the upload did not arrive. Choose the file again.")
    return path


def create_download_path(account: Account | None, file_name: str) -> Path:
    """Return an unguessable path for a file that only `account`, in its current role, may download."""
    directory = _get_download_root(account) / secrets.token_hex(16)
    directory.mkdir(0o700, parents=True)
    return directory / file_name


def _get_download_root(account: Account | None) -> Path:
    return get_transfer_directory() / DOWNLOAD_DIRECTORY_NAME / compute_fingerprint(account)


def delete_expired_transfers() -> None:
    """Delete the downloads and the unclaimed uploads that are older than their time to live."""
    ttl_by_pattern = {
        f"{DOWNLOAD_DIRECTORY_NAME}/*/*": DOWNLOAD_TTL_SECONDS,
        f"{UPLOAD_DIRECTORY_PREFIX}*": UPLOAD_TTL_SECONDS,
    }
    for pattern, ttl_seconds in ttl_by_pattern.items():
        for directory in get_transfer_directory().glob(pattern):
            with suppress(OSError):
                if time.time() - directory.stat().st_mtime >= ttl_seconds:
                    shutil.rmtree(directory)


def _store_upload(upload: UploadFile) -> str:
    get_transfer_directory().mkdir(parents=True, exist_ok=True)
    directory = Path(mkdtemp(secrets.token_hex(16), UPLOAD_DIRECTORY_PREFIX, get_transfer_directory()))
    file_name = strip_invalid_filename_characters(Path(upload.filename or "").name)
    path = directory / (file_name if file_name.strip(".") else "upload")
    with path.open("wb") as file:
        shutil.copyfileobj(upload.file, file)
    return str(path)


def create_transfer_routes(access: AccessPolicy, limits: Limits) -> list[Route]:
    """Return the upload route and the download route."""

    async def authenticate(request: Request) -> Account | None:
        if not await request.app.is_authenticated(request):
            raise HTTPException(401)
        return await anyio.to_thread.run_sync(access.get_account, await request.app.get_current_user(request))

    async def receive_uploads(request: Request) -> Response:
        try:
            require_reviewer_role(await authenticate(request))
        except InputError as error:
            raise HTTPException(403, str(error)) from None
        async with request.form() as form:
            uploads = [part for part in form.getlist("files") if isinstance(part, UploadFile)]
            if sum(upload.size or 0 for upload in uploads) > limits.upload_bytes:
                raise HTTPException(413)
            return JSONResponse([await anyio.to_thread.run_sync(_store_upload, upload) for upload in uploads])

    async def serve_download(request: Request) -> Response:
        download_root = _get_download_root(await authenticate(request))
        with suppress(OSError, ValueError):  # a path that is too long or contains a null byte
            path = Path(request.path_params["path"]).resolve()
            if path.parent.parent == download_root and path.is_file():
                headers = {"Cache-Control": "no-store"}
                return FileResponse(path, headers=headers, media_type="application/octet-stream", filename=path.name)
        raise HTTPException(403)

    return [
        Route(UPLOAD_ROUTE, receive_uploads, methods=["POST"]),
        Route("/gradio_api/file={path:path}", serve_download),
        Route("/gradio_api/file/{path:path}", serve_download),
    ]
