import pytest

from recwarden.data.reading import read_log


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes, exactly as given, and returns the path."""

    def write(content, name="log.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture
def read(write):
    """Reads text or bytes as a log file."""
    return lambda content, name="log.csv", **options: read_log(write(content, name), **options)
