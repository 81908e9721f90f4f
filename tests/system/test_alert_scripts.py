# SPDX-License-Identifier: GPL-2.0-only
"""The installed alert scripts, run by real alerts on processes with hostile names."""

import email
import html
import json
import os
import socket
import subprocess
import sys
from datetime import datetime, timedelta, timezone

import pytest

from acting import make, rules, warnings
from hook import serve  # noqa: F401
from lab import PATIENCE, STAGE

pytestmark = pytest.mark.needs("own_processes")
SCRIPTS = STAGE / "share/pmulua/alerts"
# Each is a name as the kernel has it, as a sentence shows it, and as JSON does.
hostile = pytest.mark.parametrize("name, shown, in_json", [
    (b"$(>pwn)`>pwn`'\"", "$(>pwn)`>pwn`'\"", "$(>pwn)`>pwn`'\""),
    (b"\nBcc: x\n.\n\x1b\xff\\", "\\x0aBcc: x\\x0a.\\x0a\\x1b\\xff\\", "\nBcc: x\n.\n\x1b\\xff\\"),
    (b"../<!here>&%s*", "../<!here>&%s*", "../<!here>&%s*"),
], ids=["shell", "lines", "markup"])


# The workload takes its commands by lines and words, which these names do not fit into.
JOB = """import ctypes, mmap, os, sys
ctypes.CDLL(None).prctl(15, os.fsencode(sys.argv[1]))
os.write(1, b"x")
os.read(0, 1)
mmap.mmap(-1, 4096)[0] = 1
os.read(0, 1)"""


def run_script(lab, name, script, *arguments, **options):
    """For a firing, and once that is through, for its clearing. Returns the pid and the warnings."""
    job = lab.spawn([sys.executable, "-Sc", JOB, name], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    bufsize=0)
    job.stdout.read(1)
    action = make("exec", str(SCRIPTS / script), *arguments, timeout="1m")
    monitor = lab.start(rules(job, f"{action}, {make('exec', 'echo', 'through')}", action,
                              {"severity": "failure"}), **options)
    job.stdin.write(b"x")
    monitor.says("through")
    job.kill()
    job.wait()
    monitor.wait()
    assert not (lab.folder / "pwn").exists()
    return job.pid, [line for line in warnings(monitor) if line != "through"]


@hostile
def test_syslog(lab, name, shown, in_json):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as log:
        log.bind(str(lab.folder / "log"))
        log.settimeout(PATIENCE)
        pid, trouble = run_script(lab, name, "syslog.sh", "--socket", str(lab.folder / "log"))
        assert trouble == []
        fired, cleared = log.recv(4096).decode(), log.recv(4096).decode()
    assert fired.startswith("<27>") and f" pmulua: alert busy firing in db for {shown} (pid {pid}): " in fired
    assert cleared.startswith("<29>") and cleared.endswith(f"for {shown} (pid {pid}): exited")


@hostile
def test_mail(lab, name, shown, in_json):
    lab.write("sendmail", '#!/bin/sh\necho "$@" >arguments; cat >"$PMULUA_STATE.eml"', 0o755)
    pid, trouble = run_script(lab, name, "mail.sh", "a@example.invalid", "b@example.invalid",
                              env={"PATH": f"{lab.folder}:{os.environ['PATH']}"})
    assert trouble == [] and lab.read("arguments") == "-i -- a@example.invalid b@example.invalid\n"
    for state in "firing", "cleared":
        mail = email.message_from_string(lab.read(f"{state}.eml"))
        assert (mail["To"], mail["Bcc"]) == ("a@example.invalid,b@example.invalid", None)
        assert mail["Subject"] == f"[{state}] busy in db on {os.uname().nodename}"
        summary, _, fields = mail.get_payload().splitlines()
        assert f"for {shown} (pid {pid})" in summary and json.loads(fields)["name"] == in_json


@hostile
def test_chat(lab, hook, name, shown, in_json):
    lab.write("url", f"{hook.url}/s3cret\n")
    pid, trouble = run_script(lab, name, "chat.sh", "url")
    assert trouble == [] and [post.path for post in hook.posts] == ["/s3cret"] * 2
    inert = html.escape(shown, quote=False).replace("`", "'")
    assert hook.posts[0].json["text"].startswith("failure on ")
    assert hook.posts[1].json == {"text": f"cleared on {os.uname().nodename}: "
                                          f"`alert busy cleared in db for {inert} (pid {pid}): exited`"}


def test_a_script_tries_again_and_tells_of_a_refusal_without_the_url(lab, hook):
    hook.answers = [503, 200, 404]
    _, trouble = run_script(lab, "job", "chat.sh", f"{hook.url}/s3cret")
    assert len(hook.posts) == 3
    assert trouble == ["chat.sh: the server answered with HTTP status 404",
                       f"pmu.exec: {SCRIPTS}/chat.sh exited with status 1"]


@hostile
def test_alertmanager(lab, hook, name, shown, in_json):
    pid, trouble = run_script(lab, name, "alertmanager.sh", hook.url + "/", "team=a=b")
    assert trouble == [] and [post.path for post in hook.posts] == ["/api/v2/alerts"] * 2
    [fired], [cleared] = (post.json for post in hook.posts)
    assert fired["labels"] == cleared["labels"] == {
        "alertname": "busy", "watch": "db", "severity": "failure", "pid": str(pid), "team": "a=b",
        "instance": os.uname().nodename}
    assert fired["annotations"]["name"] == in_json and shown in fired["annotations"]["summary"]
    now = datetime.now(timezone.utc)
    assert datetime.fromisoformat(cleared["endsAt"]) <= now
    assert datetime.fromisoformat(fired["endsAt"]) > now + timedelta(days=6)


@hostile
def test_snapshot(lab, name, shown, in_json):
    pid, trouble = run_script(lab, name, "snapshot.sh", "saved here")
    [folder] = (lab.folder / "saved here").iterdir()
    assert trouble == [] and f"Z-{pid}." in folder.name and folder.stat().st_mode & 0o777 == 0o700
    assert json.loads((folder / "alert.json").read_text())["name"] == in_json
    for file in "stat", "threads":
        assert b"%d (" % pid in (folder / file).read_bytes()
    assert (folder / "cmdline").read_bytes().endswith(name + b"\0")
    assert "[stack]" in (folder / "maps").read_text() and "0 -> pipe:" in (folder / "files").read_text()
    assert not (folder / "environ").exists()


def test_snapshots_stop_at_their_limit(lab):
    assert run_script(lab, "job", "snapshot.sh", "saved", 1)[1] == []
    assert "holds 1 snapshots; remove some" in run_script(lab, "job", "snapshot.sh", "saved", 1)[1][0]
    assert len(list((lab.folder / "saved").iterdir())) == 1


@pytest.mark.parametrize("script, arguments, message", [
    ("mail.sh", [], "give one or more addresses"),
    ("chat.sh", ["file:///s3cret"], "give an http or https URL"),
    ("chat.sh", ["missing"], "a readable file that holds one"),
    ("alertmanager.sh", ["URL", "team"], "NAME=VALUE"),
    ("snapshot.sh", [], "give a folder"),
])
def test_wrong_arguments(lab, hook, script, arguments, message):
    _, trouble = run_script(lab, "job", script, *(item.replace("URL", hook.url) for item in arguments))
    assert message in "".join(trouble) and hook.posts == []
