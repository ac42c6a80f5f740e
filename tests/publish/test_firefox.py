"""The sliders and the solutions in Firefox, through Selenium: Playwright needs its own build."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.by import By

from cvbook.publish.browser import serving
from cvbook.publish.sources import notebooks

pytestmark = pytest.mark.long

CENTRE = "arguments[0].scrollIntoView({block: 'center', behavior: 'instant'})"
SETTLED = "return window.MathJax?.startup?.promise.then(() => document.fonts.ready).then(() => 0)"
OPENED = "return [...document.querySelectorAll('.solution:not(.toggle-hidden)')]"


@pytest.fixture(scope="module")
def firefox():
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    driver = shutil.which("geckodriver")
    if not (program and driver):
        pytest.skip("Firefox and geckodriver must be on the PATH")
    options = webdriver.FirefoxOptions()
    options.binary_location = program
    options.add_argument("--headless")
    options.set_preference("browser.sessionhistory.max_total_viewers", 0)  # Back reloads the page
    options.set_preference("ui.prefersReducedMotion", 1)
    with webdriver.Firefox(options, webdriver.FirefoxService(driver)) as running:
        running.set_window_size(1280, 900)
        yield running


@pytest.fixture
def visit(built, firefox):
    """Return a function that opens a page of the book."""

    def run(name):
        firefox.get(f"{root}chapters/{name}.html")
        firefox.execute_script(SETTLED)

    with serving(built) as root:
        yield run


def find(parent, selector):
    return parent.find_elements(By.CSS_SELECTOR, selector)


def step(slider):
    slider.send_keys(Keys.RIGHT if slider.get_property("value") == "0" else Keys.LEFT)


@pytest.mark.parametrize("name", [path.stem for path in notebooks()])
def test_sliders_move_their_figures_and_titles_open_their_solutions(name, firefox, visit):
    visit(name)
    for explorer in find(firefox, ".cv-explorer"):
        sliders, (picture,) = find(explorer, "input"), find(explorer, "img")
        assert sliders
        for slider in sliders:
            before = picture.get_property("src")
            step(slider)
            assert picture.get_property("src") != before
            firefox.execute_script("return arguments[0].decode()", picture)

    for solution in find(firefox, ".solution"):
        title = find(solution, ".admonition-title")[0]
        for expected in ([solution], []):
            firefox.execute_script(CENTRE, title)
            on_the_words = -title.size["width"] // 4
            ActionChains(firefox, 0).move_to_element_with_offset(
                title, on_the_words, 0
            ).click().perform()
            assert firefox.execute_script(OPENED) == expected


def test_a_slider_agrees_with_its_figure_after_back(firefox, visit):
    def state():
        slider, picture = (find(firefox, f".cv-explorer {tag}")[0] for tag in ("input", "img"))
        return slider.get_property("value"), picture.get_property("src")

    visit("first_network")
    opening = state()
    step(find(firefox, ".cv-explorer input")[0])
    moved = state()
    visit("bibliography")
    firefox.back()
    firefox.execute_script(SETTLED)
    assert state() in (opening, moved)
