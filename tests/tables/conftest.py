import pytest

from core.errors import FityardError
from service.tables import ReadLimits, ReadOptions, read_table


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Read bytes or text as an upload would be: from a file whose name says nothing."""
    path = tmp_path_factory.mktemp("tables") / "upload"

    def read(content, limits=None, **options):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, ReadOptions(**options), ReadLimits(**limits or {}))

    return read


@pytest.fixture(scope="session")
def refusal(read):
    """The error that reading raises."""

    def refusal(content, limits=None, **options):
        with pytest.raises(FityardError) as caught:
            read(content, limits, **options)
        return caught.value

    return refusal
