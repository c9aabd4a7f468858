"""The routes."""

import asyncio
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from cnnlab.data.images.formats.files import is_larger_than
from cnnlab.errors import CnnlabError
from cnnlab.inference.classifier import Classifier
from cnnlab.inference.documents import Documents
from cnnlab.reporting.pages.parts import embedded, filled, thumbnail
from cnnlab.server import limits
from cnnlab.server.description import description
from cnnlab.server.uploads import Upload, uploads_of

_SEEN_SIDE = 224


def application(
    classifier: Classifier, documents: Documents, top_k: int, own_hosts: Collection[str] | None
) -> Starlette:
    """With `own_hosts`, a request for any other name but localhost is refused."""
    drawing = classifier.spec.adapt == "digit"
    page = filled("serve.html", classes=classifier.classes, drawing=drawing)
    # The model uses every core itself; a second thread decodes the next picture meanwhile.
    workers = ThreadPoolExecutor(2)

    def answers(uploads: list[Upload], seen: bool) -> list[dict[str, Any]]:
        if any(is_larger_than(content, limits.PIXELS) for _, content in uploads):
            raise HTTPException(413, f"A picture is over {limits.PIXELS // 10**6} megapixels.")
        found, predictions = [], classifier.stream([content for _, content in uploads], top_k)
        for (name, _), one in zip(uploads, predictions, strict=True):
            found.append(documents.of(replace(one, path=name)))
            if seen and one.pixels is not None:
                found[-1]["seen"] = embedded(thumbnail(one.pixels, _SEEN_SIDE))
        return found

    async def predict(request: Request) -> Response:
        # Another site could otherwise point its own name at loopback, and read the answers.
        if own_hosts is not None and request.url.hostname not in ("localhost", *own_hosts):
            raise HTTPException(400, "This server answers only under its own address.")
        uploads, seen = await uploads_of(request), request.query_params.get("seen") == "true"
        found = await asyncio.get_running_loop().run_in_executor(workers, answers, uploads, seen)
        return JSONResponse(found, 422 if all("error" in one for one in found) else 200)

    async def refusal(_: Request, error: Exception) -> Response:
        if isinstance(error, HTTPException):
            return JSONResponse({"error": error.detail}, error.status_code, error.headers)
        return JSONResponse({"error": str(error)}, 503)

    def always(response: Response) -> Any:
        async def endpoint(_: Request) -> Response:
            return response

        return endpoint

    routes = [
        Route("/predict", predict, methods=["POST"]),
        Route("/", always(HTMLResponse(page))),
        Route("/health", always(JSONResponse({"status": "ok"}))),
        Route("/openapi.json", always(JSONResponse(description()))),
    ]
    handlers: dict[Any, Any] = dict.fromkeys((HTTPException, CnnlabError), refusal)
    return Starlette(routes=routes, exception_handlers=handlers)
