"""Reading another Label Studio project as a dataset: whole images, or rectangles on them. It only reads."""

import io
from collections.abc import Callable, Iterator
from pathlib import Path
from urllib.parse import urlsplit

from httpx import InvalidURL
from label_studio_sdk.label_interface.interface import LabelInterface
from PIL import Image

from ml_backend.datasets.cutting import TOO_SMALL, cut
from ml_backend.datasets.dataset import Dataset, Place, Reading, Record
from ml_backend.datasets.images import MOST_BYTES, UnreadableImageError, decode
from ml_backend.datasets.studio_tasks import Region, people_in, regions_of
from ml_backend.errors import ReidError
from ml_backend.labelstudio.server import LabelStudioError, Server


def read_project(server: Server, project: int, is_known: Callable[[str], bool], reading: Reading) -> Dataset:
    """What `is_known` by its source is not fetched again."""
    summary, root = server.project(project), f"{server.url}/projects/{project}"
    if summary is None:
        raise ReidError(f"Label Studio at {server.url} has no project {project} that this token can see.")
    if "label-studio-reid workspace" in summary.description:
        raise ReidError(f"Project {project} is a workspace's own queue. Export that workspace, and import the export.")
    config = LabelInterface(summary.label_config)
    images = [tag for tag in config.objects if tag.tag == "Image" and tag.value_name]
    if len(images) != 1:
        raise ReidError(f"Project {project} shows {len(images)} single images in a task, and an import needs one.")
    has_boxes = any(control.tag.startswith("Rectangle") for control in config.controls)
    regions = [
        region
        for task in server.tasks_with_annotations(project)
        for region in regions_of(task, str(images[0].value_name), has_boxes, reading)
    ]
    regions, control = people_in(regions, f"Project {project}", reading)
    records = list(_fetch(server, root, regions, control, is_known, reading))
    kind = "rectangles" if has_boxes else "whole images"
    layout = f"a Label Studio project of {kind}" + (f", with identities from “{control}”" if control else "")
    # A server that is set up anew gives the same number to another project.
    return Dataset(layout, f"{root}#created={summary.created:.0f}", records)


def _fetch(
    server: Server,
    root: str,
    regions: list[Region],
    control: str | None,
    is_known: Callable[[str], bool],
    reading: Reading,
) -> Iterator[Record]:
    pictures: dict[str, Image.Image | str] = {}
    for done, region in enumerate(regions, 1):
        address = urlsplit(region.image)
        # A signed address changes with each listing, and a pasted image has none.
        name = (address.query if "local-files" in address.path or "fileuri" in address.query else address.path)[-80:]
        footage = f"{root}/data?task={region.task}#{name}"
        source = footage + ("@" + ",".join(f"{n:g}" for n in region.rectangle) if region.rectangle else "")
        path = place = None
        if not is_known(source):
            if region.image not in pictures:
                pictures = {region.image: _picture(server, region.image)}
            if isinstance(picture := pictures[region.image], str):
                reading.skip(source, picture)
                continue
            if (found := cut(picture, region.box_on(Path()))) is None:
                reading.skip(source, TOO_SMALL)
                continue
            found[0].save(path := reading.scratch / f"{done}.bmp")
            place = Place(footage, None, found[1]) if region.rectangle else None
        camera = region.camera or reading.options.camera
        yield Record(path, region.person(control), camera, origin=source, place=place)
        reading.progress("Fetching", done, len(regions))


def _picture(server: Server, url: str) -> Image.Image | str:
    """Or else why there is none."""
    try:
        return decode(io.BytesIO(server.download(url, MOST_BYTES)))
    except (UnreadableImageError, LabelStudioError, InvalidURL, ValueError) as error:
        return str(error)
