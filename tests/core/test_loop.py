import numpy as np
import pytest

from ml_backend.core.arrays import NOBODY, unit
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.loop import Asking
from ml_backend.core.questions.calibration import CANDIDATES, NEW_PERSON, Calibration, Outcome, fit_calibration
from ml_backend.core.retrieval.holdout import same_person_threshold
from ml_backend.core.retrieval.index import fit_index
from ml_backend.core.retrieval.neighbours import nearest_neighbours
from ml_backend.core.retrieval.scoring import Crops, score_retrieval
from tests.support.pools import about, clusters, loop_over, next_round, person, said, same

FEATURES, TRUTH = clusters(people=50)
HALF = [(crop, TRUTH[crop]) for crop in range(0, len(TRUTH), 2)]


def test_with_nobody_known_the_answer_is_a_new_person():
    assert loop_over(FEATURES).recommend(0).best() == (NOBODY, 1.0)


def test_an_identity_is_recommended_from_the_answer_that_makes_it():
    loop = loop_over(FEATURES, [(crop, TRUTH[crop]) for crop in range(12, 600, 12)])
    assert loop.recommend(1).best()[0] == NOBODY
    loop.apply([person(0, 77)])
    assert loop.recommend(1).best()[0] == 77


def test_thumbnails_are_labelled_crops_from_different_cameras():
    loop = loop_over(FEATURES, [(crop, 1) for crop in (0, 3, 6, 9, 1, 2)])
    views = loop.gallery.thumbnails(1, 11)
    assert sorted(loop.cameras[views]) == [0, 1, 2]
    assert set(views) <= {0, 3, 6, 9, 1, 2}


def test_under_groups_a_label_does_not_spread_over_strangers_nearby():
    features, truth = clusters(people=50, noise=1.3)
    wrong = {
        strategy: (
            (loop_over(features, [(crop, 1) for crop in range(12)], strategy=strategy).training_labels() == 1)
            & (truth != 1)
        ).sum()
        for strategy in ("ahsm-groups", "ahsm-plus")
    }
    assert wrong["ahsm-groups"] < wrong["ahsm-plus"]


def test_spread_labels_feed_training_and_nothing_else():
    loop = loop_over(FEATURES, [(0, 1), (12, 2)], cluster=False)
    assert loop.training_labels().tolist() == [1] * 12 + [2] * 12 + [NOBODY] * 576
    assert loop.labels.members == {1: {0}, 2: {12}}
    assert loop.gallery.thumbnails(1, 5) == [0]


def test_nothing_is_spread_when_that_is_off_or_to_an_unusable_crop():
    assert (loop_over(FEATURES, [(0, 1)], spread=False).training_labels() == 1).sum() == 1
    loop = loop_over(FEATURES, [(0, 1)])
    loop.apply([said(Fact(Relation.UNUSABLE, crops=(5,)))])
    assert loop.training_labels()[4:7].tolist() == [1, NOBODY, 1]


def test_held_out_people_are_not_trained_on_even_by_spreading():
    labels = loop_over(FEATURES, HALF).training_labels()
    assert labels.tolist() == np.where(TRUTH % 10 == 0, NOBODY, TRUTH).tolist()


@pytest.mark.parametrize("other", [3, 11])
def test_a_held_out_person_stays_out_of_training_after_a_merge(other):
    loop = loop_over(FEATURES, enumerate(TRUTH))
    loop.apply([same(10, other)])
    assert set(loop.training_labels()[np.isin(TRUTH, (10, other))]) == {NOBODY}
    # Its other half was trained on, so it would flatter the score.
    assert set(loop.held_out().identities) == {20, 30, 40, 50}


def test_the_threshold_for_same_person_has_its_stated_rates_on_strangers():
    features, truth = clusters(people=200, noise=1)
    loop = loop_over(features, [(crop, truth[crop]) for crop in range(1200)])
    found = same_person_threshold(loop.index.embeddings, loop.labels, loop.cameras)
    strangers = loop.index.embeddings[1200:]
    matched, is_same = strangers @ strangers.T > found.threshold, truth[1200:, None] == truth[1200:]
    assert matched[~is_same].mean() == pytest.approx(found.false_match_rate, rel=0.5)
    assert matched[is_same & ~np.eye(1200, dtype=bool)].mean() == pytest.approx(found.true_match_rate, abs=0.1)
    assert same_person_threshold(strangers, loop_over(features).labels, loop.cameras) is None


def test_the_budget_counts_answers_and_the_queue_but_not_skips_or_imports():
    loop = loop_over(FEATURES, [(crop, 1) for crop in range(12)], budget=0.05)
    assert (
        len(loop.next_round(2, Asking(about(range(7, 12)), about(range(30, 40)), about(range(12, 30))), None))
        == 30 - 5 - 10
    )
    assert loop.stop_reason(Asking(about(range(7, 12)), about(range(15, 40)))) == "the budget is spent"


def test_the_loop_stops_at_the_target_accuracy_once_there_is_enough_to_judge_by():
    assert len(next_round(loop_over(FEATURES, HALF, target_accuracy=0.9))) == 0
    assert len(next_round(loop_over(FEATURES, HALF[:70], target_accuracy=0.9))) == 30
    assert len(next_round(loop_over(clusters(50, noise=5)[0], HALF, target_accuracy=0.9))) == 30


@pytest.mark.parametrize(("noise", "rejected"), [(0.3, False), (0.45, False), (3, True)])
def test_only_a_clearly_worse_model_is_rejected(noise, rejected):
    loop = loop_over(FEATURES, HALF)
    assert loop.rejects(fit_index(clusters(50, noise=noise)[0], loop.training_labels(), loop.cameras)) is rejected


def test_the_metric_learns_to_ignore_what_varies_within_people():
    features, truth = clusters(people=200, views=10, noise=1, width=256)
    features[:, :32] += 8 * np.random.default_rng(1).normal(size=(2000, 32)).astype(np.float32)

    def accuracy(labels):
        unseen = Crops(fit_index(features, labels, np.zeros(2000, int)).embeddings, truth, np.arange(2000))[1800:]
        return score_retrieval(unseen, unseen).accuracies()["map"]

    assert accuracy(np.where(truth <= 180, truth, NOBODY)) > accuracy(np.full(2000, NOBODY)) + 0.1


@pytest.mark.parametrize("cells_per_region", [10, 500])
def test_the_search_by_cells_finds_nearly_all_true_neighbours(monkeypatch, cells_per_region):
    monkeypatch.setattr("ml_backend.core.retrieval.cells._CELLS_PER_REGION", cells_per_region)
    embeddings = unit(clusters(people=1000, views=12)[0])
    exact, by_cells = (nearest_neighbours(embeddings, exact=way)[0] for way in (True, False))
    assert (exact[:, :, None] == by_cells[:, None]).any(axis=2).mean() > 0.98
    assert not (by_cells == np.arange(12_000)[:, None]).any()


def test_calibration_finds_the_chances_that_answers_were_drawn_from():
    rng = np.random.default_rng(0)
    true = Calibration(np.array([9.0, 0.0, 7.0, 0.0, 5.0, 0.0]))
    lists = [-np.sort(-rng.uniform(0, rng.uniform(0.2, 1), CANDIDATES + 1)) for _ in range(600)]
    outcomes = [Outcome(s, rng.choice([*range(CANDIDATES + 1), NEW_PERSON], p=true.chances(s))) for s in lists]

    def error(calibration):
        return np.mean([np.abs(calibration.chances(s) - true.chances(s)).max() for s in lists])

    assert error(fit_calibration(outcomes)) < 0.05 < error(fit_calibration([]))


def test_a_few_people_known_in_two_cameras_teach_the_metric_a_view_that_no_shared_map_undoes():
    features, truth = clusters(people=200, views=4, noise=0.3, width=16)
    cameras = np.arange(800) % 2
    features[cameras == 1] = np.roll(features[cameras == 1], 1, axis=1)
    known = np.where(truth <= 40, truth, NOBODY)

    def accuracy(confirmed):
        embeddings = fit_index(features, known, cameras, confirmed).embeddings
        one, other = (Crops(embeddings, truth, cameras)[(cameras == each) & (known == NOBODY)] for each in (0, 1))
        return score_retrieval(one, other).accuracies()["rank10"]

    assert accuracy(known) > accuracy(np.full(800, NOBODY)) + 0.3
