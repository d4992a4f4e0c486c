"""Raw footage, from detection to a MOT export. Most tests find drawn people by their colours, in place of a network."""

import csv
import shutil
import subprocess
import threading
from collections import defaultdict
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import pytest
from PIL import Image
from rq import SimpleWorker
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from ml_backend import api
from ml_backend.datasets.mot_writing import FIRST_UNLABELLED
from ml_backend.errors import ReidError
from ml_backend.jobs import detection_job
from ml_backend.jobs.presence import Presence
from ml_backend.jobs.queues import QueueName, Queues, is_reachable, redis_at
from ml_backend.launcher.private_redis import private_redis
from ml_backend.model import detector
from ml_backend.workspace.paths import Paths
from ml_backend.workspace.workspace import Workspace
from tests.support.command import Reid, eventually

COLOURS = {"red": (220, 20, 20), "blue": (20, 20, 220), "green": (20, 220, 20)}
FRAMES = 60


def walkers(frame):
    """Red and blue walk past each other. Half way, green takes over red's place and pace."""
    return {"blue": (330 - 4 * frame, 130), "red" if frame <= 30 else "green": (10 + 4 * frame, 30)}


def picture(frame, people=walkers):
    pixels = np.full((240, 400, 3), 128, dtype=np.uint8)
    for name, (left, top) in people(frame).items():
        pixels[top : top + 80, left : left + 32] = COLOURS[name]
        # A bag that swings, so that views differ.
        pixels[top + 70 : top + 80, left : left + 4 + frame * 3 % 25] = 0
        pixels[top : top + 10, left : left + 4 + frame * 7 % 25] = 255
    return pixels


def film(path, frames=FRAMES, people=walkers):
    path.parent.mkdir(parents=True, exist_ok=True)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 10, (400, 240))
    for frame in range(1, frames + 1):
        video.write(np.ascontiguousarray(picture(frame, people)[..., ::-1]))
    video.release()
    return path


def colour_of(file):
    image = Image.open(file)
    return next(name for name, colour in COLOURS.items() if colour == image.getpixel((16, 40)))


@pytest.fixture
def searched(monkeypatch):
    """The thread that searched each frame."""
    threads = []

    def detect(frame):
        threads.append(threading.current_thread().name)
        boxes = cv2.connectedComponentsWithStats((np.asarray(frame) != 128).any(axis=2).astype(np.uint8))[2][1:]
        return np.array([(x, y, x + w, y + h, 0.99) for x, y, w, h, _ in boxes]).reshape(-1, 5)

    monkeypatch.setattr(detector, "TransformersDetector", lambda *_: detect)
    detection_job._detector.cache_clear()
    yield threads
    detection_job._detector.cache_clear()


@pytest.fixture
def reid(tmp_path):
    return Reid(tmp_path / "workspace")


@pytest.fixture(scope="module")
def door(tmp_path_factory):
    return film(tmp_path_factory.mktemp("footage") / "door.avi")


def tracks_of(reid):
    """The colours in each track, with its crops."""
    tracks = defaultdict(list)
    with Workspace.open(reid.workspace) as workspace:
        for crop, lead in enumerate(workspace.labels().tracks.lead.tolist()):
            tracks[lead].append((colour_of(workspace.paths.crops / workspace.crops.file_of(crop)), crop))
    return sorted(("+".join(sorted(dict(own))), [crop for _, crop in own]) for own in tracks.values())


def mot_rows(reid, folder):
    reid("export", folder, "--format", "mot", "--overwrite")
    return [tuple(map(int, row)) for row in csv.reader((folder / "door" / "gt" / "gt.txt").read_text().splitlines())]


def test_a_video_goes_to_tracks_and_back_with_its_identities(reid, door, searched, tmp_path):
    reid("import", door)
    (blue, green, red) = tracks = tracks_of(reid)
    assert [name for name, _ in tracks] == ["blue", "green", "red"]
    assert all(2 <= len(crops) <= 6 for _, crops in tracks)
    for row in reid.exported():
        assert (row["footage"], row["camera"], row["width"], row["height"]) == (str(door), "door", "32", "80")
        assert (int(row["left"]), int(row["top"])) in walkers(int(row["frame"])).values()
    reid("move", *red[1], *green[1], "--to", "new")
    rows = mot_rows(reid, tmp_path / "out")
    for frame, number, left, top, *rest in rows:
        [name] = [name for name, place in walkers(frame).items() if place == (left - 1, top - 1)]
        assert (number, *rest[:3]) == ((FIRST_UNLABELLED + blue[1][0], 32, 80, 0) if name == "blue" else (1, 32, 80, 1))
    assert [row[0] for row in rows if row[1] > 1] == list(range(1, 57))
    again = reid("import", door, "--tracks", tmp_path / "out/door/gt/gt.txt", "--workspace", tmp_path / "again")
    assert "1 cameras, 1 tracks" in again


def test_a_dry_runs_search_serves_the_import_and_an_interrupted_one_resumes(reid, door, searched, tmp_path):
    def interrupt(what, done, _total):
        if what.startswith("Detecting") and done > 20:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        api.Reid(reid.workspace, progress=interrupt).import_dataset(door)
    with next(reid.workspace.rglob("boxes.jsonl")).open("a") as file:
        file.write("[26, [[1")
    assert len(searched) == 5
    assert "3 tracks" in reid("import", door, "--dry-run", "--sheet", tmp_path / "sheet.png")
    shown = {colour for _, colour in Image.open(tmp_path / "sheet.png").getcolors(1_000_000)}
    assert (shown >= set(COLOURS.values()), "no workspace" in reid.refusal("status")) == (True, True)
    reid("import", door)
    assert "Added 0 crops" in reid("import", shutil.copy(door, tmp_path))
    assert (len(searched), len(tracks_of(reid))) == (FRAMES // 5, 3)


def test_a_track_that_turns_on_the_spot_is_cut_even_if_the_clothes_are_alike(reid, searched, tmp_path):
    reid("import", film(tmp_path / "a.avi", people=lambda frame: {"red": (200 - 5 * abs(frame - 31), 30)}))
    assert [name for name, _ in tracks_of(reid)] == ["red", "red"]


def test_a_folder_of_videos_or_of_frames(reid, searched, tmp_path):
    film(tmp_path / "videos" / "cam1" / "0900.avi", 25)
    film(tmp_path / "videos" / "empty.avi", people=lambda _: {})
    (tmp_path / "videos" / "broken.mp4").write_text("no video")
    done = reid.attempt("import", tmp_path / "videos")
    assert ("broken.mp4: it cannot be opened" in done.err, "empty.avi: no person" in done.err) == (True, True)
    assert len(searched) == 5 + 1
    (tmp_path / "hall").mkdir()
    for frame in range(31, 51):
        Image.fromarray(picture(frame)).save(tmp_path / "hall" / f"{frame - 30}.png")
    assert "Assumed: The images are whole frames" in reid("import", tmp_path / "hall", "--fps", 10)
    assert len(searched) == 6 + 4
    assert {row["camera"] for row in reid.exported()} == {"cam1", "hall"}


def test_a_video_that_was_cut_short_says_so(reid, door, searched, tmp_path):
    (tmp_path / "door.avi").write_bytes(door.read_bytes()[: door.stat().st_size * 2 // 3])
    assert "to 60 of" in reid.attempt("import", tmp_path / "door.avi").err


def test_backups_keep_places_and_forgetting_erases_them(reid, door, searched, tmp_path):
    reid("import", door)
    before = mot_rows(reid, tmp_path / "out")
    reid("backup", tmp_path / "backup.zip")
    reid("forget", "--crop", tracks_of(reid)[0][1][0], "--yes")
    assert not (reid.workspace / ".detections").exists()
    reid("import", door)
    assert mot_rows(reid, tmp_path / "out") == [row for row in before if row[3] != 131]
    with Workspace.open(reid.workspace) as workspace:
        assert {place.box[1] for place in workspace.places.all().values()} == {30}
        assert workspace.database.value("SELECT count(*) FROM trails") == 2
    restored = Reid(tmp_path / "restored")
    restored("restore", tmp_path / "backup.zip")
    assert mot_rows(restored, tmp_path / "out") == [row for row in before if row[3] != 131]


def test_an_export_that_is_imported_again_keeps_its_places_and_is_not_cut_again(reid, door, searched, tmp_path):
    reid("import", door)
    reid("export", tmp_path / "out")
    (other := Reid(tmp_path / "other"))("import", tmp_path / "out")
    before, after = ({tuple(row.values())[-6:] for row in each.exported()} for each in (reid, other))
    # Identical crops are one file in an export.
    assert (after <= before, len(after)) == (True, reid.status()["crops"])


class ThreadWorker(SimpleWorker):
    death_penalty_class = TimerDeathPenalty

    def _install_signal_handlers(self):
        """Only the main thread may."""

    def subscribe(self):
        """It takes no commands."""


@pytest.mark.services
@pytest.mark.parametrize("thread", ["worker", "MainThread"])
def test_a_worker_detects_and_the_command_takes_over_if_it_cannot(reid, door, searched, monkeypatch, thread):
    paths, detect = Paths.created(reid.workspace), detector.TransformersDetector()

    def load(*_):
        if threading.current_thread().name != thread:
            raise ReidError("It cannot.")
        return detect

    monkeypatch.setattr(detector, "TransformersDetector", load)
    child, url = private_redis(paths)
    with subprocess.Popen(child.command, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: is_reachable(redis_at(url)))
            queue = Queues(paths, redis_at(url)).queue(QueueName.HEAVY)
            worker = ThreadWorker([queue], connection=redis_at(url), serializer=JSONSerializer)
            working = threading.Thread(target=worker.work, kwargs={"max_jobs": 1, "max_idle_time": 20}, name="worker")
            working.start()
            Presence(queue=QueueName.HEAVY, serves=[paths.id]).announce(redis_at(url))
            reid("import", door, REDIS_URL=url)
            working.join()
        finally:
            server.terminate()
    assert (searched, len(tracks_of(reid))) == ([thread] * (FRAMES // 5), 3)


def test_without_the_extra_the_message_names_the_command(reid, door, monkeypatch):
    monkeypatch.setattr(detection_job, "find_spec", lambda _: None)
    assert "`scripts/setup video`" in reid.refusal("import", door)
    assert not reid.workspace.exists()


def test_the_real_detector_finds_the_person_in_a_photograph(reid, tmp_path):
    photo = Image.new("RGB", (512, 300), "grey")
    photo.paste(
        Image.open(Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")).resize((256, 300)), (256, 0)
    )
    (tmp_path / "photos").mkdir()
    photo.save(tmp_path / "photos" / "a.jpg")
    reid("import", tmp_path / "photos", "--format", "video", REID_DETECTOR_SIZE="300")
    [row] = reid.exported()
    assert (int(row["left"]) > 240, int(row["width"]) > 200, int(row["height"]) > 250) == (True, True, True)
    assert "has no class “wizard”" in reid.refusal(
        "import", tmp_path / "photos", "--format", "video", "--class", "wizard"
    )
