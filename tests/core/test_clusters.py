import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform

from ml_backend.core.arrays import NO_CAMERA, NOBODY, unit
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.identities.labels import Labels
from ml_backend.core.identities.tracks import Tracks
from ml_backend.core.loop import Loop
from ml_backend.core.plan import Plan
from ml_backend.core.retrieval.clusters import likeness
from ml_backend.core.retrieval.model_labels import FIRST_CLUSTER, clusters_under, without_the_doubtful
from ml_backend.core.retrieval.neighbours import find_neighbours
from ml_backend.core.retrieval.scoring import Crops, pairwise_accuracy, score_retrieval
from tests.support.pools import clusters, loop_over, person, said

FEATURES, TRUTH = clusters(people=30)
CAMERAS = np.arange(len(TRUTH)) % 3
NEIGHBOURS = find_neighbours(unit(FEATURES), CAMERAS)


@pytest.mark.parametrize(("cameras", "least_recall"), [(CAMERAS, 0.95), (np.full(len(TRUTH), NO_CAMERA), 0.3)])
def test_people_are_found_without_any_label(cameras, least_recall):
    found = clusters_under(Labels(len(TRUTH)), find_neighbours(unit(FEATURES), cameras))
    precision, recall = pairwise_accuracy(found, TRUTH)
    assert precision > 0.98
    assert recall > least_recall


@pytest.mark.parametrize("seed", range(3))
def test_the_clusters_are_those_of_plain_average_linkage(seed):
    rng = np.random.default_rng(seed)
    embeddings = unit(np.repeat(rng.normal(size=(40, 16)), 12, axis=0) + rng.normal(size=(480, 16)))
    neighbours = find_neighbours(embeddings.astype(np.float32), rng.integers(3, size=480))
    distances = squareform(1 - likeness(neighbours).toarray(), checks=False).clip(0)
    expected = fcluster(linkage(distances, "average"), 0.55, "distance")
    found = clusters_under(Labels(480), neighbours)
    assert 30 < len(set(found)) == len(set(expected)) == len(set(zip(found, expected, strict=True))) < 240


def test_neighbours_are_the_nearest_in_a_crops_own_camera_and_in_the_others():
    cosines = unit(FEATURES) @ unit(FEATURES)[7]
    own, other = (CAMERAS[7] == CAMERAS) & (np.arange(len(TRUTH)) != 7), CAMERAS[7] != CAMERAS
    expected = [np.argsort(-np.where(among, cosines, -2))[:10].tolist() for among in (own, other)]
    assert NEIGHBOURS.crops[7].tolist() == expected


CROP = st.integers(0, 35)


@settings(max_examples=30)
@given(
    st.dictionaries(CROP, st.integers(1, 4), max_size=8),
    st.lists(st.tuples(CROP, st.integers(1, 4)), max_size=6),
    st.lists(st.tuples(CROP, CROP), max_size=6),
)
def test_same_joins_and_different_and_shared_frames_forbid(placed, denied, together):
    log = [person(crop, number) for crop, number in placed.items()]
    log += [said(Fact(Relation.DIFFERENT, number, (crop,))) for crop, number in denied]
    lead = np.arange(len(TRUTH))
    lead[[50, 100]] = 40
    together = [(one, other) for one, other in together if one != other]
    labels = Labels(len(TRUTH), log, Tracks(lead, together))
    found = clusters_under(labels, NEIGHBOURS)
    of_identity = {number: set(found[list(crops)]) for number, crops in labels.members.items()}
    assert sum(map(len, of_identity.values())) == len(set().union(*of_identity.values())) == len(of_identity)
    assert all(found[crop] not in of_identity.get(number, ()) for crop, number in denied)
    assert all(found[one] != found[other] or found[one] == NOBODY for one, other in together)
    assert found[40] == found[50] == found[100]
    assert set(np.flatnonzero(found == NOBODY)) == labels.unsettled


def test_clusters_feed_training_and_never_pass_for_identities():
    loop = loop_over(FEATURES, [(0, 1)])
    labels = loop.training_labels()
    assert (set(labels[:12]), loop.labels.members) == ({1}, {1: {0}})
    assert labels[12:].min() >= FIRST_CLUSTER
    assert min(pairwise_accuracy(labels, TRUTH)) > 0.95
    assert loop.recommend(12).ranking.identities.tolist() == [1]
    for off in ({"cluster": False}, {"spread": False}):
        assert loop_over(FEATURES, [(0, 1)], **off).training_labels().max() == 1


def test_the_first_index_has_learnt_from_the_pool_before_any_answer():
    features, truth = clusters(people=200, views=10, noise=1.4, width=400)
    features[:, :32] += 5 * np.random.default_rng(1).normal(size=(2000, 32)).astype(np.float32)

    def accuracy(cluster):
        metric = Loop.first_index(Plan(cluster=cluster), np.arange(1800) % 3, Labels(1800), features[:1800]).metric
        unseen = Crops(metric(features, np.arange(2000) % 3), truth, np.arange(2000))[1800:]
        return score_retrieval(unseen, unseen).accuracies()["map"]

    assert accuracy(cluster=True) > accuracy(cluster=False) + 0.05


def test_groups_train_on_clusters_only_until_enough_people_are_well_known():
    def labels_after(people):
        answers = [(crop, crop // 12 + 1) for crop in range(12 * people)] + [(len(FEATURES) - 1, 99)]
        return loop_over(FEATURES, answers, strategy="ahsm-groups", hold_out=False).training_labels()

    assert (labels_after(1)[12:] != NOBODY).all()
    assert set(labels_after(12).tolist()) == {NOBODY, *range(1, 13)}


def test_the_network_is_spared_wrong_guesses_and_gets_every_label_that_a_person_gave():
    guessed, wrong, is_guess = TRUTH.copy(), np.arange(5, len(TRUTH), 12), np.arange(len(TRUTH)) != 5
    guessed[wrong] = np.roll(TRUTH[wrong], 1)
    kept = without_the_doubtful(guessed, is_guess, unit(FEATURES), NEIGHBOURS)
    assert kept[wrong].tolist() == [guessed[5]] + [NOBODY] * 29
    assert np.mean(kept == guessed) == pytest.approx(0.7, abs=0.01)


@settings(max_examples=15)
@given(st.dictionaries(st.integers(0, len(TRUTH) - 1), st.integers(1, 9), max_size=12), st.booleans())
def test_the_networks_labels_only_lack_guesses_and_leave_no_cluster_of_one(placed, about_groups):
    loop = loop_over(FEATURES, placed.items(), strategy="ahsm-groups" if about_groups else "ahsm-plus")
    every, kept = loop.training_labels(), loop.network_labels()
    assert set(kept[kept != every]) == {NOBODY}
    assert kept[list(placed)].tolist() == list(placed.values())
    assert 1 not in np.unique(kept[kept >= FIRST_CLUSTER], return_counts=True)[1]


def test_a_new_network_does_not_inherit_the_last_ones_wrong_clusters():
    features, truth = clusters(people=60, noise=1.0, width=400)
    loop = loop_over(np.random.default_rng(0).permutation(features))

    def recall(index):
        return pairwise_accuracy(clusters_under(loop.labels, index.neighbours), truth)[1]

    afresh = loop.refit_afresh(features)
    assert np.array_equal(afresh.embeddings, loop_over(features).refit(features).embeddings)
    assert recall(afresh) > 0.9
    assert not np.allclose(afresh.embeddings, loop.refit(features).embeddings)
