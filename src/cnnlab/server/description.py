"""The server's OpenAPI description."""

from typing import Any

from cnnlab.server import limits

_TEXT, _NUMBER, _FLAG = {"type": "string"}, {"type": "number"}, {"type": "boolean"}
_FILE = {"type": "string", "format": "binary"}


def description() -> dict[str, Any]:
    answers = _list_of(
        _object(
            path={"type": ["string", "null"], "description": "The uploaded file's name."},
            label=_TEXT,
            confidence=_NUMBER,
            top=_list_of(_object(label=_TEXT, probability=_NUMBER)),
            unfamiliar={"type": ["boolean", "null"], "description": "Unlike the training images."},
            labels=_list_of(_TEXT) | {"description": "Only from a multi-label model."},
            uncertain=_FLAG | {"description": "Only with --min-confidence."},
            flagged=_FLAG | {"description": "Only with --threshold."},
            seen=_TEXT | {"description": "The model's input as a data URL, if asked for."},
            error=_TEXT | {"description": "Why the picture cannot be read, in place of the rest."},
        )
    )
    refusal = _object(error=_TEXT)
    sizes = (
        f"{limits.BODY_BYTES // 10**6} MB, or a picture over {limits.PIXELS // 10**6} megapixels"
    )
    predict = {
        "summary": f"Classify one image sent as the body, or up to {limits.PICTURES} as a form.",
        "parameters": [{"name": "seen", "in": "query", "schema": _FLAG}],
        "requestBody": {
            "required": True,
            "content": {
                "application/octet-stream": {"schema": _FILE},
                "multipart/form-data": {"schema": _object(files=_list_of(_FILE))},
            },
        },
        "responses": {
            "200": _response("An answer for each picture, in order.", answers),
            "400": _response("The form is damaged, or has no file or too many.", refusal),
            "408": _response(f"The body took over {limits.UPLOAD_SECONDS} s to arrive.", refusal),
            "413": _response(f"The body is over {sizes}.", refusal),
            "422": _response("No picture could be read.", answers),
        },
    }
    health = {"responses": {"200": _response("The model is loaded.", _object(status=_TEXT))}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "cnnlab", "version": "1"},
        "paths": {"/predict": {"post": predict}, "/health": {"get": health}},
    }


def _object(**properties: Any) -> dict[str, Any]:
    return {"type": "object", "properties": properties}


def _list_of(items: Any) -> dict[str, Any]:
    return {"type": "array", "items": items}


def _response(meaning: str, schema: Any) -> dict[str, Any]:
    return {"description": meaning, "content": {"application/json": {"schema": schema}}}
