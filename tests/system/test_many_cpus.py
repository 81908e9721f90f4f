# SPDX-License-Identifier: GPL-2.0-only
"""The cpu engine on the scripted rings of a large machine."""

import subprocess

import pytest

from lab import BUILD, PATIENCE


@pytest.mark.needs("all_processes")
@pytest.mark.parametrize("cpus", [3, 256])
def test_processes_that_pass_through_every_cpu_keep_their_counts(cpus):
    said = subprocess.check_output([BUILD / "tests/bin/rings", str(cpus), "480"], timeout=PATIENCE)
    slices, right, born, *_ = map(int, said.split())
    assert (slices, right, born) == (480 * cpus, 3 * cpus, 3 * cpus)
