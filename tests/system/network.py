# SPDX-License-Identifier: GPL-2.0-only
"""Network namespaces with no name, which vanish with their last process."""

import ctypes
import os
import shutil
import subprocess

import pytest

CLONE_NEWNET = 0x40000000
LIBC = ctypes.CDLL(None, use_errno=True)
IP = shutil.which("ip") or shutil.which("ip", path="/usr/sbin:/sbin")


def current():
    return open("/proc/thread-self/ns/net", "rb")


def enter(namespace):
    assert LIBC.setns(namespace.fileno(), CLONE_NEWNET) == 0, os.strerror(ctypes.get_errno())


class Network:
    """Inside a `with`, the test's sockets and the programs that it starts are in this one."""

    def __init__(self):
        self.files = []  # its own, then those to go back to
        if not IP:
            pytest.skip("iproute2 is not installed")
        with current() as outside:
            if LIBC.unshare(CLONE_NEWNET):
                pytest.skip(f"cannot make a network namespace: {os.strerror(ctypes.get_errno())}")
            self.files.append(current())
            enter(outside)
        self.ip("link set lo up")

    def __del__(self):
        for file in self.files:
            file.close()

    def __enter__(self):
        self.files.append(current())
        enter(self.files[0])
        return self

    def __exit__(self, *_):
        with self.files.pop() as outside:
            enter(outside)

    def ip(self, command):
        with self:
            done = subprocess.run([IP, *command.split()], capture_output=True, text=True)
        if "Unknown device type" in done.stderr:
            pytest.skip("this kernel has no veth")
        assert done.returncode == 0, done.stderr

    def link(self, other, number):
        """Joins the two by a cable, and returns the address that this one has on it."""
        self.ip(f"link add cable{number} type veth peer name cable{number} "
                f"netns /proc/{os.getpid()}/fd/{other.files[0].fileno()}")
        for end, network in enumerate((self, other), 1):
            network.ip(f"address add 10.0.{number}.{end}/24 dev cable{number}")
            network.ip(f"link set cable{number} up")
        return f"10.0.{number}.1"
