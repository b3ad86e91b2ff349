"""Print as CSV what a model finds in the training photographs where there is no box, the surest first.

    python models/data/propose_mistakes.py ../shared/data/livestock models/dpap-yolov11n.int8.onnx > proposals.csv

Each row is a lookalike, an animal with no box or a bad box, and must be looked at before it joins mistakes.csv.
"""

import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from boxes import PADDING, Window
from photographs import labelled
from PIL import Image, ImageEnhance

INPUT = (640, 384)
# A model is fooled by more things when they are near, so it sees each picture in windows that are magnified up to this.
NEAREST = 3.0
# A picture gets a window for each so many of its pixels.
PIXELS_EACH = 70_000
LEAST_SCORE = 0.07
LEAST_SIDE = 16
# A detection with more of itself than this in a known box, or in a surer detection, is nothing new.
MOST_SHARED = 0.25


def load(file: str) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(file, options)


def random_window(picture: Image.Image) -> Window:
    size = np.minimum(np.divide(INPUT, NEAREST ** random.random()), picture.size)
    left, top = (random.uniform(0, room) for room in picture.size - size)
    return (int(left), int(top), int(left + size[0]), int(top + size[1]))


def detect(model: onnxruntime.InferenceSession, picture: Image.Image, window: Window) -> np.ndarray:
    """Rows of left, top, right, bottom and score, in the picture's pixels, under a random change of colour."""
    cut = ImageEnhance.Color(picture.crop(window)).enhance(random.choice([0, 1, 1, 1.4]))
    cut = ImageEnhance.Contrast(cut).enhance(random.uniform(0.8, 1.6))
    scale = min(INPUT[0] / cut.width, INPUT[1] / cut.height)
    frame = Image.new("RGB", INPUT, PADDING)
    frame.paste(cut.resize((round(cut.width * scale), round(cut.height * scale)), Image.Resampling.BILINEAR))
    found = model.run(None, {"image": np.asarray(frame)[None]})[0][0]
    edges = (found[:, :4] / scale).clip(0, cut.size * 2) + window[:2] * 2
    rows = np.column_stack([edges, found[:, 4:].sum(1)])
    return np.compress(rows[:, 4] > LEAST_SCORE, rows, axis=0)


def unexplained(found: np.ndarray, known: np.ndarray) -> Iterator[np.ndarray]:
    for row in found[np.argsort(-found[:, 4])]:
        shared = (np.minimum(row[2:4], known[:, 2:4]) - np.maximum(row[:2], known[:, :2])).clip(0).prod(1)
        if shared.max(initial=0) <= MOST_SHARED * (row[2:4] - row[:2]).prod():
            known = np.vstack([known, row])
            yield row


def main(livestock: Path, model: onnxruntime.InferenceSession) -> None:
    random.seed(0)
    proposals = []
    for file, boxes in labelled(livestock):
        picture = Image.open(file).convert("RGB")
        windows = [random_window(picture) for _ in range(1 + picture.width * picture.height // PIXELS_EACH)]
        found = np.vstack([detect(model, picture, window) for window in windows])
        found = found[(found[:, 2:4] - found[:, :2]).min(1) >= LEAST_SIDE]
        proposals += [(row[4], file.name, *row[:4].round().astype(int)) for row in unexplained(found, boxes)]
    print("picture,left,top,right,bottom,score")
    for score, *place in sorted(proposals, reverse=True):
        print(*place, f"{score:.2f}", sep=",")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), load(sys.argv[2]))
