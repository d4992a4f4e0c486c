"""One self-contained HTML page from a simulation's results."""

import base64
import io
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader
from matplotlib.figure import Figure

from ml_backend.core.arrays import Floats
from ml_backend.core.strategies import STRATEGIES

ACCURACIES = {"rank1": "Rank-1", "rank5": "Rank-5", "rank10": "Rank-10", "map": "mAP"}
_ABLATIONS = ("uncertainty", "diversity")
_COLOURS = {name: f"C{number}" for number, name in enumerate(STRATEGIES)}
_MARKERS = dict(zip(STRATEGIES, cycle("oDv^s+x*P")))


@dataclass(frozen=True)
class Curve:
    """One strategy's seeds, over the rounds that all of them have finished."""

    strategy: str
    runs: list[list[dict[str, Any]]]

    def values(self, figure: str) -> Floats:
        """(seeds, rounds), with NaN where nothing was measured."""
        rounds = min(map(len, self.runs))
        return np.array([[row[figure] for row in run[:rounds]] for run in self.runs], dtype=float)

    def mean(self, figure: str) -> Floats:
        return np.asarray(self.values(figure).mean(axis=0))

    def last(self, figure: str, form: str) -> str:
        value = self.mean(figure)[-1]
        return "n/a" if np.isnan(value) else format(value, form)

    def percent(self, figure: str, round_index: int = -1) -> str:
        values = 100 * self.values(figure)
        if round_index >= values.shape[1] or np.isnan(values[:, round_index]).any():
            return ""
        seeds = values[:, round_index]
        return f"{seeds.mean():.1f}" + (f" ± {seeds.std(ddof=1):.1f}" if len(seeds) > 1 else "")


def curves(results: dict[str, Any]) -> list[Curve]:
    names = dict.fromkeys(run["strategy"] for run in results["runs"])
    return [Curve(n, [run["rounds"] for run in results["runs"] if run["strategy"] == n]) for n in names]


def summary(results: dict[str, Any]) -> str:
    lines = [f"{'strategy':<18}{'labelled':>9}{'rank-1':>13}{'mAP':>13}{'comparisons':>13}"]
    lines += [
        f"{curve.strategy:<18}{curve.last('share', '.0%'):>9}{curve.percent('rank1'):>13}"
        f"{curve.percent('map'):>13}{curve.last('comparisons', ',.0f'):>13}"
        for curve in curves(results)
    ]
    return "\n".join(lines)


def write_report(results: dict[str, Any], path: Path) -> None:
    every = curves(results)
    asking = [curve for curve in every if curve.strategy in _COLOURS]
    references = [curve for curve in every if curve.strategy not in _COLOURS]
    compared = [curve for curve in asking if curve.strategy not in _ABLATIONS]
    stages = [curve for curve in asking if curve.strategy in ("ahsm", *_ABLATIONS)]
    charts = {}
    if compared:
        charts["Accuracy against labels"] = _chart(compared, references, "share")
    if len(compared) < len(asking):
        charts["AHSM against each of its stages alone"] = _chart(stages, references, "share")
    if asking:
        charts["Accuracy against comparisons"] = _chart(asking, references, "comparisons")
    templates = Environment(loader=PackageLoader("ml_backend.simulation", ""), autoescape=True)
    page = templates.get_template("report.html").render(
        conditions=results["conditions"],
        curves=every,
        asking=asking,
        shares=max((curve.mean("share") for curve in asking or every), key=len),
        charts=charts,
    )
    path.write_text(page, encoding="utf-8")


def _chart(shown: list[Curve], references: list[Curve], effort: str) -> str:
    """The four accuracies side by side, as a base64 SVG."""
    figure = Figure(figsize=(13, 3.8), layout="constrained")
    for axes, (accuracy, title) in zip(figure.subplots(1, 4), ACCURACIES.items(), strict=True):
        for curve in shown:
            values = 100 * curve.values(accuracy)
            scored = ~np.isnan(values).any(axis=0)
            x = curve.mean(effort)[scored] * (100 if effort == "share" else 1e-3)
            y, name = values[:, scored], curve.strategy
            axes.plot(x, y.mean(axis=0), color=_COLOURS[name], marker=_MARKERS[name], ms=4, label=name)
            axes.fill_between(x, y.min(axis=0), y.max(axis=0), color=_COLOURS[name], alpha=0.15, lw=0)
        for curve in references:
            axes.axhline(100 * curve.mean(accuracy)[-1], color="black", ls="--", lw=1, label=curve.strategy)
        unit = "Crops labelled (% of the pool)" if effort == "share" else "Cards looked at (thousands)"
        axes.set(title=f"{title} (%)", xlabel=unit)
        axes.grid(alpha=0.3)
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=9)
    svg = io.BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    return base64.b64encode(svg.getvalue()).decode()
