"""The page of a trace: its size, and what it does in Chromium."""

import os
import shutil

import numpy as np
import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By
from support import ROOT, fresh_state, lod
from tracekit import EXAMPLE, LENGTHS, numbered, traced_documents, traced_sum, with_nan_at_step

import reffluid
from reffluid import debug, fluid

layers = fluid.layers

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --window-size=1440,1000"""


class Page:
    def __init__(self, browser, path):
        self.browser, self.path = browser, path

    def open(self, trace, **options):
        trace.save(self.path, **options)
        self.browser.get(self.path.as_uri())

    def all(self, selector):
        return self.browser.find_elements(By.CSS_SELECTOR, selector)

    def texts(self, selector):
        return [node.get_attribute("textContent") for node in self.all(selector)]

    def press(self, *keys):
        ActionChains(self.browser).send_keys(*keys).perform()

    def shown(self):
        """The slider's words, the selected op, and the sequences that are drawn as running."""
        return (
            self.all("#slider")[0].get_attribute("aria-valuetext"),
            *self.texts("[aria-selected] .type"),
            [int(row.get_attribute("data-sequence")) for row in self.all("#batch .running")],
        )

    def numbers(self, figure):
        self.all("#values summary")[figure].click()
        self.browser.execute_async_script("setTimeout(arguments[0])")  # `toggle` is queued
        cells = self.all("#values .numbers")[figure].find_elements(By.TAG_NAME, "td")
        return [cell.get_attribute("textContent") for cell in cells]


def check_slider(page):
    page.open(traced_sum(numbered(LENGTHS)))
    assert page.shown() == ("forward, step 0", "elementwise_add", [1, 3, 0])
    assert (page.numbers(0), page.numbers(1)) == (["2", "4", "1"], ["5", "4", "2"])
    picture = page.all("#values canvas")[0].screenshot_as_png
    page.all("#slider")[0].send_keys(Keys.RIGHT, Keys.RIGHT)
    assert page.shown() == ("forward, step 2", "elementwise_add", [1, 3])
    assert page.numbers(0) == ["6", "12"]
    assert page.all("#values canvas")[0].screenshot_as_png != picture
    assert page.texts("#source .current code") == ["        after = before + transform(step)"]
    assert "step 2, whole batch: 3.61" in page.texts("#chart title")  # of the gradients 3 and 2
    ActionChains(page.browser).click_and_hold(page.all("#slider")[0]).move_by_offset(
        250, 0
    ).release().perform()
    assert page.shown()[0].startswith("backward, step")


def check_keyboard_in_nested_loops(page):
    page.open(traced_documents())
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page.shown() == ("forward, step 0, step 1", "elementwise_add", [2, 0, 1, 2, 0])
    page.all(".level input")[0].send_keys(Keys.RIGHT)
    assert page.shown()[0] == "forward, step 1, step 1"
    page.press("g")
    assert page.shown()[:2] == ("backward, step 1, step 1", "elementwise_add_grad")
    page.press("g", Keys.UP)
    assert page.shown()[1] == "shrink_rnn_memory"
    page.press("/", "sequence_pool", Keys.ENTER)
    assert page.shown()[1] == "sequence_pool"
    page.press(Keys.ESCAPE, Keys.END)
    assert page.shown()[0].startswith("update")


def check_light_and_dark(page):
    def brightness():
        colour = page.all("body")[0].value_of_css_property("background-color")
        return int(colour.partition("(")[2].partition(",")[0])

    dark = {"features": [{"name": "prefers-color-scheme", "value": "dark"}]}
    page.browser.execute_cdp_cmd("Emulation.setEmulatedMedia", dark)
    page.open(debug.trace(EXAMPLE))
    assert brightness() < 40
    page.press("t")
    assert brightness() > 220


def check_names_and_source_stay_text(page):
    name = "</script><b>"  # <!-- <img src=x onerror="document.title = 1"> $data
    page.open(traced_sum(numbered(LENGTHS), lambda step: layers.scale(step, name=name), name=name))
    page.press("/", name, Keys.ENTER)
    assert any(text.startswith(name) for text in page.texts("#values .name"))
    assert f"feeds {name} and" in page.texts("#run")[0]
    page.all("#ops .op")[0].click()
    assert any('name = "</script><b>"  # <!-- <img' in line for line in page.texts("#source code"))
    assert (len(page.all("script")), page.all("img, body > b, #run b, .name b")) == (2, [])


def check_a_nan_survives_the_summary(page):
    page.open(traced_sum(with_nan_at_step(70, [2, 150]), layers.log), megabytes=0.2)
    assert page.shown() == ("forward, step 70", "log", [1])
    assert page.numbers(0) == ["NaN"]
    assert "at step 70 of the DynamicRNN, makes a NaN in sequence 1" in page.texts("#notices")[0]
    assert "within 0.2 MB. Loops of more than" in page.texts("#left-out")[0]


def check_a_failing_run(page):
    page.open(traced_sum(numbered(LENGTHS), lambda step: layers.reshape(step, [3, 1])))
    assert page.shown() == ("forward, step 2", "reshape2", [1, 3])
    assert page.texts("#notices pre")[0].startswith("ShapeError: ")


@pytest.fixture
def browser():
    chromium, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (chromium and driver):
        end = pytest.fail if os.environ.get("CI") else pytest.skip
        end("needs chromium and chromedriver on the PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = chromium
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as started:
        yield started


def test_the_page_in_chromium(browser, tmp_path):
    """One test, so that one browser serves all checks however tests are shared among workers."""
    for check in [
        check_slider,
        check_keyboard_in_nested_loops,
        check_names_and_source_stay_text,
        check_a_nan_survives_the_summary,
        check_a_failing_run,
        check_light_and_dark,
    ]:
        with fresh_state():
            check(Page(browser, tmp_path / f"{check.__name__}.html"))
        assert browser.execute_script("return performance.getEntriesByType('resource')") == []
        assert browser.get_log("browser") == []


def test_a_g2p_step_fits_with_all_its_ops(tmp_path):
    trace = debug.trace(ROOT / "examples" / "benchmarks" / "fluid_models.py", args=["g2p"])
    [left_out] = trace.save(tmp_path / "page.html")
    assert "heat maps show a corner" in left_out
    assert (tmp_path / "page.html").stat().st_size <= 8e6


def test_a_long_program_without_loops_is_cut_to_size():
    x = fluid.data("x", [None, 40], lod_level=1)
    for _ in range(400):
        x = layers.tanh(x)
    trace = debug.trace(feed={"x": lod(np.ones((300, 40), np.float32), [1] * 300)})
    text = trace.html(megabytes=0.2)
    assert len(text.encode()) <= 200_000
    assert "ops after the first" in text
    assert "at most 96 sequences" in text
    with pytest.raises(reffluid.ProgramError, match="cannot be held to 0 MB"):
        trace.html(megabytes=0)
