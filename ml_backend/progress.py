"""How long work reports its progress without knowing who is watching."""

from collections.abc import Callable

# (what is being done, units done, units in all)
Progress = Callable[[str, int, int], None]


def unwatched(_what: str, _done: int, _total: int) -> None:
    pass
