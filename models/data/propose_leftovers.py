"""Propose a box, with our own model, for each point in the farm frames that has none in farms.csv.

    python models/data/propose_leftovers.py ../shared/data/farms models/dpap-yolov11n.int8.onnx > proposals.csv

Each row must be looked at before it joins farms.csv.
"""

import json
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import torch
from boxes import Window, read_csv
from PIL import Image
from propose_farms import match
from propose_mistakes import INPUT, detect, load
from torchvision.ops import nms

ZOOMS = (0.8, 1.6, 2.8)
# A box this near the edge of its window may hold only part of its animal.
EDGE = 3
SAME_ANIMAL = 0.45


def windows(frame: Image.Image, points: np.ndarray, zoom: float) -> Iterator[Window]:
    """Enough windows that each point lies in the middle half of one, or as near to it as the frame allows."""
    size = np.minimum(np.divide(INPUT, zoom).astype(int), frame.size)
    while len(points):
        left, top = (points[0] - size // 2).clip(0, frame.size - size)
        yield (int(left), int(top), int(left + size[0]), int(top + size[1]))
        points = points[(np.abs(points - points[0]) > size / 4).any(1)]


def whole_animals(model: onnxruntime.InferenceSession, frame: Image.Image, window: Window) -> np.ndarray:
    found = detect(model, frame, window)
    cut_off = (np.abs(found[:, :4] - window) < EDGE) & np.not_equal(window, (0, 0, *frame.size))
    return np.compress(~cut_off.any(1), found, axis=0)


def propose(
    model: onnxruntime.InferenceSession, frame: Image.Image, points: np.ndarray, boxes: np.ndarray
) -> list[np.ndarray]:
    # Surer than any detection, so that the boxes we have keep their points and suppress their doubles.
    known = np.column_stack([boxes[:, :4], np.full(len(boxes), 9.0)])
    leftovers = np.delete(points, list(match(points, known)), axis=0)
    views = [window for zoom in ZOOMS for window in windows(frame, leftovers, zoom)]
    rows = np.vstack([known, *(whole_animals(model, frame, window) for window in views)])
    kept = nms(torch.tensor(rows[:, :4]), torch.tensor(rows[:, 4]), SAME_ANIMAL).numpy()
    return list(match(leftovers, rows[kept[kept >= len(known)]]).values())


def main(folder: Path, model: onnxruntime.InferenceSession) -> None:
    random.seed(0)
    boxed = read_csv("farms.csv")
    print("frame,left,top,right,bottom,behaviour")
    for name, points in json.loads((folder / "points.json").read_text()).items():
        frame, boxes = Image.open(folder / name).convert("RGB"), boxed.get(name, np.empty((0, 5)))
        for box in propose(model, frame, np.array(points), boxes):
            print(name, *(round(edge) for edge in box), "unclear", sep=",")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), load(sys.argv[2]))
