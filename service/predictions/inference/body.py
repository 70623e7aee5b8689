"""An inference request's body: compressed or not, JSON, then any binary tensors."""

import codecs
import re
import zlib
from contextlib import suppress
from typing import Any

import msgspec
from fastapi import Request
from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json

from core.errors import InvalidInput, TooLarge
from service.predictions.inference.schemas import HEADER_LENGTH, InferenceRequest
from service.web.problems import invalid_request
from service.web.requests import header

REQUEST = TypeAdapter(InferenceRequest)
_OUTLINE = msgspec.json.Decoder(InferenceRequest)
"""Leaves each tensor's data as text."""


def read_request(request: Request, body: bytes) -> tuple[InferenceRequest, memoryview]:
    """What the JSON asks, and the bytes after it."""
    if is_compressed(request):
        body = _inflated(body, request.state.settings.max_request_bytes)
    text, tail = _split(body, header(request, HEADER_LENGTH.lower().encode()))
    text = text.removeprefix(codecs.BOM_UTF8)
    with suppress(ValueError, RecursionError):
        return _OUTLINE.decode(text), tail
    try:  # pydantic says what is wrong, unless it is only a NaN
        return REQUEST.validate_python(parsed(text)), tail
    except ValidationError as error:
        raise invalid_request(error.errors()) from None


def parsed(text: bytes, tensor: str = "") -> Any:
    """NaN is no JSON, but Python's clients write it for an unknown number."""
    try:
        return from_json(text, allow_inf_nan=True)
    except ValueError as error:
        what = f"The data of the input {tensor[:200]!r}" if tensor else "The body"
        raise InvalidInput("invalid_json", f"{what} is not JSON: {error}.") from None


def is_compressed(request: Request) -> bool:
    return header(request, b"content-encoding") not in (None, "identity")


def _inflated(body: bytes, limit: int) -> bytes:
    inflater = zlib.decompressobj(wbits=32 + zlib.MAX_WBITS)  # either header
    try:
        inflated = inflater.decompress(body, limit + 1)
    except zlib.error:
        inflated = b""
    if len(inflated) > limit:
        raise TooLarge(
            "too_large_body",
            f"The body expands past {limit:,} bytes. FITYARD_MAX_REQUEST_BYTES sets that limit.",
        )
    if not inflater.eof:
        raise InvalidInput("invalid_request", "Content-Encoding needs a gzip or deflate body.")
    return inflated


def _split(body: bytes, length: str | None) -> tuple[bytes, memoryview]:
    """The JSON, and the bytes after it."""
    if length is not None and not (
        re.fullmatch("[0-9]{1,12}", length) and int(length) <= len(body)
    ):
        raise InvalidInput(
            "invalid_request", f"{HEADER_LENGTH} must be a number of bytes within the body."
        )
    end = int(length or 0) or len(body)
    return body[:end], memoryview(body)[end:]
