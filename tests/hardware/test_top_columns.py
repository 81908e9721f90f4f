# SPDX-License-Identifier: GPL-2.0-only
"""The hardware columns of `pmulua top`, on a guest's virtual console."""

import subprocess

from pytest import approx

from places import TAG, in_guests

LOOP = 50_000_000


def last_row(place, options):
    """The totals of a process that has run a loop and exited, by their titles."""
    # The guest has no terminfo files, so the console's entry goes in the environment.
    entry = subprocess.check_output(["infocmp", "-0", "-Q2", "-q", "linux"], text=True).split()[-1]
    screen = place.run(f"""
        worker job
        printf '\\033[2J' >/dev/tty1
        TERM=linux TERMINFO='{entry}' pmulua top -t -d 0.1 -p "$(cat job.pid)" {options} \\
            </dev/tty1 >/dev/tty1 2>top.log &
        monitor=$!
        await grep -q {TAG}job /dev/vcs1
        tell job loop {LOOP}
        kill "$(cat job.pid)"
        await grep -q 'has exited' /dev/vcs1
        await grep -q '{TAG}job.* exit ' /dev/vcs1
        fold -w 80 /dev/vcs1 >screen
        stop
    """)["screen"]
    titles, row = (next(line.split() for line in screen.splitlines() if word in line)
                   for word in ("NOTE", TAG + "job"))
    return dict(zip(titles, row))


def number(text):
    return float(text[:-1]) * {"M": 1e6, "%": 0.01}[text[-1]]


@in_guests
def test_top_shows_ipc_and_instructions(place):
    row = last_row(place, "")
    assert row["IPC"] == "1.00" and "COVER" not in row
    assert number(row["INSTR"]) == approx(LOOP, rel=0.03)


@in_guests
def test_top_scales_events_that_take_turns_and_says_so(place):
    row = last_row(place, "-e " + ",".join(f"armv8_pmuv3/event=8,name=u{i}/u"
                                           for i in range(2 * place.counters)))
    assert number(row["u0"]) == approx(LOOP, rel=0.03)
    assert 0.4 < number(row["COVER"]) < 0.6
