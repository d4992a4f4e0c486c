"""An installed Firefox, driven through its own Marionette port. Playwright needs a patched build."""

import os
import shutil
from contextlib import contextmanager

from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from ml_backend.launcher.processes import free_port
from tests.support.command import eventually
from tests.support.screen import LAPTOP

_NAMED_KEYS = {
    "Shift": Keys.SHIFT,
    "Control": Keys.CONTROL,
    "Enter": Keys.RETURN,
    "Tab": Keys.TAB,
    "Escape": Keys.ESCAPE,
}


class Firefox:
    def __init__(self, driver):
        self.driver = driver

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def wait_for(self, expression):
        eventually(lambda: self.evaluate(expression), seconds=90, pause=0.1)

    def press(self, *chords):
        for chord in chords:
            keys = [_NAMED_KEYS.get(key, key) for key in chord.split("+")]
            strokes = self.driver.actions.sequence("key", "keyboard")
            for key in keys:
                strokes.key_down(key)
            for key in reversed(keys):
                strokes.key_up(key)
            strokes.perform()

    def sign_in(self, login, path):
        self.driver.navigate(f"{login['url']}/user/login/?next={path}")
        self.driver.find_element("id", "email").send_keys(login["email"])
        self.driver.find_element("id", "password").send_keys(login["password"] + Keys.RETURN)
        eventually(lambda: "login" not in self.driver.get_url())


@contextmanager
def firefox(folder):
    """Marionette's profile has telemetry and updates switched off."""
    program = shutil.which(os.environ.get("REID_TEST_FIREFOX", "firefox-esr")) or shutil.which("firefox")
    assert program, "Firefox is not installed. Run scripts/setup dev."
    driver = Marionette(
        bin=program, port=free_port(), headless=True, workspace=str(folder), gecko_log=str(folder / "firefox.log")
    )
    try:
        driver.start_session()
        wider, taller = Firefox(driver).evaluate("[outerWidth - innerWidth, outerHeight - innerHeight]")
        driver.set_window_rect(width=LAPTOP["width"] + wider, height=LAPTOP["height"] + taller)
        yield Firefox(driver)
    finally:
        driver.quit(in_app=False)
        driver.cleanup()
