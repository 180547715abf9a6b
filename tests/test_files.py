import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from anchorkit import AnchorkitError
from anchorkit.claims import job
from anchorkit.files import check_free, claim_folder, keep_copy, read_bytes, read_text, staged, write_file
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


@pytest.mark.parametrize("name", ["a.json", "link.json", "folder/../a.json"])
def test_a_job_replaces_no_file_that_it_has_read_under_any_name(tmp_path, name):
    path = write(tmp_path / "a.json", "labels")
    (tmp_path / "link.json").symlink_to(path)
    (tmp_path / "folder").mkdir()
    with job():
        read_text(path)
        with pytest.raises(AnchorkitError, match="would replace an input"):
            check_free(tmp_path / name, overwrite=True)
        with pytest.raises(AnchorkitError, match="would replace an input"):
            write_file(tmp_path / name, "results")
    assert path.read_text() == "labels"


def test_a_job_may_read_back_and_replace_what_it_wrote(tmp_path):
    with job():
        write_file(path := tmp_path / "a", "first")
        write_file(path, read_text(path) + ", second")
    assert path.read_text() == "first, second"


@pytest.mark.parametrize("claim", [claim_folder, lambda path: check_free(path, overwrite=True)])
def test_one_job_at_a_time_holds_an_output_and_leaves_nothing(tmp_path, claim):
    out, rival = tmp_path / "new" / "out", ThreadPoolExecutor(1)
    with job():
        claim(out)
        claim(out)
        with pytest.raises(AnchorkitError, match="another anchorkit command is writing"):
            rival.submit(job()(claim), out).result()
        rival.submit(job()(claim), out.with_name("other")).result()
    rival.submit(job()(claim), out).result()
    assert list(tmp_path.iterdir()) == []


def test_what_a_killed_job_left_neither_locks_nor_fills_a_folder(tmp_path):
    for name in (".anchorkit-lock", ".0123abcd.part.onnx", "notes.txt"):
        write(tmp_path / name, "")
    with job():
        assert claim_folder(tmp_path) == {"notes.txt"}


def test_copies_never_replace_each_other(tmp_path):
    copies = [keep_copy(write(tmp_path / "a.txt", text)) for text in ("first", "second")]
    assert [(copy.name, copy.read_text()) for copy in copies] == [
        ("a.txt.1.bak", "first"),
        ("a.txt.2.bak", "second"),
    ]


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader, job():  # noqa: PTH123
        check_free(pipe, overwrite=False)
        write_file(pipe, "text")
        assert (reader.read(), pipe.is_fifo(), list(tmp_path.iterdir())) == (b"text", True, [pipe])


def test_a_path_through_a_missing_folder_does_not_hide_a_file(tmp_path):
    path = write(tmp_path / "a.txt", "old")
    with pytest.raises(AnchorkitError, match="replace an input"), job():
        check_free(tmp_path / "new/../a.txt", overwrite=True, inputs=[path])
    with job():
        assert claim_folder(tmp_path / "new/..") >= {"a.txt"}
    assert list(tmp_path.iterdir()) == [path]


def test_a_loop_of_links_is_reported(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(AnchorkitError, match="cannot be written"), job():
        check_free(tmp_path / "loop/a.txt", overwrite=False)
