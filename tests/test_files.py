import pytest

from anchorkit import AnchorkitError
from anchorkit.files import read_bytes, read_text, staged
from tests.helpers import write


def test_a_failed_write_leaves_the_old_file_and_no_debris(tmp_path):
    path = write(tmp_path / "kept.txt", "old")

    def fail():
        with staged(path) as temporary:
            temporary.write_text("half")
            raise OSError(28, "No space left on device")

    with pytest.raises(AnchorkitError, match=r"kept\.txt: cannot be written: No space"):
        fail()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("kept.txt", "old")]


def test_a_file_over_its_limit_is_refused(tmp_path):
    with pytest.raises(AnchorkitError, match="over the 1 MB limit"):
        read_bytes(write(tmp_path / "big", bytes(2**20 + 1)), 2**20)


def test_text_in_another_encoding_is_named_with_its_line(tmp_path):
    with pytest.raises(AnchorkitError, match=r"names:2: this is not UTF-8"):
        read_text(write(tmp_path / "names", "cat\ncafé".encode("latin-1")))
