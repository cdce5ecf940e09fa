"""Chromium and Firefox behind one small WebDriver BiDi client. Debian has no geckodriver."""

import base64
import itertools
import json
import os
import re
import shutil
import subprocess
from contextlib import closing, contextmanager

import websocket
from selenium import webdriver

CONTROL = "\ue009"
_QUIET_FIREFOX = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "app.normandy.enabled": False,
    "browser.region.update.enabled": False,
    "browser.newtabpage.enabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
}


class Browser:
    def __init__(self, socket, is_new):
        self._socket, self._ids, self.errors = socket, itertools.count(1), []
        if is_new:
            self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        id = next(self._ids)
        self._socket.send(json.dumps({"id": id, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv())).get("id") != id:
            if reply.get("params", {}).get("level") == "error":
                self.errors.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def _in_tab(self, method, **params):
        return self._send(f"browsingContext.{method}", context=self._tab, **params)

    def open(self, address, width=1280):
        self._in_tab("setViewport", viewport={"width": width, "height": 844})
        for url in ("about:blank", address):  # a change of the hash alone would not load the page
            self._in_tab("navigate", url=url, wait="complete")

    def reload(self):
        self._in_tab("reload", wait="complete")

    def back(self):
        self.run(
            "new Promise(done => { addEventListener('popstate', () => done()); history.back(); })"
        )

    def run(self, expression):
        """The value of some JavaScript."""
        reply = self._send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression}) ?? null))()",
            target={"context": self._tab},
            awaitPromise=True,
        )
        assert reply["type"] == "success", reply["exceptionDetails"]["text"]
        return json.loads(reply["result"]["value"])

    def each(self, selector, expression="node.textContent"):
        return self.run(
            f"[...document.querySelectorAll({json.dumps(selector)})].map(node => {expression})"
        )

    def click(self, selector, text=""):
        """With the mouse, on the first element that starts with the text."""
        x, y = self.run(
            f"""(() => {{
              const node = [...document.querySelectorAll({json.dumps(selector)})]
                .find(one => one.textContent.startsWith({json.dumps(text)}));
              if (!node.closest("header")) node.scrollIntoView({{block: "center"}});
              const box = node.getClientRects()[0];
              return [box.left + Math.min(box.width / 2, 20), box.top + box.height / 2];
            }})()"""
        )
        moves = [{"type": "pointerMove", "x": int(x), "y": int(y)}]
        self._act(
            "pointer", moves + [{"type": f"pointer{way}", "button": 0} for way in ("Down", "Up")]
        )

    def type(self, text):
        self._act(
            "key", [{"type": f"key{way}", "value": c} for c in text for way in ("Down", "Up")]
        )

    def control(self, letter):
        keys = zip(("Down", "Down", "Up", "Up"), (CONTROL, letter, letter, CONTROL), strict=True)
        self._act("key", [{"type": f"key{way}", "value": key} for way, key in keys])

    def choose(self, id, value):
        select = f"Object.assign(document.getElementById({id!r}), {{value: {value!r}}})"
        self.run(f"{select}.dispatchEvent(new Event('change'))")

    def screenshot(self):
        return base64.b64decode(self._in_tab("captureScreenshot")["data"])

    def _act(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        self._send("input.performActions", context=self._tab, actions=[source])


def _program(name):
    path = shutil.which(name)
    assert path, f"there is no {name}; run `make browser`"
    return path


def _connected(address):
    return closing(websocket.create_connection(address, timeout=120, suppress_origin=True))


@contextmanager
def chromium(_profile):
    options = webdriver.ChromeOptions()
    options.web_socket_url = True
    quiet = "gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage"
    flags = ["headless", "no-first-run", *(f"disable-{feature}" for feature in quiet)]
    for flag in flags + ["no-sandbox"] * (os.getuid() == 0):  # root cannot have the sandbox
        options.add_argument(f"--{flag}")
    # With the driver's path given, Selenium Manager never runs.
    with (
        webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver"))) as driver,
        _connected(driver.capabilities["webSocketUrl"]) as socket,
    ):
        yield Browser(socket, is_new=False)


@contextmanager
def firefox(profile):
    lines = (f"user_pref({json.dumps(k)}, {json.dumps(v)});\n" for k, v in _QUIET_FIREFOX.items())
    (profile / "user.js").write_text("".join(lines))
    command = [_program("firefox-esr"), "--headless", "--no-remote", "--profile", profile]
    with subprocess.Popen(
        [*command, "--remote-debugging-port", "0", "about:blank"],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        env=os.environ | {"HOME": str(profile), "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"},
    ) as process:
        try:
            found = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in process.stderr)
            with _connected(f"{next(filter(None, found))[0]}/session") as socket:
                yield Browser(socket, is_new=True)
        finally:
            process.terminate()
