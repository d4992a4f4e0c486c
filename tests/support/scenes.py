"""Frames of noise with boxes on them, saved as each annotation tool saves them."""

import csv
import io
import json
from dataclasses import dataclass

import numpy as np
from PIL import Image

WIDTH, HEIGHT = 330, 190
CLASSES = ["car", "person"]


@dataclass(frozen=True)
class Drawn:
    frame: int
    x: int
    y: int
    w: int
    h: int
    kind: str = "person"

    @property
    def file(self):
        return f"é {self.frame}.png"

    @property
    def corners(self):
        return self.x, self.y, self.x + self.w, self.y + self.h


def scene(frame):
    return Image.fromarray(np.random.default_rng(frame).integers(256, size=(HEIGHT, WIDTH, 3), dtype=np.uint8))


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, Image.Image):
        content.save(path, compress_level=0)
    else:
        path.write_bytes((content if isinstance(content, str) else json.dumps(content, indent=1)).encode())
    return path


def write_scenes(folder, names):
    for frame, name in enumerate(names, 1):
        write(folder / name, scene(frame))
    return folder


def by_file(boxes):
    return {box.file: [each for each in boxes if each.file == box.file] for box in boxes}


def coco(boxes, **more):
    return {
        "boxes.json": {
            "images": [{"id": n, "file_name": n, "width": WIDTH, "height": HEIGHT} for n in by_file(boxes)],
            "annotations": [
                {"image_id": b.file, "category_id": CLASSES.index(b.kind), "bbox": [b.x, b.y, b.w, b.h]}
                | {key: values[n] for key, values in more.items()}
                for n, b in enumerate(boxes)
            ],
            "categories": [{"id": n, "name": name} for n, name in enumerate(CLASSES)],
        }
    }


def yolo(boxes):
    def line(b):
        shares = (b.x + b.w / 2) / WIDTH, (b.y + b.h / 2) / HEIGHT, b.w / WIDTH, b.h / HEIGHT
        return f"{CLASSES.index(b.kind)} {' '.join(f'{share:.6f}' for share in shares)}\n"

    files = {f"labels/{name[:-4]}.txt": "".join(map(line, own)) for name, own in by_file(boxes).items()}
    return files | {"data.yaml": "names:\n  0: car\n  1: person\n"}


def voc(boxes, first=1, source=""):
    def thing(b):
        corners = zip(("xmin", "ymin", "xmax", "ymax"), (b.x + first, b.y + first, *b.corners[2:]), strict=True)
        return (
            f"<object><name>{b.kind}</name><bndbox>{''.join(f'<{k}>{v}</{k}>' for k, v in corners)}</bndbox></object>\n"
        )

    page = "<annotation>\n<filename>old.png</filename>{}{}</annotation>".format
    return {f"Annotations/{n[:-4]}.xml": page(source, "".join(map(thing, own))) for n, own in by_file(boxes).items()}


def label_img(boxes):
    return voc(boxes, first=0, source="<source><database>Unknown</database></source>")


def cvat(boxes):
    def shape(b):
        return '<box label="{}" xtl="{:.2f}" ytl="{:.2f}" xbr="{:.2f}" ybr="{:.2f}"/>\n'.format(b.kind, *b.corners)

    images = (f'<image name="{name}">\n{"".join(map(shape, own))}</image>' for name, own in by_file(boxes).items())
    return {"annotations.xml": f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{"".join(images)}</annotations>'}


def labelme(boxes):
    return {
        f"images/{name[:-4]}.json": {
            "shapes": [{"label": b.kind, "points": [b.corners[2:], b.corners[:2]]} for b in own]
        }
        for name, own in by_file(boxes).items()
    }


def rectangle(b):
    percents = 100 * b.x / WIDTH, 100 * b.y / HEIGHT, 100 * b.w / WIDTH, 100 * b.h / HEIGHT
    return dict(zip(("x", "y", "width", "height"), percents, strict=True)) | {"rectanglelabels": [b.kind]}


def studio_json(boxes):
    tasks = [
        {
            "annotations": [{"result": [{"from_name": "label", "value": rectangle(b)} for b in own]}],
            "data": {"photo": f"/data/upload/1/0a1b2c3d-{name}"},
        }
        for name, own in by_file(boxes).items()
    ]
    return {"export.json": tasks}


def studio_min(boxes):
    rows = [
        {"image": f"/data/local-files/?d=x/{name.replace(' ', '%20')}", "label": list(map(rectangle, own))}
        for name, own in by_file(boxes).items()
    ]
    return {"export.json": rows}


def studio_csv(boxes):
    text = io.StringIO()
    rows = [(n, name, json.dumps(list(map(rectangle, own)))) for n, (name, own) in enumerate(by_file(boxes).items())]
    csv.writer(text, lineterminator="\n").writerows([("id", "image", "label"), *rows])
    return {"export.csv": text.getvalue()}


def manifest(boxes):
    rows = (f"{b.file},{WIDTH},{HEIGHT},{b.kind},{','.join(map(str, b.corners))}\n" for b in boxes)
    return {"list.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\n" + "".join(rows)}


WRITERS = [coco, yolo, voc, label_img, cvat, labelme, studio_json, studio_min, studio_csv, manifest]


def write_boxes(folder, boxes, files):
    for frame, name in {box.frame: box.file for box in boxes}.items():
        write(folder / "images" / name, scene(frame))
    for name, content in files.items():
        write(folder / name, content)
    return folder
