# SPDX-License-Identifier: GPL-2.0-only
"""pmu.webhook, with the real curl and a server on loopback."""

import base64
import os
import socket
from types import SimpleNamespace

import pytest

from acting import SAY, children, helper_of, make, proc, rules, warnings
from collectd import Collectd, needs_collectd
from hook import HANG, HANG_UP, serve  # noqa: F401
from lab import Code, lua, pick, total

pytestmark = pytest.mark.needs("own_processes")
SECRET = "s3cret"


def fire(lab, action, on_clear=None, **options):
    job = lab.worker()
    monitor = lab.start(rules(job, action, on_clear), **options)
    job.do("faults 1")
    job.kill()
    return monitor


def test_it_posts_the_alerts_json_as_it_is(lab, hook):
    job, action = lab.worker(), f"pmu.webhook {lua(hook.url + '/a{b,c}?d[1]=2')}"
    job.do('name "\\n\\"\udcff\t\r@é')
    monitor = lab.start(rules(job, action, action, output=Code('pmu.jsonl "out.jsonl"')))
    job.do("faults 1")
    job.kill()
    assert warnings(monitor.wait()) == []
    assert [post.json for post in hook.posts] == pick(lab.lines(), type="alert")
    assert [(post.json["state"], post.json["name"], post.path, post.headers.get_all("Content-Type"))
            for post in hook.posts] == [
        (state, '"\\n\\"\\xff\t\r@é', "/a{b,c}?d[1]=2", ["application/json"])
        for state in ("firing", "cleared")]


@pytest.mark.parametrize("headers", [{"X-Key": 'a "b" \\n', "content-type": "text/x"},
                                     ['X-Key: a "b" \\n', "content-type: text/x"]])
def test_headers(lab, hook, headers):
    fire(lab, make("webhook", url=hook.url, headers=headers)).wait()
    [post] = hook.posts
    assert (post.headers["X-Key"], post.headers.get_all("Content-Type")) == ('a "b" \\n', ["text/x"])


def test_it_tries_again_after_two_failures_and_the_clearing_waits(lab, hook):
    hook.answers, action = [503, HANG_UP], make("webhook", hook.url)
    assert warnings(fire(lab, action, action).wait()) == []
    assert [post.json["state"] for post in hook.posts] == ["firing"] * 3 + ["cleared"]
    assert len({post.body for post in hook.posts[:3]}) == 1


@pytest.mark.parametrize("answers, message", [
    ([500, 500], "the server answered with HTTP status 500"),
    ([403], "the server answered with HTTP status 403"),
    ([301], "the server answered with HTTP status 301; give the URL that it redirects to"),
    ([HANG, HANG], "the server did not answer in time (curl's status 28)"),
], ids=["error", "refusal", "redirect", "hang"])
def test_a_failure_is_told_without_the_secrets(lab, hook, answers, message):
    hook.answers = list(answers)
    url = hook.url.replace("//", f"//me:{SECRET}@") + f"/{SECRET}?key={SECRET}"
    monitor = fire(lab, make("webhook", url, retries=1, timeout="1s", headers={"X-Key": SECRET})).wait()
    assert warnings(monitor) == [f"pmu.webhook: the post to {hook.url} failed: {message}"]
    assert monitor.stdout == "" and len(hook.posts) == len(answers)
    assert hook.posts[0].headers["Authorization"] == "Basic " + base64.b64encode(b"me:s3cret").decode()


def test_https_takes_only_a_certificate_that_is_trusted(lab, hook):
    trusting = {**os.environ, "CURL_CA_BUNDLE": str(hook.use_tls(lab.folder))}
    action = make("webhook", hook.url, retries=0)
    assert "the server's certificate is not trusted" in fire(lab, action).wait().stderr and not hook.posts
    assert warnings(fire(lab, action, env=trusting).wait()) == []
    assert [post.json["state"] for post in hook.posts] == ["firing"]


def test_a_server_that_is_down(lab, hook):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unheard.getsockname()[1]}"
        assert "no connection could be made" in fire(lab, make("webhook", url, retries=0)).wait().stderr


def test_a_server_that_hangs_delays_nothing_and_ps_shows_no_secret(lab, hook):
    job, hook.answers = lab.worker(), [HANG]
    hanging = make("webhook", f"{hook.url}/{SECRET}", headers=f"X-Key: {SECRET}", timeout="5m", retries=0)
    monitor = lab.start(rules(job, f"{hanging}, {make('exec', 'echo', 'paged')}, {SAY}",
                              make("webhook", hook.url + "/other"), process=job.name))
    job.do("faults 1")
    monitor.says("paged")
    monitor.until(lambda: hook.posts, "the post")
    job.do("faults 10")
    monitor.writes(lambda rows: total(rows) == 11)
    helper = helper_of(monitor.pid)
    shown = "".join(proc(pid, "cmdline") + proc(pid, "environ") for pid in [helper, *children(helper)])
    assert "curl\0" in shown and SECRET not in shown
    job.kill()
    monitor.until(lambda: len(hook.posts) == 2, "the post to the other URL")
    hook.released.set()
    assert "the server hung up without an answer" in monitor.stop().stderr


def test_a_curlrc_is_not_read(lab, hook):
    lab.write(".curlrc", 'header = "X-From: curlrc"\n')
    fire(lab, make("webhook", hook.url), env={**os.environ, "CURL_HOME": str(lab.folder)}).wait()
    assert [post.headers["X-From"] for post in hook.posts] == [None]


def test_a_missing_curl_is_told_at_the_start(lab, hook):
    job = lab.worker()
    monitor = lab.start(rules(job, make("webhook", f"{hook.url}/a@{SECRET}")), env={"PATH": str(lab.folder)})
    assert warnings(monitor) == ["pmu.webhook: cannot post to http://... as things stand: "
                                 "there is no curl in PATH; install it"]
    job.do("faults 1")
    monitor.says("could not run curl: No such file")


@pytest.mark.parametrize("action, message", [
    ("pmu.webhook {}", "needs a URL"),
    ('pmu.webhook "file:///s3cret"', "must begin with http:// or https://"),
    ('pmu.webhook "-K s3cret"', "must begin with http:// or https://"),
    ('pmu.webhook "http:///s3cret"', "has no host"),
    ('pmu.webhook "URL/s3cret x"', "holds a space"),
    ('pmu.webhook "URL/s3cret\\n"', "holds a line break"),
    ('pmu.webhook("URL/" .. ("s3cret"):rep(2000))', "8192 bytes"),
    ('pmu.webhook { "URL/s3cret", url = "URL/s3cret" }', "takes one URL"),
    ('pmu.webhook { "URL", headers = "Bearer s3cret" }', "header 1 has no valid name"),
    ('pmu.webhook { "URL", headers = { A = "s3cret\\r\\nB: c" } }', "holds a line break"),
    ('pmu.webhook { "URL", headers = { A = true } }', "headers: expected text"),
    ('pmu.webhook { "URL", retries = 11 }', "from 0 to 10"),
    ('pmu.webhook { "URL", retrys = 1 }', 'did you mean "retries"?'),
    ('"URL/s3cret"', "write pmu.webhook(url)"),
])
def test_a_mistake_is_a_load_error_that_shows_no_secret(lab, hook, action, message):
    stderr = lab.run(rules(SimpleNamespace(pid=lab.name("none")), action.replace("URL", hook.url)),
                     status=2).stderr
    assert stderr.startswith("pmulua: rules.lua:2: ") and message in stderr and SECRET not in stderr


@needs_collectd
def test_from_collectd(lab, hook):
    job, hook.answers = lab.worker(), [403]
    daemon = Collectd.with_scripts(lab, rules(job, make("webhook", hook.url), output=None))
    daemon.logs("watching db")
    job.do("faults 1")
    daemon.reaches("pmulua/derive-failed_actions", 1)
    assert [post.json["alert"] for post in hook.posts] == ["busy"] and "HTTP status 403" in daemon.log
    daemon.stop()
