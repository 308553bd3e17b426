"""Chromium, driven through ChromeDriver by the WebDriver protocol. Clicks and keys are real input events."""

import base64
import os
import re
import shutil
import subprocess
import threading
import time

import httpx2

ENTER, TAB, ESCAPE = "\ue007", "\ue004", "\ue00c"
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
DRIVER = shutil.which("chromedriver")
_FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server", "--disable-sync"]
_FLAGS += ["--disable-background-networking", "--disable-component-update", "--disable-dev-shm-usage"]
# No name is looked up, and without a mouse the page would take it for a phone.
_FLAGS += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
_FLAGS += ["--blink-settings=primaryHoverType=2,availableHoverTypes=2,primaryPointerType=4,availablePointerTypes=4"]
_FLAGS += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
_FIND = """return [...document.querySelectorAll(arguments[0])].findLast((each) =>
    each.checkVisibility({visibilityProperty: true}) && `${each.ariaLabel} ${each.innerText}`.includes(arguments[1]))"""


class DriverError(AssertionError):
    pass


class Browser:
    def __init__(self, downloads):
        self.downloads = downloads
        self._driver = subprocess.Popen(
            [DRIVER, "--port=0"], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        )
        port = next(
            found[1] for line in self._driver.stdout if (found := re.search(r"successfully on port (\d+)", line))
        )
        threading.Thread(target=self._driver.stdout.read, daemon=True).start()
        self._http = httpx2.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
        options = {"binary": CHROMIUM, "args": _FLAGS, "prefs": {"download.default_directory": str(downloads)}}
        wanted = {"goog:chromeOptions": options, "goog:loggingPrefs": {"browser": "ALL"}}
        self._session = "/session"
        self._session += "/" + self._post("", capabilities={"alwaysMatch": wanted})["sessionId"]

    def close(self):
        self._http.delete(self._session)
        self._http.close()
        self._driver.terminate()
        self._driver.wait()

    def _post(self, path, **body):
        reply = self._http.post(self._session + path, json=body)
        if reply.is_error:
            raise DriverError(reply.json()["value"]["message"])
        return reply.json()["value"]

    def devtools(self, command, **params):
        return self._post("/goog/cdp/execute", cmd=command, params=params)

    def look_like(self, width=1280, height=720, scheme="light", scale=1):
        size = {"width": width, "height": height, "deviceScaleFactor": scale, "mobile": width < 600}
        self.devtools("Emulation.setDeviceMetricsOverride", **size)
        self.devtools("Emulation.setEmulatedMedia", features=[{"name": "prefers-color-scheme", "value": scheme}])

    def open(self, url):
        self._post("/url", url="about:blank")
        self._post("/url", url=url)

    def reload(self):
        self._post("/refresh")

    def script(self, text, *arguments):
        return self._post("/execute/sync", script=text, args=arguments)

    def until(self, attempt):
        deadline, why = time.monotonic() + 45, None
        while time.monotonic() < deadline:
            try:
                if found := attempt():
                    return found
            except DriverError as error:  # The element has been drawn anew, or is still moving.
                why = error
            time.sleep(0.05)
        raise AssertionError((why, self.text(), self.errors()))

    def has(self, selector, text=""):
        """The last one in sight whose text or label holds `text`."""
        return self.script(_FIND, selector, text)

    def find(self, selector, text=""):
        return self.until(lambda: self.has(selector, text))

    def _act(self, selector, label, action, **body):
        def attempt():
            found = self.has(selector, label)
            return found and [self._post(f"/element/{next(iter(found.values()))}/{action}", **body)]

        self.until(attempt)

    def click(self, text, selector="button, a, summary"):
        self._act(selector, text, "click")

    def type(self, selector, text):
        self._act(selector, "", "value", text=text)

    def attach(self, path):
        self.type("input[type=file]", str(path))

    def clear(self, selector):
        self._act(selector, "", "clear")

    def press(self, keys):
        """Into whatever has the focus."""
        actions = [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")]
        self._post("/actions", actions=[{"type": "key", "id": "keys", "actions": actions}])

    def text(self, selector="body"):
        return self.script(
            "return [...document.querySelectorAll(arguments[0])].map((e) => e.innerText).join('\\n')", selector
        )

    def errors(self):
        """Of scripts and of the content policy, since the last call."""
        entries = self._post("/se/log", type="browser")
        return [each["message"] for each in entries if each["level"] == "SEVERE" and each["source"] != "network"]

    def picture(self):
        return base64.b64decode(self.devtools("Page.captureScreenshot")["data"])
