"""`run.sh`, with no scheduler."""

import shutil
import subprocess

import pytest

from cardhour.folders import runtime


@pytest.mark.parametrize("helper", ["perl", "python3"])
def test_a_program_can_trap_int_and_quit_where_bash_leaves_them_ignored(tmp_path, helper):
    """Bash 4.2 does so in any background command; every bash does for those that it found ignored."""
    for name, text in runtime._files("host").items():
        (tmp_path / name).write_text(text)
    (tmp_path / ".cardhour").mkdir()
    for program in (helper, "grep", "head", "uname", "readlink", "ln", "chmod", "rm"):
        (tmp_path / program).symlink_to(shutil.which(program, path="/usr/bin:/bin"))
    (tmp_path / "job.sh").write_text(
        "#!/bin/bash\ntrap 'echo heard' INT QUIT; kill -INT $$; kill -QUIT $$; exit 3"
    )
    launch = "trap '' INT QUIT; exec /bin/bash -c 'program=job.sh workdir=. activity_file=a; source ./run.sh'"
    environment = dict.fromkeys(("PATH", "CARDHOUR_RUNTIME", "CARDHOUR_JOB_DIR"), str(tmp_path))
    done = subprocess.run(["/bin/bash", "-c", launch], env=environment, cwd=tmp_path, capture_output=True)
    assert (done.returncode, done.stdout) == (3, b"heard\nheard\n")
