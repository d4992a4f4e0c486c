"""Generated datasets, built to each layout's specification."""

import cv2
import h5py
import numpy as np
from PIL import Image


def noise(seed):
    return Image.fromarray(np.random.default_rng(seed).integers(256, size=(32, 16, 3), dtype=np.uint8))


def folder_of(folder, *names, first_seed=0):
    for seed, name in enumerate(names, first_seed):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        noise(seed).save(folder / name, "PNG")
    return folder


def write_cuhk03(path):
    """Five camera pairs of two people. Slots 4 and 9 are empty, and split n tests both people of pair n % 5 + 1."""
    with h5py.File(path, "w", userblock_size=512) as mat:
        stored = mat.create_group("#refs#")

        def reference(array):
            return stored.create_dataset(str(len(stored)), data=array.T).ref

        def cells(references):
            return np.array(references, dtype=h5py.ref_dtype)

        def slot(boxes, pair, row, number):
            return np.zeros(2, np.uint64) if number % 5 == 4 else np.asarray(cuhk03_crop(boxes, pair, row, number))

        for boxes in ("detected", "labeled"):
            pairs = [[[reference(slot(boxes, p, r, n)) for n in range(10)] for r in (1, 2)] for p in range(1, 6)]
            mat[boxes] = cells([[reference(cells(rows)) for rows in pairs]])
        mat["testsets"] = cells([[reference(np.array([[n % 5 + 1, 1.0], [n % 5 + 1, 2]])) for n in range(1, 21)]])
    return path


def cuhk03_crop(boxes, pair, row, slot):
    """Mostly the person's own pattern, so that a model can tell people apart."""
    return Image.blend(noise([len(boxes), pair, row]), noise([len(boxes), pair, row, slot + 1]), 0.1)


# Tracks 1 and 2 share frames. Track 3 is track 1's person, later. Each walks on a floor that changes colour.
SHIRTS = {1: (200, 30, 30), 2: (30, 30, 200), 3: (200, 30, 30)}
WALKS = {1: (range(1, 11), 11), 2: (range(5, 13), 81), 3: (range(15, 21), 41)}


def mot_frames():
    for frame in range(1, 21):
        picture = np.full((96, 160, 3), 10 * frame, dtype=np.uint8)
        for track, (frames, left) in WALKS.items():
            if frame in frames:
                picture[20:44, left - 1 + frame : left + 23 + frame] = SHIRTS[track]
        yield picture


def mot_lines(tail="1,1,1.0"):
    return [f"{n},{track},{left + n},21,24,48,{tail}" for track, (frames, left) in WALKS.items() for n in frames]


def write_mot(folder, lines=None):
    for name in ("img1", "gt"):
        (folder / name).mkdir(parents=True)
    for number, picture in enumerate(mot_frames(), 1):
        Image.fromarray(picture).save(folder / "img1" / f"{number:06}.png")
    (folder / "gt" / "gt.txt").write_text("\n".join(lines or mot_lines()))
    return folder


def write_video(path):
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"mp4v"), 10, (160, 96))
    for picture in mot_frames():
        video.write(np.ascontiguousarray(picture[..., ::-1]))
    video.release()
    return path
