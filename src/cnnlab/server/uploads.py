"""Takes the pictures out of a request. Nothing in one is ever used as a path or an address."""

import asyncio

from starlette.datastructures import UploadFile
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from cnnlab.server import limits

Upload = tuple[str | None, bytes]
"""A name to echo, and a file's content."""
_TOO_LARGE = f"The body is over the limit of {limits.BODY_BYTES // 10**6} MB."


async def uploads_of(request: Request) -> list[Upload]:
    body = await _bounded_body(request)
    if not request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
        return [(None, body)]

    async def again() -> Message:
        return {"type": "http.request", "body": body}

    try:
        async with Request(request.scope, again).form(
            max_files=limits.PICTURES, max_fields=16
        ) as form:
            files = [value for _, value in form.multi_items() if isinstance(value, UploadFile)]
            uploads = [(file.filename, await file.read()) for file in files]
    except ValueError, LookupError:
        raise HTTPException(400, "The form is damaged.") from None
    if not uploads:
        raise HTTPException(400, "The form holds no file.")
    return uploads


async def _bounded_body(request: Request) -> bytes:
    if int(request.headers.get("content-length", 0)) > limits.BODY_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    chunks, size = [], 0
    try:
        async with asyncio.timeout(limits.UPLOAD_SECONDS):
            async for chunk in request.stream():
                if (size := size + len(chunk)) > limits.BODY_BYTES:
                    raise HTTPException(413, _TOO_LARGE)
                chunks.append(chunk)
    except TimeoutError, ClientDisconnect:
        raise HTTPException(
            408, f"The body took over {limits.UPLOAD_SECONDS} s to arrive."
        ) from None
    return b"".join(chunks)
