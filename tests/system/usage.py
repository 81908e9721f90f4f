# SPDX-License-Identifier: GPL-2.0-only
"""The subcommands and options that the command's help names."""

import functools
import re
import subprocess

from lab import PMULUA


@functools.cache
def help_of(subcommand):
    return subprocess.check_output([PMULUA, *subcommand.split(), "--help"], text=True)


def subcommands():
    return re.findall(r"^ +pmulua ([a-z]+)", help_of(""), re.MULTILINE)


def options_of(subcommand):
    """Those in its line of usage, and in the list of a help that is its own. "" runs a script."""
    text = help_of(subcommand)
    lines = re.findall(rf"^(?:Usage:)? +pmulua {subcommand} .*", text, re.MULTILINE)
    if not subcommand or text != help_of(""):
        lines += re.findall(r"^[+ ] +-.*", text, re.MULTILINE)
    return set(re.findall(r"--[a-z][a-z-]*", " ".join(lines)))
