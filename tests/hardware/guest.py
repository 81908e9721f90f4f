# SPDX-License-Identifier: GPL-2.0-only
"""An emulated Arm machine that has a PMU. rig.sh makes its files, and init is the other end.

It runs a shell script in a fresh folder, with pmulua, perf and workload on the PATH, and gives
back the files that it left there. A script does a whole experiment by itself, because a guest's
clock races ahead whenever it waits for the outside.
"""

import argparse
import io
import os
import re
import select
import signal
import subprocess
import sys
import tarfile
import time
from pathlib import Path

PATIENCE = 3 * int(os.environ.get("PMULUA_PATIENCE", 60))  # seconds


def pack(files):
    data = io.BytesIO()
    with tarfile.open(fileobj=data, mode="w:gz", format=tarfile.GNU_FORMAT) as tar:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size, entry.mode = len(content), 0o755
            tar.addfile(entry, io.BytesIO(content))
    return data.getvalue()


def unpack(data):
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        return {os.path.normpath(entry.name): tar.extractfile(entry).read()
                for entry in tar if entry.isfile()}


class Guest:
    """Boots when it is first used, and once more after a script that it did not survive."""

    def __init__(self, folder, kernel, cpus=1):
        self.folder, self.kernel, self.cpus = Path(folder), kernel, cpus
        self.qemu, self.heard, self.failures = None, bytearray(), 0

    def boot(self):
        # With -icount the PMU counts instructions, and each takes one cycle and one nanosecond.
        self.qemu = subprocess.Popen([
            "setpriv", "--pdeathsig", "KILL", "qemu-system-aarch64", "-M", "virt", "-accel", "tcg",
            "-cpu", "cortex-a57", "-smp", str(self.cpus), "-m", "1024", "-icount", "shift=0,sleep=off",
            "-nic", "none", "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", self.folder / f"vmlinuz-{self.kernel}", "-initrd", self.folder / "initrd",
            "-append", "console=ttyAMA0 loglevel=1 panic=-1 cryptomgr.notests mitigations=off",
        ], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self.heard.clear()
        self.expect(rb"guest: ready\n")

    def listen_until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            ready = select.select([self.qemu.stdout], [], [], max(0, deadline - time.monotonic()))[0]
            more = os.read(self.qemu.stdout.fileno(), 1 << 16) if ready else b""
            if not more:
                raise RuntimeError(f"the {self.kernel} guest {'has ended' if ready else 'is stuck'}; "
                                   f"it last said:\n{self.heard[-4000:].decode(errors='replace')}")
            self.heard += more
        return result

    def expect(self, pattern):
        found = self.listen_until(lambda: re.search(pattern, bytes(self.heard)))
        del self.heard[:found.end()]
        return found

    def exchange(self, data):
        if not self.qemu:
            self.boot()
        self.qemu.send_signal(signal.SIGCONT)
        self.qemu.stdin.write(b"%d\n" % len(data) + data)
        self.qemu.stdin.flush()
        size = int(self.expect(rb"guest: answer (.*)\n")[1])
        self.listen_until(lambda: len(self.heard) >= size)
        answer, self.heard = self.heard[:size], self.heard[size:]
        self.qemu.send_signal(signal.SIGSTOP)  # an idle guest would keep a core busy
        return answer

    def execute(self, files):
        """Runs files[".script"]. The result also has .stdout, .stderr and .status."""
        if self.failures >= 2:
            raise RuntimeError(f"the {self.kernel} guest has failed twice, and is not tried again")
        try:
            return unpack(self.exchange(pack(files)))
        except BaseException:
            self.failures += 1
            self.close()
            raise

    def close(self):
        qemu, self.qemu = self.qemu, None
        if qemu:
            qemu.kill()
            qemu.wait()


def main():
    parser = argparse.ArgumentParser(prog="scripts/guest", description="""
        Runs a shell script as root in an emulated Arm machine that has a PMU. pmulua, perf and
        workload are on its PATH, and the examples are in /examples.""")
    parser.add_argument("folder", help=argparse.SUPPRESS)
    parser.add_argument("-k", "--kernel", default="6.12", choices=["6.1", "6.12"])
    parser.add_argument("-c", "--cpus", default=1, type=int, help="counts are exact only with one")
    parser.add_argument("script", type=argparse.FileType("rb"), help="a file, or - for stdin")
    parser.add_argument("files", nargs="*", default=[], type=argparse.FileType("rb"),
                        help="copied into the script's working directory")
    options = parser.parse_args()
    guest = Guest(options.folder, options.kernel, options.cpus)
    files = {os.path.basename(file.name): file.read() for file in options.files}
    try:
        left = guest.execute({**files, ".script": b"exec 2>&1; " + options.script.read()})
    except RuntimeError as error:
        sys.exit(f"scripts/guest: {error}")
    guest.close()
    sys.stdout.buffer.write(left[".stdout"] + left[".stderr"])
    sys.exit(int(left[".status"]))


if __name__ == "__main__":
    main()
