"""The one error that is shown to people as a message and never as a traceback."""


class ReidError(Exception):
    """Its text names the cause and, where there is one, the fix."""
