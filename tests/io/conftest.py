import pytest


@pytest.fixture
def saved(tmp_path):
    """Puts text or bytes in a file, exactly as given."""

    def save(content, name="file.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save
