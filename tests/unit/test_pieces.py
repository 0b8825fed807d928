"""Writing a file piece by piece, in a real shell."""

import subprocess
from contextlib import contextmanager

import pytest

from cardhour.schedulers.commands import appending_piece
from tests.rig import until

DATA = b"0123456789abcdefghij"


@pytest.fixture
def file(tmp_path):
    return tmp_path / "partial"


def write(file, offset, data, size=None):
    """Whether it worked."""
    text = appending_piece(str(file), offset, size or len(data))
    return subprocess.run(["bash", "-c", text], input=data, capture_output=True).returncode == 0


@contextmanager
def half_written(file, start, middle, end):
    """A piece of DATA, whose second half comes as the block ends."""
    text = appending_piece(str(file), start, end - start)
    with subprocess.Popen(["bash", "-c", text], stdin=subprocess.PIPE, bufsize=0) as shell:
        shell.stdin.write(DATA[start:middle])
        until(lambda: file.stat().st_size == middle)
        yield
        shell.stdin.write(DATA[middle:end])


@pytest.mark.parametrize("again_from", [0, 2, 5])
def test_a_try_that_is_still_under_way_spoils_nothing_of_the_next(file, again_from):
    assert write(file, 0, DATA[:5])
    with half_written(file, 5, 10, 15):
        assert write(file, again_from, DATA[again_from:7])
    assert DATA.startswith(file.read_bytes())
    assert write(file, 7, DATA[7:])
    assert file.read_bytes() == DATA


def test_a_piece_leaves_no_gap_before_it(file):
    assert write(file, 0, DATA[:5])
    assert not write(file, 10, DATA[10:])
    assert file.read_bytes() == DATA[:5]


def test_a_piece_that_was_cut_short_fails_though_an_older_file_was_longer(file):
    assert write(file, 0, DATA)
    assert not write(file, 0, b"new", size=10)
    assert file.read_bytes() == b"new"
