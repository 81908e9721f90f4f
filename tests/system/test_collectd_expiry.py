# SPDX-License-Identifier: GPL-2.0-only
"""Series whose processes have gone."""

import pytest

from collectd import Collectd, needs_collectd, subject
from lab import BREAKPOINT, watch

pytestmark = [needs_collectd, pytest.mark.needs("root", "all_processes", "breakpoints")]


def test_the_dead_expire_sleepers_stay_and_a_total_goes_on_where_it_was(lab):
    def start(stem):
        job = lab.worker(stem)
        (cgroups[stem][1] / "inner/cgroup.procs").write_text(str(job.pid))
        return job

    def identifiers(stem):
        names = {per: cgroups[stem][0] if per == "cgroup" else lab.name(stem) for per in watches}
        return [f"pmulua-{per}_{subject(name)}/derive-writes" for per, name in names.items()]

    brief, sleeper = "-brief", "-sleeper-with-a-long-name"
    cgroups = {stem: lab.cgroup(stem) for stem in (brief, sleeper)}
    for stem in cgroups:
        lab.cgroup(f"{stem}/inner")
    jobs = {stem: start(stem) for stem in cgroups}
    processes = {"process": lab.name("-*")}
    watches = {"process": processes, "thread": processes, "name": {**processes, "zeros": True},
               "cgroup": {"cgroup": [path for path, _ in cgroups.values()]}}
    # The alert has each batch handed over at once, which so short an interval needs.
    daemon = Collectd.with_scripts(lab, "".join(
        watch(name=per, per=per, engine="cpu", events={"writes": BREAKPOINT}, output=None, **keys) +
        'w:alert { metric = "writes", above = "9G/s" }' for per, keys in watches.items()), interval=0.05)
    for job in jobs.values():
        job.do("work 100")
    jobs[brief].kill()
    for dead, asleep in zip(identifiers(brief), identifiers(sleeper)):
        daemon.reaches(dead, 100)
        # Past another round of expiry, to see that it does not come back by itself.
        daemon.until(lambda: sum(time > daemon.points(dead)[-1][0] for time, _ in daemon.points(asleep)) > 35,
                     f"{dead} to expire")
        assert daemon.series(asleep)[-1] == 100

    ended = {dead: len(daemon.series(dead)) for dead in identifiers(brief)}
    start(brief).do("work 7")
    for dead, length in ended.items():
        daemon.reaches(dead, 107)
        assert daemon.series(dead) == sorted(daemon.series(dead))
        # A store takes its rate from this point, not from across the gap.
        assert daemon.series(dead)[length] == 100
