import numpy as np
import pytest
from PIL import Image

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation
from ml_backend.core.identities.labels import Labels
from ml_backend.core.identities.tracks import Tracks
from ml_backend.core.loop import Asking, Loop
from ml_backend.core.questions.audit import find_duplicates, find_suspects
from ml_backend.datasets.cutting import MOST_A_TRACK
from ml_backend.errors import ReidError
from tests.support.files import SHIRTS, mot_lines, write_mot, write_video
from tests.support.pools import about, clusters, loop_over, next_round, said


def check_cuts(dataset, tolerance):
    """The shirt fills the top half of each box to its edges, and the floor has its frame's shade."""
    for record in dataset.pool:
        frame, track = (int(field.partition("=")[2]) for field in record.source.partition("#")[2].split("&"))
        pixels = np.asarray(Image.open(record.path)).astype(int)
        assert pixels.shape == (48, 24, 3)
        assert np.abs(pixels[:24] - SHIRTS[track]).mean() <= 3 * tolerance
        assert np.abs(pixels[28:] - 10 * frame).mean() <= tolerance
    assert [tuple(track[-1] for track in pair) for pair in dataset.together] == [("1", "2")]
    assert ({record.track[-1] for record in dataset.pool}, {record.person for record in dataset.pool}) == (
        set("123"),
        {None},
    )


def test_frames_are_cut_and_near_identical_ones_thinned_out(read, tmp_path):
    dataset = read(write_mot(tmp_path / "train" / "MOT17-02").parents[1])
    check_cuts(dataset, 0)
    # Half of a box changes by 10 a frame, so every second frame differs enough.
    assert (len(dataset.pool), dataset.pool[0].camera) == (5 + 4 + 3, "MOT17-02")
    assert [why for _, why in read.skipped] == ["their tracks were thinned out"]


@pytest.mark.parametrize("header", ["", "frame,id,x,y,w,h,conf,x,y,z\r\n"])
def test_a_video_with_a_trackers_output(read, tmp_path, header):
    video, tracks = write_video(tmp_path / "door.MP4"), tmp_path / "out.txt"
    tracks.write_text(header + "\r\n".join([*mot_lines("0.4,-1,-1,-1"), "99,3,1,1,24,48,1,-1,-1,-1", ""]))
    check_cuts(read(video, tracks=tracks), 5)
    assert "the video ends before them" in [why for _, why in read.skipped]
    check_cuts(read(tmp_path), 5)
    with pytest.raises(ReidError, match="--tracks"):
        read(tracks)
    check_cuts(read(video.rename(tmp_path / "door.recording"), tracks=tracks), 5)


def test_what_is_no_visible_pedestrian_is_left_out_and_a_box_is_clipped(read, tmp_path):
    lines = ["1,1,-9,51,24,60,1,1,1", "1,2,1,1,24,48,0,1,1", "1,3,1,1,24,48,1,3,1", "1,4,1,1,24,48,1,1,0.1"]
    [record] = read(write_mot(tmp_path, [*lines, "1,-1,1,1,24,48,1,1,1", "1,5,158,1,24,48,1,1,1"])).pool
    assert Image.open(record.path).size == (14, 46)
    reasons = "only 1 is kept (--class)", "in no track", "marked as ignored", "is visible", "inside the frame"
    assert [(what[:2], why.endswith(end)) for (what, why), end in zip(read.skipped, reasons, strict=True)] == [
        ("1 ", True)
    ] * 5


def test_a_long_track_is_capped(read, tmp_path):
    folder = write_mot(tmp_path, [f"{frame},1,1,1,16,32" for frame in range(1, 61)])
    for frame in range(1, 61):
        Image.new("L", (32, 32), frame * 37 % 256).save(folder / "img1" / f"{frame:06}.png")
    assert len(read(folder).pool) == MOST_A_TRACK


@pytest.mark.parametrize(
    ("line", "reason"), [("2,1,x,1,1,1", "Line 2 .* is not frame,id"), ("-3,1,1,1,9,9", "Line 2 ")]
)
def test_a_bad_line_is_named(read, tmp_path, line, reason):
    with pytest.raises(ReidError, match=reason):
        read(write_mot(tmp_path, [mot_lines()[0], line]))


@pytest.fixture
def loop():
    """Six tracks of four crops, all of which look alike in pairs. The first two share a frame."""
    plain = loop_over(clusters(people=3, views=8)[0], round_share=1)
    return Loop(plain.plan, plain.cameras, Labels(24, tracks=Tracks(np.arange(24) // 4 * 4, [(0, 4)])), plain.index)


def answer(loop, crop, identity):
    loop.apply([said(Fact(Relation.SAME, identity, tuple(loop.labels.tracks.crops(crop))), key=f"about {crop}")])


def test_a_track_is_asked_once(loop):
    assert sorted(next_round(loop)) == [0, 4, 8, 12, 16, 20]
    answer(loop, 8, 1)
    rest = sorted(question.crop for question in loop.next_round(2, Asking(about([8])), None))
    assert (loop.labels.members, rest) == ({1: {8, 9, 10, 11}}, [0, 4, 12, 16, 20])
    assert loop.recommend(8).ranking.identities.tolist() == []
    loop.apply([said(key="about 8")])
    assert loop.labels.members == {}


def test_two_tracks_in_one_frame_are_never_offered_as_one_person(loop):
    answer(loop, 0, 1)
    answer(loop, 8, 2)
    assert loop.recommend(4).ranking.identities.tolist() == [2]
    assert 1 not in loop.training_labels()[4:8]
    answer(loop, 4, 2)
    assert find_duplicates(loop.index, loop.labels) == []
    assert {each.suggested for each in find_suspects(loop.index, loop.labels) if each.crop < 8} == {NOBODY}
    assert loop.gallery.look_alikes(1).identities.tolist() == []
