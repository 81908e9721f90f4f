"""Headless Chromium, driven through its DevTools pipe. The tests of the report use it too."""

import base64
import json
import os
import select
import shutil
import subprocess
from pathlib import Path
from typing import Any

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage",
         "--host-resolver-rules=MAP * ~NOTFOUND", "--remote-debugging-pipe"]
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, folder: Path, patience: float = 120) -> None:
        self.downloads, self.patience = folder / "downloads", patience
        self.events: list[dict[str, Any]] = []
        self.unread, self.calls, self.session = b"", 0, ""
        # It reads descriptor 3 and writes 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh", str(CHROMIUM), *FLAGS,
             f"--user-data-dir={folder}/profile", *["--no-sandbox"] * (os.geteuid() == 0)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, bufsize=0,
            env={**os.environ, "HOME": str(folder)})
        self.call("Browser.setDownloadBehavior", behavior="allowAndName", downloadPath=str(self.downloads),
                  eventsEnabled=True)
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target, flatten=True)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")
        self.resize(1280, 1000)

    def __enter__(self) -> "Browser":
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self.process.communicate(timeout=self.patience)  # it ends when its pipe does
        finally:
            self.process.kill()

    def receive(self) -> dict[str, Any]:
        assert self.process.stdout
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], self.patience)[0], "Chromium is stuck"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message: dict[str, Any] = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **params: object) -> Any:
        assert self.process.stdin
        self.calls += 1
        session = {"sessionId": self.session} if self.session else {}
        self.process.stdin.write(
            json.dumps({"id": self.calls, "method": method, "params": params, **session}).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "result" in answer, answer
        return answer["result"]

    def seen(self, method: str) -> list[Any]:
        return [event["params"] for event in self.events if event["method"] == method]

    def run(self, script: str) -> Any:
        answer = self.call("Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def open(self, page: Path) -> None:
        """Returns once it is loaded and painted."""
        self.events.clear()
        self.call("Page.navigate", url=page.resolve().as_uri())
        while not self.seen("Page.loadEventFired"):
            self.receive()
        self.run(PAINTED)

    def complaints(self) -> list[Any]:
        """Since the page was opened: all that its console shows, and any request but for itself."""
        requests = [sent["request"]["url"] for sent in self.seen("Network.requestWillBeSent")]
        return [*self.seen("Runtime.exceptionThrown"), *self.seen("Runtime.consoleAPICalled"),
                *self.seen("Log.entryAdded"), *(url for url in requests[1:] if url != "data:,")]

    def resize(self, width: int, height: int, scale: float = 1) -> None:
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=scale,
                  mobile=False)

    def prefer(self, scheme: str) -> None:
        self.call("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def screenshot(self, path: Path) -> None:
        self.run(PAINTED)
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    def texts(self, selector: str) -> list[str]:
        return list(self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map("
                             "it => it.textContent)"))

    def table(self, selector: str) -> list[list[str]]:
        """Each cell's first part: a total without its peak."""
        return list(self.run(f"[...document.querySelectorAll({json.dumps(selector)})].map("
                             "row => [...row.cells].map(cell => cell.firstChild?.textContent ?? ''))"))

    def box(self, selector: str) -> dict[str, float]:
        return dict(self.run(f"""{{ const it = document.querySelector({json.dumps(selector)});
            it.scrollIntoView({{block: "center"}}); it.getBoundingClientRect().toJSON() }}"""))

    def mouse(self, kind: str, x: float, y: float, held: bool = False, clicks: int = 1) -> None:
        self.call("Input.dispatchMouseEvent", type=f"mouse{kind}", x=x, y=y, buttons=int(held),
                  clickCount=clicks, button="left" if held or kind == "Released" else "none")

    def drag(self, x: float, to: float, y: float, clicks: int = 1) -> None:
        self.mouse("Moved", x, y)
        self.mouse("Pressed", x, y, True, clicks)
        self.mouse("Moved", to, y, True)
        self.mouse("Released", to, y, False, clicks)

    def click(self, selector: str, clicks: int = 1) -> None:
        box = self.box(selector)
        x = box["x"] + box["width"] / 2
        self.drag(x, x, box["y"] + box["height"] / 2, clicks)

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)

    def enter(self, selector: str, text: str) -> None:
        self.run(f"{{ const it = document.querySelector({json.dumps(selector)}); it.focus(); it.select() }}")
        self.call("Input.insertText", text=text)
        self.press("Enter")

    def download(self, selector: str) -> Path:
        def finished() -> list[str]:
            return [it["guid"] for it in self.seen("Browser.downloadProgress") if it["state"] == "completed"]

        before = set(finished())
        self.click(selector)
        while not (new := set(finished()) - before):
            self.receive()
        return self.downloads / new.pop()
