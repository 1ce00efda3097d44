"""The report's layout at a phone's width, in Chromium and in Firefox."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import pairwise

import pytest
from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

pytestmark = pytest.mark.browser
PHONE = {"width": 360, "height": 740}
NAMES = {
    "negative": "complaint_about_the_delivery_or_the_packaging_of_an_order",
    "neutral": "सवाल या टिप्पणी जिसमें कोई राय नहीं है",
    "positive": "شكر وثناء على الخدمة والتوصيل",
}
RIGHT_TO_LEFT = "@ali wonderful خدمة سيئة جدا ولن أطلب منكم مرة أخرى أبدا"


class Chromium:
    def __init__(self, page):
        self.open = page.goto
        self.evaluate = page.evaluate
        self.press = page.keyboard.press


class Firefox:
    """Playwright needs its own build of Firefox, so this speaks WebDriver BiDi to the system's."""

    def __init__(self, socket):
        self.socket = socket
        self.send("session.new", capabilities={})
        self.context = self.send("browsingContext.create", type="tab")["context"]
        self.send("browsingContext.setViewport", context=self.context, viewport=PHONE)

    def send(self, method, **parameters):
        self.socket.send(json.dumps({"id": 1, "method": method, "params": parameters}))
        answer = json.loads(self.socket.recv(timeout=120))
        assert answer["type"] == "success", answer
        return answer["result"]

    def open(self, url):
        self.send("browsingContext.navigate", context=self.context, url=url, wait="complete")

    def evaluate(self, expression):
        answer = self.send(
            "script.evaluate",
            expression=f"(async () => JSON.stringify(await ({expression})))()",
            target={"context": self.context},
            awaitPromise=True,
        )
        assert answer["type"] == "success", answer
        return json.loads(answer["result"]["value"])

    def press(self, key):
        code = {"Tab": "\ue004", "ArrowRight": "\ue014"}[key]
        strokes = [{"type": move, "value": code} for move in ("keyDown", "keyUp")]
        keyboard = {"type": "key", "id": "keyboard", "actions": strokes}
        self.send("input.performActions", context=self.context, actions=[keyboard])


@contextmanager
def chromium(profile):
    with sync_playwright() as playwright:
        launched = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        yield Chromium(launched.new_page(viewport=PHONE))
        launched.close()


@contextmanager
def firefox(profile):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("needs Firefox on PATH")
    # With no proxy and no DNS, Firefox cannot call its maker's services.
    preferences = 'user_pref("network.proxy.type", 0); user_pref("network.dns.disabled", true);'
    (profile / "user.js").write_text(preferences)
    command = [program, "--headless", "--profile", profile, "--remote-debugging-port", "0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            addresses = (re.search(r"ws://127\.0\.0\.1:\d+", line) for line in process.stderr)
            address = next(filter(None, addresses))[0]
            with connect(f"{address}/session", proxy=None, max_size=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


@pytest.fixture(scope="module", params=[chromium, firefox])
def browser(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("profile")) as opened:
        yield opened


@pytest.fixture(scope="module")
def pages(new_workspace, starter):
    """Of a model whose classes have long names in three scripts, and of a plain one."""
    made = new_workspace()
    rows = [{"text": row["text"], "label": NAMES[row["label"]]} for row in starter("english")]
    mislabelled = {"text": RIGHT_TO_LEFT, "label": NAMES["negative"]}
    test = made.save("test.csv", [mislabelled, *rows[:30]])
    options = "--kind", "linear", "--classes", ",".join(NAMES.values()), "--test", test
    made.add("own", rows[30:], *options)
    made.drop("own", "posts.csv", starter("english-unlabelled"))
    made.add("plain", starter("spanish")[:100], "--kind", "linear", language="es")
    made.build()
    return (made.root / "data_lake/reports").as_uri()


def tables_that_scroll(browser):
    return browser.evaluate(
        """[...document.querySelectorAll(".scroll")]
        .filter(box => box.scrollWidth > box.clientWidth).map(box => box.ariaLabel)"""
    )


def test_long_class_names_hide_no_figure(browser, pages):
    browser.open(f"{pages}/en.html")
    assert browser.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert tables_that_scroll(browser) == ["Input files"]
    assert browser.evaluate("document.querySelector('.headline').getBoundingClientRect().top") < 740
    boxes = browser.evaluate(
        "[...document.querySelectorAll('svg + .legend li')].map(li => li.getBoundingClientRect())"
    )
    assert len(boxes) == len(NAMES)
    for first, second in pairwise(boxes):
        assert first["right"] <= second["left"] or first["bottom"] < second["top"] + 1


def test_a_post_is_laid_out_in_the_direction_of_most_of_its_letters(browser, pages):
    browser.open(f"{pages}/en.html")
    directions = browser.evaluate(
        """Object.fromEntries([...document.querySelectorAll(".post")]
        .map(post => [post.textContent, getComputedStyle(post).direction]))"""
    )
    assert directions.pop(RIGHT_TO_LEFT) == "rtl"
    assert set(directions.values()) <= {"ltr"}


def test_a_wide_table_shows_its_scores_first_and_a_keyboard_scrolls_it(browser, pages):
    browser.open(f"{pages}/index.html")
    assert tables_that_scroll(browser) == ["Side by side"]
    in_sight = browser.evaluate(
        """[...document.querySelectorAll("th")]
        .filter(th => th.getBoundingClientRect().right <= innerWidth).map(th => th.textContent)"""
    )
    assert in_sight[:3] == ["Model", "Accuracy", "Macro-F1"]
    for _ in range(browser.evaluate("document.links.length") + 1):
        browser.press("Tab")
    assert browser.evaluate("document.activeElement.ariaLabel") == "Side by side"
    browser.evaluate(
        "(window.moved = new Promise(done => document.activeElement.onscroll = done), true)"
    )
    browser.press("ArrowRight")
    assert browser.evaluate("moved.then(() => document.activeElement.scrollLeft)") > 0
