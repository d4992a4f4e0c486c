"""The log of a long-running process."""

import logging


def log_to_terminal() -> None:
    # Other libraries log addresses and bodies below WARNING, and those hold secrets.
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    logging.getLogger("ml_backend").setLevel(logging.INFO)
