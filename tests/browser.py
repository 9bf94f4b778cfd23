"""Headless Chromium, driven through its DevTools pipe with real mouse and key events."""

import json
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest
from support import need

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--disable-extensions",
         "--disable-dev-shm-usage", "--remote-debugging-pipe"]
PAINTED = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    """One tab. A script error, a policy violation or a request for anything fails the test."""

    def __init__(self, folder):
        flags = FLAGS + ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={folder}"]
        # Chromium reads commands from descriptor 3 and answers on 4.
        self.process = subprocess.Popen(
            ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh",
             need("chromium"), *flags, "about:blank"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, start_new_session=True)
        self.unread, self.calls, self.session, self.url = b"", 0, None, None
        self.problems, self.loaded = [], False
        target = self.call("Target.createTarget", url="about:blank")["targetId"]
        self.session = self.call("Target.attachToTarget", targetId=target,
                                 flatten=True)["sessionId"]
        for domain in "Page", "Runtime", "Log", "Network":
            self.call(f"{domain}.enable")

    def close(self):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.communicate()

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], 120)[0], "Chromium is silent"
            more = self.process.stdout.read(1 << 20)
            assert more, "Chromium has ended"
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        method, details = message.get("method"), message.get("params")
        self.loaded |= method == "Page.loadEventFired"
        if (method == "Runtime.exceptionThrown"
                or method == "Log.entryAdded" and details["entry"]["level"] == "error"
                or method == "Network.requestWillBeSent" and details["request"]["url"] != self.url):
            self.problems.append(details)
        return message

    def call(self, method, **parameters):
        self.calls += 1
        message = {"id": self.calls, "method": method, "params": parameters}
        if self.session:
            message["sessionId"] = self.session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.calls:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True,
                           awaitPromise=True)
        assert "exceptionDetails" not in answer, answer
        assert not self.problems, self.problems
        return answer["result"].get("value")

    def open(self, path, dark=False, width=1280, height=1000):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height,
                  deviceScaleFactor=1, mobile=False)
        self.call("Emulation.setEmulatedMedia", features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.url, self.problems, self.loaded = Path(path).resolve(True).as_uri(), [], False
        self.call("Page.navigate", url=self.url)
        while not self.loaded:
            self.receive()
        self.evaluate(PAINTED)
        return self

    def each(self, selector, expression):
        """`expression` for each matching element, which it knows as `it`."""
        return self.evaluate(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(it => {expression})")

    def texts(self, selector):
        return self.each(selector, "it.textContent")

    def rows(self, selector):
        """The cells of the table rows below `selector`."""
        return self.each(f"{selector} tbody tr", "[...it.cells].map(cell => cell.textContent)")

    def point(self, selector, x, y):
        """`x` and `y` are fractions of the element if they are floats, and otherwise pixels."""
        box = self.evaluate(f"""{{
            const it = document.querySelector({json.dumps(selector)});
            it.scrollIntoView({{block: "nearest"}});
            it.getBoundingClientRect().toJSON();
        }}""")
        return {"x": box["x"] + (x * box["width"] if isinstance(x, float) else x),
                "y": box["y"] + (y * box["height"] if isinstance(y, float) else y)}

    def mouse(self, kind, point, button="left"):
        self.call("Input.dispatchMouseEvent", type=kind, button=button, clickCount=1, **point)

    def hover(self, selector, x=0.5, y=0.5):
        """The lines of the tooltip."""
        self.mouse("mouseMoved", self.point(selector, x, y), button="none")
        return self.texts("#tooltip > *")

    def click(self, selector, x=0.5, y=0.5):
        point = self.point(selector, x, y)
        self.mouse("mousePressed", point)
        self.mouse("mouseReleased", point)

    def drag(self, selector, from_x, to_x, y=0.5):
        start, end = self.point(selector, from_x, y), self.point(selector, to_x, y)
        self.mouse("mousePressed", start)
        self.mouse("mouseMoved", end)
        self.mouse("mouseReleased", end)

    def type(self, selector, text):
        """Replaces what an input holds."""
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()
