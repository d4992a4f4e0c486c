"""The one error that is shown to people as a message and never as a traceback."""


class ReidError(Exception):
    """Its text names the cause and, where there is one, the fix."""


def describe(error: Exception) -> str:
    return str(error) if isinstance(error, ReidError) else f"{type(error).__name__}: {error}"
