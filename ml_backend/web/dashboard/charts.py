"""Line charts, as the coordinates that templates/chart.html draws."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

LEFT, RIGHT, TOP, BOTTOM = 44, 384, 10, 170


@dataclass(frozen=True)
class Chart:
    lines: dict[str, list[tuple[float, float, str]]]  # x, y, and the value in words
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def line_chart(series: Mapping[str, Sequence[tuple[int, float | None]]]) -> Chart | None:
    """Values are shares. None if there is none to draw."""
    known = {name: [(x, y) for x, y in points if y is not None] for name, points in series.items()}
    every = [point for points in known.values() for point in points]
    if not every:
        return None
    xs, ys = [x for x, _ in every], [y for _, y in every]
    first, last = min(xs), max(xs)
    low = math.floor(min(ys) * 10 - 1e-9 * (min(ys) >= 1)) / 10
    high = max(math.ceil(max(ys) * 10) / 10, low + 0.1)

    def across(x: int) -> float:
        return round(LEFT + (RIGHT - LEFT) * ((x - first) / (last - first) if last > first else 0.5), 1)

    def up(y: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (y - low) / (high - low), 1)

    return Chart(
        {name: [(across(x), up(y), f"{y:.1%} at {x:,}") for x, y in points] for name, points in known.items()},
        [(across(x), f"{x:,}") for x in sorted({first, (first + last) // 2, last})],
        [(up(y), f"{y:.0%}") for y in (low, (low + high) / 2, high)],
    )
