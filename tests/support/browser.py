"""Drives a headless Chromium through its DevTools pipe."""

import base64
import json
import os
import shutil
import signal
import socket
import subprocess

import pytest

from tests.support.lab import wait_until

QUIET = ("no-first-run", "disable-background-networking", "disable-component-update", "disable-sync", "disable-quic")


def button(label, within="body"):
    return f"[...document.querySelectorAll('{within} button')].find((one) => one.textContent.startsWith('{label}'))"


class Browser:
    def __init__(self, folder):
        if not shutil.which("chromium"):
            pytest.skip("chromium must be installed")
        self.pipe, far_end = socket.socketpair()
        self.pipe.settimeout(90)
        flags = [
            *QUIET,
            "headless",
            "hide-scrollbars",
            "disable-gpu",
            "remote-debugging-pipe",
            f"user-data-dir={folder}/chromium",
        ]
        flags += ["no-proxy-server", "host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        flags += ["no-sandbox"] * (os.geteuid() == 0)
        with far_end:
            self.process = subprocess.Popen(
                ["sh", "-c", 'exec chromium "$@" 3<&0 4<&0 </dev/null', "sh", *(f"--{flag}" for flag in flags)],
                stdin=far_end,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )
        self.unread, self.events, self.session = b"", [], {}

    def __enter__(self):
        page = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **page)
        for domain in ("Runtime", "Network", "Page"):
            self.call(f"{domain}.enable")
        self.call("Page.setLifecycleEventsEnabled", enabled=True)
        self.resize(1280, 800)
        return self

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def __exit__(self, *_):
        os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        self.pipe.close()

    def call(self, method, **params):
        self.pipe.sendall(json.dumps({"id": 1, "method": method, "params": params} | self.session).encode() + b"\0")
        while True:
            while b"\0" not in self.unread:
                data = self.pipe.recv(1 << 20)
                assert data, "Chromium has ended"
                self.unread += data
            text, _, self.unread = self.unread.partition(b"\0")
            answer = json.loads(text)
            if "id" in answer:
                assert "error" not in answer, answer
                return answer["result"]
            self.events.append(answer)

    def open(self, url):
        # A change of the fragment alone loads nothing, and has no loader.
        if loader := self.call("Page.navigate", url=url).get("loaderId"):
            wait_until(lambda: self.has_loaded(loader), f"{url} to load")

    def has_loaded(self, loader):
        self.value("0")  # Events are read on the way to an answer.
        return any((one["loaderId"], one["name"]) == (loader, "load") for one in self.seen("Page.lifecycleEvent"))

    def value(self, script):
        return self.call("Runtime.evaluate", expression=script, returnByValue=True)["result"].get("value")

    def wait_for(self, text, document="document"):
        """Chromium shows a page while it still parses it, so the text counts only once the whole page is there."""
        script = f"{document}.readyState == 'complete' && {document}.body.innerText"
        wait_until(lambda: text in (self.value(script) or ""), lambda: f"{text!r} in {self.value(script)}")

    def box(self, node):
        return self.value(f"{node}?.getBoundingClientRect().toJSON()")

    def is_in_view(self, node):
        box = self.box(node)
        width, height = self.value("[innerWidth, innerHeight]")
        return (
            box["width"] > 0
            and box["left"] >= 0
            and box["top"] >= 0
            and box["right"] <= width
            and box["bottom"] <= height
        )

    def click_on(self, node, times=1):
        """With the mouse, so that it hits whatever is there."""
        wait_until(lambda: self.box(node), node)
        self.value(f"{node}.scrollIntoView({{block: 'nearest'}})")
        box = self.box(node)
        place = {"x": box["left"] + box["width"] / 2, "y": box["top"] + box["height"] / 2, "button": "left"}
        for count in range(times):
            for kind in ("mousePressed", "mouseReleased"):
                self.call("Input.dispatchMouseEvent", type=kind, clickCount=count + 1, **place)

    def click(self, label, within="body", times=1):
        self.click_on(button(label, within), times)

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def save_picture(self, path):
        picture = self.call("Page.captureScreenshot")
        path.write_bytes(base64.b64decode(picture["data"]))
