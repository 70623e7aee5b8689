"""The one file of a multipart form, written straight to where it is wanted as it arrives."""

from collections.abc import AsyncGenerator
from typing import IO

from starlette.datastructures import Headers
from starlette.formparsers import MultiPartException, MultiPartParser

from core.errors import InvalidInput
from service.wording import listed


async def receive_form(headers: Headers, pieces: AsyncGenerator[bytes], file: IO[bytes]) -> str:
    """Write the field `file` to `file`, and return its file name."""

    class Parser(MultiPartParser):
        """Starlette's own way keeps a copy in the system's temporary folder, which may be small."""

        ended = False

        def on_part_data(self, data: bytes, start: int, end: int) -> None:
            file.write(memoryview(data)[start:end])

        def on_end(self) -> None:
            self.ended = True

    parser = Parser(headers, pieces)
    try:
        form = await parser.parse()
    except MultiPartException as error:
        raise InvalidInput("invalid_form", f"The form cannot be read. {error.message}") from None
    await form.close()
    if not parser.ended:
        raise InvalidInput("invalid_form", "The form ends before its closing boundary.")
    fields = [f"{it[:50]!r}{' as text' * isinstance(sent, str)}" for it, sent in form.multi_items()]
    if fields != ["'file'"] or isinstance(upload := form["file"], str):
        raise InvalidInput(
            "invalid_form",
            "The form must hold just one file, in the field 'file' (curl -F file=@table.csv), but "
            f"has {listed(fields) or 'nothing'}. Options go in the query string.",
        )
    return upload.filename or ""
