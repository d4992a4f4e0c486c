"""Ways to choose the next questions."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ml_backend.core.strategies.choice import Strategy

# By name, so that reading the settings does not load scikit-learn.
STRATEGIES = {
    "ahsm-plus": "ahsm_plus:select_ahsm_plus",
    "ahsm": "ahsm:select_ahsm",
    "uncertainty": "ahsm:select_uncertainty",
    "diversity": "ahsm:select_diversity",
    "random": "baselines:select_random",
    "entropy": "baselines:select_entropy",
    "least-confidence": "baselines:select_least_confidence",
    "margin": "baselines:select_margin",
}


def strategy_called(name: str) -> "Strategy":
    strategy: Strategy = resolve_name(f"{__name__}.{STRATEGIES[name]}")
    return strategy
