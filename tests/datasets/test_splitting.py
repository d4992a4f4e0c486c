import pytest
from hypothesis import given
from hypothesis import strategies as st

from ml_backend.datasets.formats import market1501
from ml_backend.datasets.items import Item, Part
from ml_backend.datasets.splitting import split_items
from ml_backend.errors import ReidError

CROPS = st.lists(st.tuples(st.integers(1, 6), st.none() | st.integers(1, 3), st.booleans()), max_size=40)


@given(CROPS, st.integers(0, 9))
def test_a_split_is_seeded_and_disjoint_and_every_query_has_a_match(crops, seed):
    sure = [(7, None, False), (7, None, False), (8, 1, False)]
    items = [
        Item(n, who, camera, n, confidence=0.9 if guess else None)
        for n, (who, camera, guess) in enumerate(sure + crops)
    ]
    split, _ = split_items(items, 0.5, seed)
    assert split == split_items(items, 0.5, seed)[0]
    train, query, gallery = ([item for item in split if item.part is part] for part in Part)
    assert all((train, query, gallery))
    assert not {item.identity for item in train} & {item.identity for item in query + gallery}
    assert all(any(g.identity == q.identity and g.camera != q.camera for g in gallery) for q in query)
    assert all(item.confidence is None for item in query + gallery)
    assert sorted(item.crop for item in split if item.confidence is None) == [
        i.crop for i in items if i.confidence is None
    ]


def test_a_track_is_no_match_for_itself():
    with pytest.raises(ReidError, match="--no-split"):
        split_items([Item(crop, crop // 2, None, crop // 2) for crop in range(4)], 0.5, 0)


@pytest.mark.parametrize(("people", "cameras"), [(1502, 1), (7, 7)])
def test_what_markets_layout_cannot_hold_points_to_msmt17(tmp_path, people, cameras):
    items = [Item(n, n, n % cameras, n) for n in range(people)]
    assert len(market1501.lay_out(items[1:], tmp_path.parent).images) == people - 1
    with pytest.raises(ReidError, match="--format msmt17"):
        market1501.lay_out(items, tmp_path.parent)
