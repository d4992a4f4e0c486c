"""Drawn pedestrians seen by several cameras, for the demo and the tests.

python -m ml_backend.datasets.drawn FOLDER
"""

import colorsys
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from ml_backend.datasets.formats import market1501

Colour = tuple[int, ...]
_SKINS = ((247, 210, 180), (224, 172, 130), (176, 122, 84), (112, 74, 50))
_HAIRS = ((28, 24, 22), (84, 54, 30), (190, 150, 80), (150, 150, 150), (140, 60, 30))
_TROUSERS = ((36, 48, 84), (30, 30, 34), (92, 118, 160), (160, 140, 104), (104, 106, 110), (70, 84, 56))


@dataclass(frozen=True)
class Person:
    skin: Colour
    hair: Colour
    top: Colour
    trim: Colour
    trousers: Colour
    bag: Colour | None
    pattern: int  # plain, stripes, an open jacket or a print
    shorts: bool
    long_hair: bool
    build: float


@dataclass(frozen=True)
class Camera:
    wall: Colour
    ground: Colour
    tint: np.ndarray
    blur: float


def draw_dataset(
    folder: Path, people: int = 80, test_people: int = 20, cameras: int = 4, views: int = 3, seed: int = 0
) -> None:
    """Market-1501's layout, with `views` crops of each person from each camera."""
    rng = np.random.default_rng(seed)
    scenes = [_camera(rng) for _ in range(cameras)]
    for number in range(1, people + test_people + 1):
        person = _person(rng)
        for camera, scene in enumerate(scenes, start=1):
            for view in range(views):
                test_split = market1501.GALLERY if view else market1501.QUERY
                split = folder / (market1501.TRAIN if number <= people else test_split)
                split.mkdir(parents=True, exist_ok=True)
                _picture(person, scene, rng).save(split / f"{number:04}_c{camera}s1_{view:06}_00.jpg", quality=90)


def _colour(rng: np.random.Generator, saturation: float, darkest: float) -> Colour:
    rgb = colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.1, 1) * saturation, rng.uniform(darkest, 0.95))
    return tuple(round(255 * part) for part in rgb)


def _person(rng: np.random.Generator) -> Person:
    return Person(
        skin=_SKINS[rng.integers(len(_SKINS))],
        hair=_HAIRS[rng.integers(len(_HAIRS))],
        top=_colour(rng, 0.9, 0.3),
        trim=_colour(rng, 0.8, 0.2),
        trousers=_TROUSERS[rng.integers(len(_TROUSERS))],
        bag=_colour(rng, 0.8, 0.2) if rng.random() < 0.4 else None,
        pattern=int(rng.integers(4)),
        shorts=rng.random() < 0.25,
        long_hair=rng.random() < 0.4,
        build=rng.uniform(20, 27),
    )


def _camera(rng: np.random.Generator) -> Camera:
    return Camera(_colour(rng, 0.3, 0.6), _colour(rng, 0.15, 0.5), rng.uniform(0.8, 1.1, 3), rng.uniform(0.3, 1.2))


def _picture(person: Person, camera: Camera, rng: np.random.Generator) -> Image.Image:
    image = Image.new("RGB", (128, 256), camera.wall)
    pen = ImageDraw.Draw(image)
    for left in rng.integers(-30, 128, 3).tolist():
        pen.rectangle((left, 0, left + int(rng.integers(6, 30)), 200), _colour(rng, 0.25, 0.45))
    pen.rectangle((0, int(rng.integers(120, 190)), 128, 256), camera.ground)
    _draw_person(pen, person, rng)
    image = image.rotate(rng.uniform(-3, 3), Image.Resampling.BILINEAR, fillcolor=camera.wall)
    image = image.filter(ImageFilter.GaussianBlur(camera.blur)).resize((64, 128), Image.Resampling.LANCZOS)
    pixels = np.asarray(image) * camera.tint * rng.uniform(0.85, 1.1) + rng.normal(0, 3, (128, 64, 3))
    return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))


def _draw_person(pen: ImageDraw.ImageDraw, person: Person, rng: np.random.Generator) -> None:
    x, y, stride = 64 + rng.uniform(-9, 9), rng.uniform(2, 16), rng.uniform(0, 16)
    half, facing = person.build * rng.uniform(0.8, 1), rng.random() < 0.6
    for side in (-1, 1):
        hip, foot = (x + side * half / 2, y + 122), (x + side * (half / 2 + stride), y + 226)
        knee = ((hip[0] + foot[0]) / 2, y + 172)
        pen.line((hip, foot), person.skin, 13)
        pen.line((hip, knee if person.shorts else foot), person.trousers, round(half * 0.9))
        pen.ellipse((foot[0] - 11, foot[1] - 4, foot[0] + 11, foot[1] + 9), (40, 38, 40))
        shoulder, hand = (x + side * half, y + 50), (x + side * (half + 5 + stride / 2), y + 126)
        pen.line((shoulder, hand), person.skin, 9)
        pen.line((shoulder, ((shoulder[0] + hand[0]) / 2, y + 92)), person.top, 13)
    pen.rectangle((x - 5, y + 32, x + 5, y + 46), person.skin)
    pen.rounded_rectangle((x - half, y + 42, x + half, y + 128), 9, person.top)
    if person.pattern == 1:
        for top in range(56, 120, 18):
            pen.rectangle((x - half, y + top, x + half, y + top + 7), person.trim)
    elif person.pattern == 2 and facing:
        pen.rectangle((x - 6, y + 44, x + 6, y + 128), person.trim)
    elif person.pattern == 3 and facing:
        pen.ellipse((x - 11, y + 62, x + 11, y + 86), person.trim)
    pen.rounded_rectangle((x - 15, y + 2, x + 15, y + (54 if person.long_hair else 30)), 13, person.hair)
    if facing:
        pen.ellipse((x - 11, y + 11, x + 11, y + 39), person.skin)
    if person.bag and facing:
        for side in (-1, 1):
            pen.line((x + side * half * 0.6, y + 44, x + side * half * 0.8, y + 92), person.bag, 5)
    elif person.bag:
        pen.rounded_rectangle((x - half * 0.75, y + 54, x + half * 0.75, y + 108), 8, person.bag)


if __name__ == "__main__":
    draw_dataset(Path(sys.argv[1]))
