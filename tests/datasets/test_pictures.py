"""Pictures and folders that are out of the ordinary."""

import zipfile

import cv2
import numpy as np
import pytest
from PIL import Image

from ml_backend.datasets.images import UnreadableImageError, decode_file
from ml_backend.errors import ReidError
from tests.support.files import folder_of


@pytest.mark.parametrize(
    ("name", "kind", "cold", "warm", "channels"),
    [
        ("a.png", "u2", 7700, 7900, 1),
        ("a.png", "u2", 7700, 7900, 3),
        ("a.tif", "f4", 20.5, 36.6, 1),
        ("a.tif", "i4", -40, 90_000, 1),
    ],
)
def test_a_sensors_raw_values_can_be_seen_despite_a_dead_pixel(tmp_path, name, kind, cold, warm, channels):
    values = np.full((64, 32, channels), cold, dtype=kind)
    values[10:60, 10:22], values[0, 0], values[0, 1] = warm, 65_535, 0
    cv2.imwrite(str(tmp_path / name), values)
    picture = decode_file(tmp_path / name)
    assert (picture.getpixel((3, 3)), picture.getpixel((16, 32))) == ((0, 0, 0), (255, 255, 255))


def test_pictures_and_videos_that_are_not_read_are_named(read, tmp_path):
    pool = read(folder_of(tmp_path, "a.jpg", "b.HEIC", "c.jfif", "d.DNG", "e.mov", "f.docx", "gh_ij")).pool
    assert [record.path.name for record in pool] == ["a.jpg", "b.HEIC", "c.jfif"]
    assert [what[-5:] for what, _ in read.skipped] == ["d.DNG", "e.mov", "gh_ij"]


def test_an_image_that_is_one_pixel_wide_and_endless_is_named(tmp_path):
    Image.new("1", (1, 31_000)).save(tmp_path / "a.png")
    with pytest.raises(UnreadableImageError, match="1 by 31,000 pixels"):
        decode_file(tmp_path / "a.png")


def test_links_are_followed_unless_they_loop(read, tmp_path):
    crops = folder_of(tmp_path / "crops", "ann/1.jpg")
    for link, target in (
        ("bob", folder_of(tmp_path / "elsewhere", "2.jpg")),
        ("ann/up", ".."),
        ("last", "ann"),
        ("me", "me"),
    ):
        (crops / link).symlink_to(target)
    assert [record.person for record in read(crops).pool] == ["ann", "bob"]
    assert [why.split()[-1] for _, why in read.skipped] == ["anyway", "loops", "loops"]
    with pytest.raises(ReidError, match="me is a link that loops"):
        read(crops / "me")


def test_very_deep_folders_are_refused(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as opened:
        opened.writestr("d/" * 2000 + "a.jpg", "")
    for path in (tmp_path / "a.zip", folder_of(tmp_path / "deep", "d/" * 60 + "a.jpg")):
        with pytest.raises(ReidError, match="over 50 folders deep"):
            read(path)
