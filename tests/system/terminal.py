# SPDX-License-Identifier: GPL-2.0-only
"""`pmulua top` in a tmux of the test's own."""

import os
import re
import secrets
import shlex
import subprocess

from lab import PMULUA, until

# dash has job control, and unlike bash it leaves the terminal's modes as a job left them.
SCRIPT = """set -m; stty -g >{tag}.before; echo earlier text
sh -c 'echo $$ >{tag}.pid; exec "$@"' - {command}; status=$?
while [ $status = 148 ]; do stty -g >{tag}.after; echo suspended; read -r _; fg; status=$?; done
stty -g >{tag}.after; echo "status $status"; read -r _"""


class Top:
    def __init__(self, lab, *args, size=(120, 30), user=None, every="100ms", **environment):
        self.lab, self.tag = lab, secrets.token_hex(3)
        self.socket = lab.folder / f"{self.tag}.socket"
        program = [PMULUA] if user is None else [
            "setpriv", f"--reuid={user}", f"--regid={user}", "--clear-groups", lab.copy(PMULUA, "pmulua")]
        environment = {"LC_ALL": "C.UTF-8", "TERM": "screen", "NO_COLOR": "", **environment}
        command = ["env", *(f"{k}={v}" for k, v in environment.items()), *program, "top", "-d", every, *args]
        lab.spawn(["tmux", "-u", "-D", "-f", "/dev/null", "-S", self.socket])
        until(lambda: self.tmux("-N", "list-sessions", check=False) is not None, "tmux")
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", lab.folder, "dash", "-c",
                  SCRIPT.format(tag=self.tag, command=shlex.join(map(str, command))))

    def tmux(self, *args, check=True):
        done = subprocess.run(["tmux", "-u", "-S", self.socket, *map(str, args)], capture_output=True,
                              check=check, env={**os.environ, "LC_ALL": "C.UTF-8"})
        return None if done.returncode else done.stdout.decode()

    @property
    def pid(self):
        return int(self.lab.read(f"{self.tag}.pid"))

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def resize(self, width, height):
        self.tmux("resize-window", "-x", width, "-y", height)

    def until(self, condition, what):
        """Returns the screen that met it."""
        seen = ""

        def met():
            nonlocal seen
            seen = self.screen()
            return condition(seen)

        try:
            until(met, what)
        except AssertionError as error:
            raise AssertionError(f"{error}; the screen is\n{seen}") from None
        return seen

    def shows(self, pattern):
        return self.until(lambda screen: re.search(pattern, screen, re.MULTILINE), repr(pattern))

    def lacks(self, text):
        return self.until(lambda screen: text not in screen and "(all)" in screen, f"no {text!r}")

    def lists(self, key, title, expected):
        """Waits until these are the rows, in this order: a dictionary from one column to another."""
        return self.until(lambda screen: [(row.get(key), row.get(title)) for row in table(screen)] ==
                          [(str(k), str(v)) for k, v in expected.items()], str(expected))

    def has_given_back_the_terminal(self):
        assert self.lab.read(f"{self.tag}.before") == self.lab.read(f"{self.tag}.after") != ""
        assert self.tmux("display", "-p", "#{alternate_on}#{cursor_flag}#{keypad_cursor_flag}") == "010\n"
        return self.screen().startswith("earlier text\n")


def table(screen):
    """The rows of tasks or cgroups, if their names have no spaces, up to the column NOTE."""
    lines = screen.splitlines()[:-1]
    for at, line in enumerate(lines):
        titles = re.sub("[▲▼]", "", line).split()
        if "NOTE" in titles:
            titles = titles[:titles.index("NOTE")]
            titles = titles[:-1] if titles[-1] == "COVER" else titles
            rows = [dict(zip(titles, row.split())) for row in lines[at + 1:] if re.match(r" *\d|/", row)]
            return [row for row in rows if len(row) == len(titles)]
    return []
