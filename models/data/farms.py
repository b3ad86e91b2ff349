"""The farm frames, with the boxes in farms.csv."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from boxes import PADDING, Window, read_csv, within, write_labels
from PIL import Image, ImageDraw

# A frame with fewer of its animals boxed than this would be mostly paint.
LEAST_BOXED = 0.25
# Where animals are smaller than this, each half of the frame is also a picture, and so is seen larger.
SMALL_SIDE = 45
HALF = (448, 288)


def paint_out_the_unboxed(frame: Image.Image, points: np.ndarray, boxes: np.ndarray) -> Image.Image:
    """An animal with no box would be learnt as scenery. Each is taken to be as large as its nearest boxed ones."""
    painted = frame.copy()
    for point in points:
        if not ((boxes[:, :2] <= point) & (point <= boxes[:, 2:4])).all(1).any():
            nearest = boxes[np.hypot(*((boxes[:, :2] + boxes[:, 2:4]) / 2 - point).T).argsort()[:3]]
            reach = np.median(nearest[:, 2:4] - nearest[:, :2], axis=0) / 2
            ImageDraw.Draw(painted).ellipse([*(point - reach), *(point + reach)], fill=PADDING)
    for left, top, right, bottom, _ in boxes.tolist():
        painted.paste(frame.crop((left, top, right, bottom)), (left, top))
    return painted


def windows(frame: Image.Image, boxes: np.ndarray) -> Iterator[Window]:
    yield (0, 0, *frame.size)
    if np.median(np.sqrt((boxes[:, 2:4] - boxes[:, :2]).prod(1))) < SMALL_SIDE:
        top = int(np.clip(np.median(boxes[:, [1, 3]]) - HALF[1] / 2, 0, frame.height - HALF[1]))
        for left in (0, frame.width - HALF[0]):
            yield (left, top, left + HALF[0], top + HALF[1])


def write(frames: Path, out: Path) -> None:
    points = json.loads((frames / "points.json").read_text())
    for name, boxes in read_csv("farms.csv").items():
        if len(boxes) >= LEAST_BOXED * len(points[name]):
            frame = paint_out_the_unboxed(Image.open(frames / name).convert("RGB"), np.array(points[name]), boxes)
            for number, window in enumerate(windows(frame, boxes)):
                file = out / f"{Path(name).stem}_{number}.png"
                picture = frame.crop(window)
                picture.save(file, compress_level=1)
                write_labels(file.with_suffix(".txt"), within(boxes, window), picture.size)
