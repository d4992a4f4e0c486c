"""Every layout. A new one is a module in formats/ that defines FORMATS, and its line here."""

from importlib import import_module

from ml_backend.datasets.format import Format, Writer

_MODULES = (
    "market1501",
    "msmt17",
    "cuhk03",
    "folders",
    "plain",
    "manifest",
    "mot",
    "prid",
    "class_folders",
    "coco",
    "yolo",
    "voc",
    "cvat",
    "labelme",
    "label_studio",
    "video",
)

FORMATS: dict[str, Format] = {
    each.name: each for module in _MODULES for each in import_module(f"ml_backend.datasets.formats.{module}").FORMATS
}
WRITERS: dict[str, Writer] = {name: each.writer for name, each in FORMATS.items() if each.writer}
