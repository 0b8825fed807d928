"""Which AMD or Hygon cards are a job's. The kernel's topology and rocm-smi are stand-ins."""

import os
import subprocess
from importlib.resources import files

import pytest

from tests.rig import testbed

ROCM_SMI = """#!/bin/sh
case $1 in
    --showbus) printf 'GPU[%s]\\t\\t: PCI Bus: 0000:%s:00.0\\n' 0 03 1 43 2 C6 ;;
    *) printf 'GPU[%s]\\t\\t: GPU use (%%): %s\\n' 0 10 1 11 2 12 ;;
esac
"""
# HIP counts the cards at c6, 03 and 43 in that order. The first node is a CPU.
MACHINE = """
mount -t tmpfs none /sys/class; touch null; mount --bind /dev/null null; mount -t tmpfs none /dev
touch /dev/null; mount --bind null /dev/null; ln -s /proc/self/fd /dev/fd; mkdir /dev/dri
nodes=/sys/class/kfd/kfd/topology/nodes; mkdir -p $nodes/{0..3}; echo 'simd_count 0' >$nodes/0/properties
buses=(- c6 03 43)
for n in 1 2 3; do
    printf 'simd_count 240\\nlocation_id %d\\ndomain 0\\ndrm_render_minor %d\\n' \\
        "0x${buses[n]}00" $((127 + n)) >$nodes/$n/properties
    [[ $BARRED == *$n* ]] || ln -s /dev/null /dev/dri/renderD$((127 + n))
done
"""


@pytest.mark.skipif(testbed.why_not() is not None, reason="mounting needs root")
@pytest.mark.parametrize(
    ("variables", "cards"),
    [
        ({"HIP_VISIBLE_DEVICES": "0"}, ["2"]),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "CUDA_VISIBLE_DEVICES": "0,1"}, ["0", "1"]),
        ({"ROCR_VISIBLE_DEVICES": "0", "BARRED": "12"}, ["1"]),  # rocm-smi sees past the cgroup
        ({"BARRED": "13"}, ["0"]),
        ({}, None),
        ({"HIP_VISIBLE_DEVICES": "0,7"}, None),
        ({"ROCR_VISIBLE_DEVICES": "GPU-1f2e"}, None),
    ],
)
def test_hips_numbers_are_matched_by_pci_address_or_are_unknown(tmp_path, variables, cards):
    (tmp_path / "rocm-smi").write_text(ROCM_SMI)
    (tmp_path / "rocm-smi").chmod(0o755)
    asking = "gpus_on_host() { echo 1; }; find_tool && our_cards"
    text = f"{MACHINE}source {files('cardhour.folders.runtime') / 'cards.sh'}; {asking}"
    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", **variables}
    command = ["unshare", "--mount", "bash", "-c", text]
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    found = None if done.returncode else [line.split()[0] for line in done.stdout.splitlines()]
    assert (found, done.stderr) == (cards, "")
