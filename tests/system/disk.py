# SPDX-License-Identifier: GPL-2.0-only
"""A disk that a test can fill."""

import contextlib
import os
import shutil
import subprocess
from pathlib import Path

import pytest


class SmallDisk:
    """For what is started `under` it, the lab's folder "small" holds `size`. We reach it as `folder`."""

    def __init__(self, lab, size="2m"):
        if os.geteuid() or subprocess.run(["unshare", "-m", "true"]).returncode:
            pytest.skip("cannot make a mount namespace")
        (lab.folder / "small").mkdir()
        mount = f"mount -t tmpfs -o size={size} none small && echo && exec cat"
        keeper = lab.spawn(["unshare", "-m", "sh", "-c", mount],
                           stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert keeper.stdout.readline()
        self.lab, self.folder = lab, Path(f"/proc/{keeper.pid}/cwd/small")
        self.under = ["nsenter", "-m", "-w", "-t", str(keeper.pid)]

    def fill(self):
        with contextlib.suppress(OSError), (self.folder / "ballast").open("ab", buffering=0) as ballast:
            while ballast.write(bytes(4096)):
                pass

    def make_room(self):
        (self.folder / "ballast").unlink()

    def copy(self, name="run.db"):
        """A recording with its log, to where SQLite can open it."""
        for path in self.folder.glob(f"{name}*"):
            shutil.copy(path, self.lab.folder)
        return self.lab.folder / name
