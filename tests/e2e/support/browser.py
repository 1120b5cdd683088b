"""One tab of headless Chromium, driven by its DevTools protocol over a pair of pipes."""

import json
import os
import select
import signal
import subprocess

from support.require import require_programs
from support.wait import wait_until

FLAGS = [
    "--headless", "--remote-debugging-pipe", "--disable-gpu", "--disable-quic", "--no-first-run",
    "--disable-background-networking", "--disable-component-update", "--disable-sync",
    "--disable-dev-shm-usage", "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "End": 35, "ArrowRight": 39, "ArrowDown": 40}
ANSWER_SECONDS = 240


class Browser:
    """`requests` has each URL that the page asked for, and `errors` what its console showed."""

    def __init__(self, folder, prefix=()):
        """`prefix` is what runs Chromium, such as `ip netns exec` to reach a service there."""
        require_programs("chromium")
        folder.mkdir()
        self.log = folder / "log"
        self.requests = []
        self.errors = []
        self.unread = b""
        self.last_id = 0
        self.session = {}
        flags = [*FLAGS, f"--user-data-dir={folder / 'profile'}"]
        if os.geteuid() == 0:
            flags.append("--no-sandbox")  # it will not start as root otherwise
        # Chromium reads descriptor 3 and writes to 4.
        shell = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
        with open(self.log, "w") as log:
            self.process = subprocess.Popen(
                [*prefix, *shell, *flags],
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log,
                env={"PATH": os.environ["PATH"], "HOME": str(folder)}, start_new_session=True,
            )

    def close(self):
        """Chromium ends when its input does."""
        try:
            self.process.communicate(timeout=60)
        except subprocess.TimeoutExpired:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    # The protocol

    def receive(self):
        while b"\0" not in self.unread:
            ready = select.select([self.process.stdout], [], [], ANSWER_SECONDS)[0]
            more = ready and os.read(self.process.stdout.fileno(), 1 << 20)
            assert more, f"Chromium does not answer:\n{self.log.read_text()}"
            self.unread += more
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def note(self, method, event):
        if method == "Network.requestWillBeSent":
            self.requests.append(event["request"]["url"])
        elif method == "Log.entryAdded" and event["entry"]["level"] in ("warning", "error"):
            self.errors.append(event["entry"]["text"])
        elif method in ("Runtime.exceptionThrown", "Runtime.consoleAPICalled"):
            self.errors.append(json.dumps(event))

    def call(self, method, **params):
        self.last_id += 1
        request = {"id": self.last_id, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(request).encode() + b"\0")
        self.process.stdin.flush()
        while (message := self.receive()).get("id") != self.last_id:
            self.note(message.get("method"), message.get("params"))
        assert "error" not in message, f"{method}: {message['error']}"
        return message["result"]

    # The tab

    def open(self, url):
        if not self.session:
            target = self.call("Target.createTarget", url="about:blank")
            self.session = self.call("Target.attachToTarget", flatten=True, **target)
            for domain in ("Network", "Log", "Runtime"):
                self.call(f"{domain}.enable")
            self.call("Emulation.setFocusEmulationEnabled", enabled=True)
            self.resize(1280, 800)
        assert "errorText" not in self.call("Page.navigate", url=url)

    def resize(self, width, height):
        self.call("Emulation.setDeviceMetricsOverride",
                  width=width, height=height, deviceScaleFactor=1, mobile=False)

    def prefer(self, scheme):
        self.call("Emulation.setEmulatedMedia",
                  features=[{"name": "prefers-color-scheme", "value": scheme}])

    def evaluate(self, expression):
        answer = self.call("Runtime.evaluate", expression=expression, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        """Of each element that matches, as it is rendered."""
        found = f"document.querySelectorAll({json.dumps(selector)})"
        return self.evaluate(f"[...{found}].map((element) => element.innerText)")

    def shows(self, selector, text):
        return any(text in each for each in self.texts(selector))

    def wait(self, condition, what):
        try:
            wait_until(condition, what, ANSWER_SECONDS)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.texts('body')}\n{self.errors}") from None

    def wait_for(self, selector, text=""):
        self.wait(lambda: self.shows(selector, text), f"{selector} shows {text!r}")

    def focus(self, selector):
        self.evaluate(f"document.querySelector({json.dumps(selector)}).focus()")

    def wait_gone(self, selector, text=""):
        self.wait(lambda: not self.shows(selector, text), f"{selector} no longer shows {text!r}")

    def click(self, selector, text):
        """With the mouse, on the first match that shows the text. So nothing may cover it."""
        self.wait_for(selector, text)
        x, y = self.evaluate(f"""(() => {{
            const element = [...document.querySelectorAll({json.dumps(selector)})]
                .find((each) => each.innerText.includes({json.dumps(text)}));
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            return [box.x + box.width / 2, box.y + box.height / 2];
        }})()""")
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, text):
        self.call("Input.insertText", text=text)

    def press(self, key):
        event = {"key": key, "windowsVirtualKeyCode": KEY_CODES.get(key, 0)}
        text = {"text": "\r"} if key == "Enter" else {}
        self.call("Input.dispatchKeyEvent", type="keyDown", **event, **text)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)
