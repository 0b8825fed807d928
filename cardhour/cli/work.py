"""What `submit` is given to run: a command, or files."""

import sys
from pathlib import Path

from cardhour.cli.job_files import DATA_SUFFIXES, Entry, read_jobs
from cardhour.errors import CardhourError
from cardhour.schedulers import DIALECTS, PEOPLES_PREFIXES

_SCRIPT_SUFFIXES = (
    ".sh",
    ".bash",
    ".job",
    ".txt",
    *(end for dialect in DIALECTS.values() for end in dialect.suffixes),
)


def entries_of(work: tuple[str, ...], uploading: bool) -> list[Entry]:
    def is_job_file(word: str) -> bool:
        path = Path(word)
        if path.suffix.lower() in (*DATA_SUFFIXES, *_SCRIPT_SUFFIXES) and (
            len(word.split()) == 1 or _exists(path)
        ):
            return True
        head = path.open("rb").read(8192) if _exists(path) else b""
        if any(prefix.encode() in head for prefix in PEOPLES_PREFIXES):
            return True
        return head.startswith(b"#!") and path.suffix != ".py"

    literal = "--" in sys.argv and tuple(sys.argv[sys.argv.index("--") + 1 :]) == work
    if literal or not all(map(is_job_file, work)) or (uploading and not _exists(Path(work[0]))):
        return [Entry("the command", {"command": work[0] if len(work) == 1 else list(work)})]
    for word in work:
        if not _exists(Path(word)):
            raise CardhourError(
                f"There is no file {word} here. To run one that is on the cluster, put `--` before it."
            )
    return [entry for word in work for entry in read_jobs(Path(word))]


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # too long for a name: shell text
        return False
