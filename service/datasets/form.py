"""The one file of a multipart form, written straight to where it is wanted as it arrives."""

from collections.abc import AsyncIterator
from typing import IO

from python_multipart import MultipartParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header

from core.errors import InvalidInput


async def receive_form(content_type: str, pieces: AsyncIterator[bytes], file: IO[bytes]) -> str:
    """Write the field `file` to `file`, and return its file name."""
    boundary = parse_options_header(content_type)[1].get(b"boundary")
    if not boundary:
        raise _unreadable("its Content-Type names no boundary")
    form = _Form(file)
    try:
        parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: form.header.extend(data[start:end]),
                "on_header_value": lambda data, start, end: form.value.extend(data[start:end]),
                "on_header_end": form.end_header,
                "on_headers_finished": form.start_part,
                "on_part_data": form.write,
                "on_end": form.end,
            },
        )
        async for piece in pieces:
            parser.write(piece)
    except FormParserError as error:
        raise _unreadable(str(error)) from None
    if not form.ended or form.filename is None:
        raise _unreadable("it is empty, or ends before its closing boundary")
    return form.filename


class _Form:
    def __init__(self, file: IO[bytes]) -> None:
        self.file, self.header, self.value = file, bytearray(), bytearray()
        self.disposition: dict[bytes, bytes] = {}
        self.filename: str | None = None
        self.ended = False

    def end_header(self) -> None:
        if self.header.lower() == b"content-disposition":
            self.disposition = parse_options_header(bytes(self.value))[1]
        self.header, self.value = bytearray(), bytearray()

    def start_part(self) -> None:
        field = self.disposition.get(b"name", b"").decode(errors="replace")
        if field != "file" or self.filename is not None or b"filename" not in self.disposition:
            raise InvalidInput(
                "invalid_form",
                "The form must hold just one file, in the field 'file' (curl -F file=@table.csv), "
                f"and its field {field[:50]!r} is not that. Options go in the query string.",
            )
        self.filename = self.disposition[b"filename"].decode(errors="replace")

    def write(self, data: bytes, start: int, end: int) -> None:
        self.file.write(memoryview(data)[start:end])

    def end(self) -> None:
        self.ended = True


def _unreadable(why: str) -> InvalidInput:
    return InvalidInput("invalid_form", f"The form cannot be read: {why}.")
