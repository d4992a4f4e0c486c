"""An object detector from the transformers library, as a function from a frame to the boxes of one class."""

import numpy as np
import torch
from PIL import Image
from torchvision.ops import nms
from transformers import AutoImageProcessor, AutoModelForObjectDetection
from transformers.utils import logging

from ml_backend.core.arrays import Floats
from ml_backend.errors import ReidError
from ml_backend.model.presets import pick_device

_LEAST_CONFIDENCE = 0.3
# DETR needs no suppression in principle, but gives a small person two boxes in practice.
_SAME_PERSON_OVERLAP = 0.6


class TransformersDetector:
    def __init__(self, model: str, label: str, size: int, device: str) -> None:
        self._device = pick_device(device)
        logging.set_verbosity_error()  # type: ignore[no-untyped-call]
        logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        try:
            self._processor = AutoImageProcessor.from_pretrained(model)
            self._model = AutoModelForObjectDetection.from_pretrained(model).eval().to(self._device)
        except Exception as error:  # The hub's client raises from several unrelated families.
            raise ReidError(
                f"Could not load the detector {model} ({type(error).__name__}). Check the name and the "
                "network, or set REID_DETECTOR to a folder that holds an object detector for transformers."
            ) from error
        names = self._model.config.id2label
        wanted = {name.strip().casefold() for name in label.split(",")}
        self._labels = [number for number, name in names.items() if name.casefold() in wanted]
        if not self._labels:
            known = ", ".join(sorted(set(names.values()) - {"N/A"}))
            raise ReidError(f"The detector {model} has no class “{label}”. It has {known}.")
        # A detector that was trained at one fixed size keeps it.
        if self._processor.size.get("shortest_edge"):
            self._processor.size = {"shortest_edge": size, "longest_edge": 2 * size}

    @torch.inference_mode()
    def __call__(self, frame: Image.Image) -> Floats:
        outputs = self._model(**self._processor(images=frame, return_tensors="pt").to(self._device))
        [found] = self._processor.post_process_object_detection(
            outputs, threshold=_LEAST_CONFIDENCE, target_sizes=[frame.size[::-1]]
        )
        wanted = torch.isin(found["labels"].cpu(), torch.tensor(self._labels))
        boxes, scores = found["boxes"].cpu()[wanted], found["scores"].cpu()[wanted]
        kept = nms(boxes, scores, _SAME_PERSON_OVERLAP)
        return np.column_stack([boxes[kept].numpy(), scores[kept].numpy()])
