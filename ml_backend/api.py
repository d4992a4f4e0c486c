"""For an admin's scripts. docs/python.md describes it; the commands of the same names call it."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from ml_backend.core.arrays import NO_CAMERA, Floats
from ml_backend.core.loop import Loop
from ml_backend.core.retrieval.holdout import same_person_threshold
from ml_backend.curation.exporting import Exported, ExportOptions, export_dataset, replacing_export
from ml_backend.curation.importing import Imported, import_dataset
from ml_backend.curation.searching import Match, nearest_people
from ml_backend.curation.status import read_status
from ml_backend.datasets.dataset import BoxStyle, Dataset, Options, Reading, camera_number
from ml_backend.datasets.images import UnreadableImageError, decode, to_rgb
from ml_backend.datasets.layouts import read_dataset, reading_with
from ml_backend.datasets.video.detections import Detections
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.progress import Progress, unwatched
from ml_backend.settings import load_settings
from ml_backend.workspace.paths import START, Paths
from ml_backend.workspace.workspace import Workspace

if TYPE_CHECKING:
    from ml_backend.model.encoder import Encoder

__all__ = ["Exported", "Imported", "Match", "Reid", "ReidError"]
AnyPath = str | PathLike[str]
_AT_ONCE, _CAMERA_SAMPLE = 256, 1000


class Reid:
    """One workspace. Settings come from the environment, as they do for the commands."""

    def __init__(self, workspace: AnyPath | None = None, *, progress: Progress = unwatched) -> None:
        self._settings, self._progress = load_settings(workspace=workspace), progress

    def import_dataset(
        self,
        path: AnyPath,
        *,
        format: str | None = None,
        pattern: str | None = None,
        tracks: AnyPath | None = None,
        camera: str | int | None = None,
        split: str | int | None = None,
        people: str | None = None,
        hide_labels: bool = False,
        classes: str | None = None,
        identity_from: str | None = None,
        images: AnyPath | None = None,
        boxes: str | None = None,
        first_frame: int | None = None,
        fps: float | None = None,
        zip_encoding: str | None = None,
    ) -> Imported:
        """Makes the workspace if there is none."""
        if boxes and boxes not in list(BoxStyle):
            raise ReidError(f"There are no boxes called {boxes}. Choose from {', '.join(BoxStyle)}.")
        options = Options(
            format=format,
            pattern=pattern,
            tracks=Path(tracks) if tracks else None,
            camera=_text(camera),
            split=_text(split),
            hide_labels=hide_labels,
            classes=classes,
            identity_from=identity_from,
            images=Path(images) if images else None,
            boxes=BoxStyle(boxes) if boxes else None,
            first_frame=first_frame,
            fps=fps,
            zip_encoding=zip_encoding,
        )
        with self.reading(options) as reading:
            return self.add(read_dataset(Path(path), reading), reading, people)

    def import_project(
        self,
        project_id: int,
        *,
        identity_from: str | None = None,
        camera: str | int | None = None,
        people: str | None = None,
        hide_labels: bool = False,
        classes: str | None = None,
    ) -> Imported:
        options = Options(camera=_text(camera), hide_labels=hide_labels, classes=classes, identity_from=identity_from)
        with self.reading(options) as reading:
            return self.add(self.read_project(project_id, reading), reading, people)

    def reading(self, options: Options) -> AbstractContextManager[Reading]:
        def detect(footage: Path, options: Options) -> Detections:
            from ml_backend.jobs.detection_job import detections_in

            return detections_in(footage, options, self._settings, self._progress)

        return reading_with(options, self._progress, detect)

    def read_project(self, project_id: int, reading: Reading) -> Dataset:
        from ml_backend.labelstudio.link import given_token, server_url, stored_link
        from ml_backend.labelstudio.other_projects import read_project
        from ml_backend.labelstudio.server import Server

        link, known = None, set()
        if Paths(self._settings.workspace.expanduser()).marker.exists():
            with self._open() as opened:
                link, lost = stored_link(opened.paths, self._settings), opened.crops.lost()
                known = {source.path for source in opened.crops.sources() if source.crop not in lost}
        if (url := server_url(self._settings) or (link and link.url)) is None:
            raise ReidError("Name the server with LABEL_STUDIO_URL, and give its token as LABEL_STUDIO_API_KEY.")
        server = Server(str(url), given_token(self._settings, link))
        return read_project(server, project_id, known.__contains__, reading)

    def add(self, dataset: Dataset, reading: Reading, people: str | None) -> Imported:
        with Workspace(Paths.created(self._settings.workspace)) as opened:
            return import_dataset(opened, dataset, reading, people)

    def status(self) -> dict[str, Any]:
        with self._open() as opened:
            return read_status(opened)

    def sync(self) -> int:
        """Reconcile with the project and top up its queue. Returns how many changes it took in."""
        from ml_backend.jobs.coordinator import Coordinator
        from ml_backend.jobs.queues import Listing, running_queues
        from ml_backend.labelstudio.link import require_link

        with self._open() as opened:
            require_link(opened.paths, self._settings)
            before = opened.log.last_seq()
            Coordinator(opened, self._settings, running_queues(opened.paths, self._settings)).advance(
                Listing.EVERYTHING
            )
            return opened.log.last_seq() - before

    def export(
        self,
        folder: AnyPath,
        format: str = ExportOptions.format,
        *,
        split: bool | None = None,
        test_share: float = ExportOptions.test_share,
        seed: int = 0,
        model_labels: float | None = None,
        overwrite: bool = False,
    ) -> Exported:
        options = ExportOptions(format, split, test_share, seed, model_labels, overwrite)
        with self._open() as opened:
            return export_dataset(Session(opened, self._settings.plan()), Path(folder), options, self._progress)

    def export_model(
        self, folder: AnyPath, *, overwrite: bool = False, add_cameras: Mapping[str | int, AnyPath] | None = None
    ) -> str:
        """Returns the version that it wrote. `add_cameras` gives a folder of crops for each camera outside the pool."""
        from ml_backend.model.exporting import DESCRIPTION, write_model

        with (
            self._open() as opened,
            replacing_export(opened, Path(folder), DESCRIPTION, overwrite) as scratch,
            self._model() as (session, loop, encoder),
        ):
            assert session.published is not None
            if session.workspace.state.erasure.rounds_to_retrain:
                raise ReidError("This model has seen a forgotten crop. Run `reid train`, which replaces it, first.")
            names = session.workspace.crops.camera_names()
            for name, crops in (add_cameras or {}).items():
                if encoder.knows(number := camera_number(str(name))):
                    raise ReidError(f"The model knows camera {name} already.")
                names[number] = str(name)
                encoder.add_camera(number, self._sample_of(Path(crops)))
            threshold = same_person_threshold(loop.index.embeddings, loop.labels, loop.cameras)
            write_model(opened.paths.version(session.published.model), encoder, names, threshold, scratch)
            return session.published.model

    def _sample_of(self, crops: Path) -> list[Image.Image]:
        with self.reading(Options(hide_labels=True)) as reading:
            paths = [record.path for record in read_dataset(crops, reading).pool if record.path]
            return list(map(_picture, paths[:: -(-len(paths) // _CAMERA_SAMPLE)]))

    def import_model(self, folder: AnyPath) -> None:
        """Have a workspace that has no model yet start from an exported one."""
        from ml_backend.model.exporting import copy_model

        with Workspace(Paths.created(self._settings.workspace)) as opened, opened.paths.advancing():
            if opened.state.published or opened.models.building():
                raise ReidError(f"{opened.paths.root} has a model already. Start a new workspace from the export.")
            card = copy_model(Path(folder).expanduser(), opened.paths.version(START))
            opened.state.architecture = card.architecture

    def embed(self, images: Sequence[AnyPath | Image.Image], camera: str | int | None = None) -> Floats:
        """(images, d), of length one. The dot product of two rows compares them."""
        with self._model() as (_, _, encoder):
            return _embed(encoder, images, camera)

    def search(self, image: AnyPath | Image.Image, camera: str | int | None = None, top: int = 10) -> list[Match]:
        return self.search_many([image], camera, top)[0]

    def search_many(
        self, images: Sequence[AnyPath | Image.Image], camera: str | int | None = None, top: int = 10
    ) -> list[list[Match]]:
        with self._model() as (session, loop, encoder):
            return nearest_people(session.workspace, loop, _embed(encoder, images, camera), top)

    def _open(self) -> Workspace:
        return Workspace.open(self._settings.workspace)

    @contextmanager
    def _model(self) -> Iterator[tuple[Session, Loop, "Encoder"]]:
        with self._open() as opened, (session := Session(opened, self._settings.plan())).current() as loop:
            if loop is None or session.published is None:
                raise ReidError("This workspace has no model yet. Run `reid train` first.")
            from ml_backend.model.encoder import Encoder

            version = opened.paths.version(session.published.model)
            version.check_network()
            yield session, loop, Encoder(version, loop.index.metric)


def _embed(encoder: "Encoder", images: Sequence[AnyPath | Image.Image], camera: str | int | None) -> Floats:
    if isinstance(images, str | PathLike) or not len(images):
        raise ReidError("Give a list of one or more images.")
    number = NO_CAMERA if camera is None else camera_number(str(camera))
    if not encoder.knows(number):
        raise ReidError(f"The pool has no camera {camera}. Leave the camera out, or import some of its crops first.")
    parts = (images[start : start + _AT_ONCE] for start in range(0, len(images), _AT_ONCE))
    return np.vstack([encoder.embed(list(map(_picture, part)), number) for part in parts])


def _picture(image: AnyPath | Image.Image) -> Image.Image:
    try:
        return to_rgb(image) if isinstance(image, Image.Image) else decode(Path(image))
    except UnreadableImageError as error:
        raise ReidError(f"Could not read {image}: {error}.") from None


def _text(value: str | int | None) -> str | None:
    return None if value is None else str(value)
