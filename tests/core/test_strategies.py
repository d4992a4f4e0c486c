"""One contract, which every strategy keeps."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ml_backend.core import strategies
from ml_backend.core.strategies import STRATEGIES
from ml_backend.settings import Settings
from tests.support.pools import clusters, loop_over, next_round, person

FEATURES, TRUTH = clusters()
every_strategy = pytest.mark.parametrize("strategy", list(STRATEGIES))


@every_strategy
@pytest.mark.parametrize(
    ("labelled", "expected"),
    [(range(0), 12), (range(1), 12), (range(5), 12), (range(0, 240, 12), 12), (range(237), 3), (range(240), 0)],
    ids=["no labels", "one crop", "one identity", "one crop each", "nearly empty", "empty"],
)
def test_a_round_is_five_percent_of_distinct_unlabelled_crops(strategy, labelled, expected):
    crops = next_round(loop_over(FEATURES, [(crop, TRUTH[crop]) for crop in labelled], strategy=strategy))
    assert len(set(crops)) == len(crops) == expected
    assert not set(crops) & set(labelled)


@every_strategy
def test_a_seed_repeats_its_round(strategy):
    labelled = [(crop, TRUTH[crop]) for crop in range(0, 100, 4)]
    first, second = (next_round(loop_over(FEATURES, labelled, strategy=strategy, seed=3)) for _ in range(2))
    assert first == second


@every_strategy
@settings(max_examples=8)
@given(people=st.integers(1, 4), views=st.integers(1, 5), identical=st.booleans())
def test_any_small_pool_is_asked_about_exactly_once(strategy, people, views, identical):
    features, truth = clusters(people, views, noise=0 if identical else 0.4)
    loop, asked = loop_over(features, strategy=strategy, round_share=0.3), []
    while len(crops := next_round(loop, number=len(asked))):
        for crop in crops:
            assert 0 <= loop.recommend(crop).best()[1] <= 1
            loop.apply([person(crop, truth[crop])])
            asked.append(crop)
        loop.use(loop.refit(features))
    assert sorted(asked) == list(range(len(features)))


@every_strategy
def test_crops_in_the_queue_are_not_chosen_again(strategy):
    loop = loop_over(FEATURES, [(0, 1), (12, 2)], strategy=strategy)
    first = next_round(loop)
    assert not set(first) & set(next_round(loop, waiting=first))


def test_a_new_strategy_is_one_file_and_one_line(tmp_path, monkeypatch):
    (tmp_path / "last_first.py").write_text(
        "from ml_backend.core.strategies.choice import about_crops\n"
        "def select(choice):\n"
        "    return about_crops(choice.available[-choice.count :])\n"
    )
    monkeypatch.setattr(strategies, "__path__", [*strategies.__path__, str(tmp_path)])
    monkeypatch.setitem(STRATEGIES, "last-first", "last_first:select")
    loop = loop_over(FEATURES, strategy=Settings(strategy="last-first").plan().strategy)
    assert sorted(next_round(loop)) == list(range(228, 240))


def test_ahsm_plus_asks_about_each_unknown_person_once_before_anyone_twice():
    loop = loop_over(FEATURES, [(crop, TRUTH[crop]) for crop in range(0, 96, 12)])
    assert sorted(TRUTH[next_round(loop)]) == list(range(9, 21))


def test_ahsm_plus_leaves_alone_the_people_who_are_in_the_queue():
    crops = next_round(loop_over(FEATURES), waiting=np.arange(0, 96, 12))
    assert TRUTH[crops].min() == 9
