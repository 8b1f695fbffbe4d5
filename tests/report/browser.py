"""Drives headless Chromium through its DevTools protocol, with real keys, clicks and history."""

import base64
import json
import os
import select
import subprocess
from contextlib import contextmanager

FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--hide-scrollbars"),
    *(["--no-sandbox"] if os.geteuid() == 0 else []),
]
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowRight": 39}
PATIENCE = 300


@contextmanager
def open_browser(folder):
    # Chromium reads the protocol from descriptor 3, and answers on descriptor 4.
    script = 'exec chromium --remote-debugging-pipe "$@" 3<&0 4>&1 >/dev/null 2>&1 </dev/null'
    command = ["sh", "-c", script, "sh", *FLAGS, f"--user-data-dir={folder}"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            yield Browser(process)
        finally:
            process.terminate()


class Browser:
    def __init__(self, process):
        self._process, self._unread, self._session = process, b"", {}
        tab = self.call("Target.createTarget", url="about:blank")
        self._session = self.call("Target.attachToTarget", **tab, flatten=True)
        self.call("Page.enable")
        self.call("Runtime.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)

    def call(self, method, until=None, **params):
        """Returns the method's result, once the event `until` has come too."""
        request = {"id": 1, "method": method, "params": params, **self._session}
        self._process.stdin.write(json.dumps(request).encode() + b"\0")
        self._process.stdin.flush()
        result = None
        while result is None or until:
            message = self._receive()
            assert "error" not in message, message
            assert message.get("method") != "Runtime.exceptionThrown", message
            result = message.get("result", result)
            until = None if message.get("method") == until else until
        return result

    def _receive(self):
        output = self._process.stdout.fileno()
        while b"\0" not in self._unread:
            assert select.select([output], [], [], PATIENCE)[0], "Chromium doesn't answer"
            chunk = os.read(output, 1 << 20)
            assert chunk, "Chromium has ended"
            self._unread += chunk
        message, _, self._unread = self._unread.partition(b"\0")
        return json.loads(message)

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def each(self, selector, expression):
        """Evaluates `expression` with `e` as each element that the selector finds."""
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{elements}.map((e) => {expression})")

    def open(self, url):
        self.call("Page.navigate", "Page.frameStoppedLoading", url=url)
        self.settle()

    def back(self):
        history = self.call("Page.getNavigationHistory")
        entry = history["entries"][history["currentIndex"] - 1]
        self.call("Page.navigateToHistoryEntry", "Page.frameStoppedLoading", entryId=entry["id"])
        self.settle()

    def settle(self):
        """Waits until the report's scripts have started, and the page has been drawn."""
        frames = "new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))"
        self.evaluate(f"Promise.resolve(typeof ready === 'object' && ready).then(() => {frames})")

    def resize(self, width, height=900):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)
        self.settle()

    def set_scheme(self, scheme):
        feature = {"name": "prefers-color-scheme", "value": scheme}
        self.call("Emulation.setEmulatedMedia", features=[feature])
        self.settle()

    def point_at(self, selector, across=0.5, down=0.5):
        """Moves the mouse to the first such element, at these fractions of its size."""
        self.evaluate(
            f"document.querySelector({json.dumps(selector)}).scrollIntoView({{block: 'center'}})"
        )
        box = self.each(selector, "(e.getClientRects()[0]?.toJSON())")[0]
        point = {"x": box["x"] + across * box["width"], "y": box["y"] + down * box["height"]}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **point)
        return point

    def click(self, selector):
        point = self.point_at(selector)
        for kind in ("mousePressed", "mouseReleased"):
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **point)
        self.settle()

    def press(self, key):
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES[key]}
        text = "\r" if key == "Enter" else ""
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type_into(self, selector, text):
        """Replaces the text of the first such field."""
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))
