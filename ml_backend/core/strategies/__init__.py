"""Ways to choose the next crops to ask about."""

from ml_backend.core.plan import StrategyName
from ml_backend.core.strategies import ahsm, ahsm_plus, baselines
from ml_backend.core.strategies.choice import Strategy

STRATEGIES: dict[StrategyName, Strategy] = {
    StrategyName.AHSM_PLUS: ahsm_plus.select_ahsm_plus,
    StrategyName.AHSM: ahsm.select_ahsm,
    StrategyName.UNCERTAINTY: ahsm.select_uncertainty,
    StrategyName.DIVERSITY: ahsm.select_diversity,
    StrategyName.RANDOM: baselines.select_random,
    StrategyName.ENTROPY: baselines.select_entropy,
    StrategyName.LEAST_CONFIDENCE: baselines.select_least_confidence,
    StrategyName.MARGIN: baselines.select_margin,
}
