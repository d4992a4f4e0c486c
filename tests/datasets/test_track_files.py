"""The columns and frame numbers of tracks, as trackers and scripts write them."""

import shutil
from pathlib import Path

import pytest

from ml_backend.datasets.dataset import BoxStyle
from ml_backend.errors import ReidError
from tests.support.scenes import write, write_scenes

# Frame, track, left and top of boxes that are 30 by 60.
WALKS = [(1, 1, 40, 70), (1, 2, 200, 90), (2, 1, 70, 72), (2, 2, 180, 95)]


@pytest.fixture(scope="module")
def frames(tmp_path_factory):
    return write_scenes(tmp_path_factory.mktemp("door"), ["1.png", "2.png"])


@pytest.fixture
def tracked(read, frames, tmp_path):
    def tracked(header, line, **options):
        rows = (
            line.format(
                f=f, f0=f - 1, t=t, t0=t - 1, x=x, y=y, x1=x + 1, y1=y + 1, r=x + 30, b=y + 60, cx=x + 15, cy=y + 30
            )
            for f, t, x, y in WALKS
        )
        pool = read(frames, tracks=write(tmp_path / "out.txt", "\n".join([header, *rows])), **options).pool
        assert {record.place.box[2:] for record in pool} == {(30, 60)}
        return [(int(Path(r.place.footage).stem), int(r.track[-1]), *r.place.box[:2]) for r in pool]

    return tracked


@pytest.mark.parametrize(
    ("header", "line"),
    [
        ("", "{f},{t},{x1},{y1},30,60,0.9,0,0"),
        ("", "{f},{t},{x1},{y1},30,60,1,0,0.1"),
        ("", "{f},{t},{x1},{y1},30,60,0,-1,-1,-1"),
        ("", "{f},{t},{x1},{y1},30,60,1,3.2,{t}.5,0"),
        ("", "{f} {t} {x1} {y1} 30 60 -1 -1 -1 0"),
        ("", "{f}.0e+00;{t};{x1},0;{y1},0;30;60;0,9;Person"),
        ("", "{f0},{t},{x},{y},30,60"),
        ("", "{f0} {t} Pedestrian 0 0 -1.5 {x} {y} {r} {b} 1.7 0.6 0.8 1 1 9 0"),
        (",0,1,2,3,4,5", "9,{f},{t},{x1},{y1},30,60"),
        ("Tracks of Monday\n\nTrack ID\tFrame\tW\tH\tX\tY", "{t}\t{f}\t30\t60\t{x1}\t{y1}"),
        ("# frame,id,xmin,ymin,xmax,ymax", "{f},{t},{x},{y},{r},{b}"),
        (",frame_idx,class_name,tracker_id,cx,cy,w,h", "0,{f},person,{t},{cx},{cy},30,60"),
        ("frame,id,xyxy", '{f},{t},"[{x}, {y}, {r}, {b}]"'),
    ],
)
def test_every_way_to_write_the_same_tracks(tracked, header, line):
    assert tracked(header, line) == WALKS


@pytest.mark.parametrize(
    ("tail", "track"), [("0.9,{t0},-1", 1), ("1,{t},1", 1), ("{t0},-1,-1,-1", 2), ("{t0},{t0},0,0", 2)]
)
def test_other_classes_and_ignored_boxes_stay_out(tracked, tail, track):
    assert tracked("", "{f},{t},{x1},{y1},30,60," + tail) == [each for each in WALKS if each[1] == track]


def test_cvats_labels_name_the_classes(tracked, tmp_path):
    write(tmp_path / "labels.txt", "trolley\r\nworker\r\n")
    assert {each[1] for each in tracked("", "{f},{t},{x1},{y1},30,60,1,{t},1")} == {2}


def test_what_could_be_read_in_two_ways_is_asked(tracked):
    with pytest.raises(ReidError, match="Which class is people"):
        tracked("", "{f},{t},{x1},{y1},30,60,0.9,{t},-1")
    assert {each[1] for each in tracked("", "{f},{t},{x1},{y1},30,60,0.9,{t},-1", classes="2")} == {2}
    with pytest.raises(ReidError, match="Which class is people"):
        tracked("", "{f},{t},{x1},{y1},30,60,{t0}")
    with pytest.raises(ReidError, match="--boxes xyxy"):
        tracked("", "{f},{t},{x},{y},{r},{b}")
    assert tracked("", "{f},{t},{x},{y},{r},{b}", boxes=BoxStyle.XYXY) == WALKS
    with pytest.raises(ReidError, match=r"header of .* is not understood"):
        tracked("id,frame,a,b,c,d", "{t},{f},{x},{y},30,60")
    with pytest.raises(ReidError, match="detections and no tracks"):
        tracked("", "{f},-1,{x},{y},30,60")
    with pytest.raises(ReidError, match=r"out\.txt: it holds no tracks"):
        tracked("frame,id,x,y,w,h", "")


@pytest.mark.parametrize(
    ("name", "numbers", "frames", "first_frame", "expected"),
    [
        ("{:06}", [1, 2, 4], [2, 4], None, [2, 4]),
        ("{:06}", [1, 2, 3], [0, 1], None, [1, 2]),
        ("{:06}", [0, 1, 2], [1, 3], None, [0, 2]),
        ("{:06}", [0, 1, 2], [1, 2], None, None),
        ("{:06}", [0, 1, 2], [1, 2], 0, [1, 2]),
        ("{:06}", [0, 1, 2], [1, 2], 1, [0, 1]),
        ("{:06}", [101, 102, 103], [102], None, [102]),
        ("{:06}", [1, 6, 11], [1, 2, 6, 11], None, [1, 6, 11]),
        ("frame_{:06}", [0, 1, 2], [1, 2], None, [0, 1]),
        ("frame_{:06}", [7, 8, 9], [1, 3], None, [7, 9]),
        ("frame_{:06}", [0, 5, 10], [2, 3], None, [5, 10]),
        ("frame_{:06}", [2, 3, 4], [2, 3], None, None),
    ],
)
def test_each_box_is_cut_from_its_own_frame(read, tmp_path, name, numbers, frames, first_frame, expected):
    write_scenes(tmp_path / "img1", [f"{name.format(number)}.png" for number in numbers])
    write(tmp_path / "gt" / "gt.txt", "".join(f"{frame},1,90,70,30,60\n" for frame in frames))
    if expected is None:
        with pytest.raises(ReidError, match="--first-frame"):
            read(tmp_path)
    else:
        assert [int(r.place.footage[-10:-4]) for r in read(tmp_path, first_frame=first_frame).pool] == expected


def test_a_sequence_that_is_there_for_three_detectors_is_read_once(read, tmp_path):
    first = write(tmp_path / "train" / "MOT17-02-DPM" / "gt" / "gt.txt", "1,1,90,70,30,60").parents[1]
    write_scenes(first / "img1", ["1.png"])
    shutil.copytree(first, first.with_name("MOT17-02-SDP"))
    write_scenes(
        write(tmp_path / "test" / "MOT17-01" / "det" / "det.txt", "1,-1,9,7,30,60").parents[1] / "img1", ["1.png"]
    )
    assert [record.camera for record in read(tmp_path).pool] == ["MOT17-02"]
    assert [Path(what).name for what, _ in read.skipped] == ["MOT17-02-SDP", "MOT17-01"]
    with pytest.raises(ReidError, match=r"has detections.* and no tracks"):
        read(tmp_path / "test")


def test_tracks_find_the_footage_of_their_name(read, tmp_path):
    for name in ("door", "hall"):
        write_scenes(tmp_path / "sequences" / name, ["1.png", "2.png"])
        write(tmp_path / "results" / f"{name}.txt", f"1,1,{len(name) + ord(name[0])},70,30,60")
    for dataset in (read(tmp_path), read(tmp_path / "sequences", tracks=tmp_path / "results")):
        assert [(record.camera, record.place.box[0]) for record in dataset.pool] == [("door", 103), ("hall", 107)]
