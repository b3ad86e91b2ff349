"""Propose a box for each of the points in the farm frames, with DETR-ResNet-50, and print them as CSV.

    python models/data/propose_farms.py ../shared/data/farms > farms.csv

It needs `timm` beside the packages of the tests, and takes about three seconds a frame on one core. Every behaviour is left `unclear`.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment
from torchvision.transforms.functional import normalize, to_tensor
from transformers import DetrForObjectDetection

# From above, DETR takes cattle for all of these. The points say that they are cattle.
ANIMALS = {"cow", "sheep", "horse", "bear", "elephant", "dog", "bird", "zebra", "cat"}
FRAME_WIDTH = 1000
CLOSE_UP_PIXELS = 600_000
CLOSE_UP_MARGIN = 50
# With fewer of its points boxed than this, a frame gets a second, closer look.
ENOUGH_FOUND = 0.55

Window = tuple[int, int, int, int]


class Teacher:
    def __init__(self) -> None:
        self.model = DetrForObjectDetection.from_pretrained("facebook/detr-resnet-50")
        self.animals = [int(number) for number, name in (self.model.config.id2label or {}).items() if name in ANIMALS]

    def boxes(self, frame: Image.Image, window: Window, scale: float) -> np.ndarray:
        """Rows of left, top, right, bottom and score, in the frame's pixels."""
        cut = frame.crop(window)
        scaled = cut.resize((round(cut.width * scale), round(cut.height * scale)), Image.Resampling.BICUBIC)
        pixels = normalize(to_tensor(scaled), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
        with torch.inference_mode():
            answer = self.model(pixel_values=pixels[None].contiguous(memory_format=torch.channels_last))
        scores = answer.logits[0].softmax(-1)[:, self.animals].sum(-1).numpy()
        centres, sides = np.hsplit(answer.pred_boxes[0].numpy(), 2)
        edges = np.hstack([centres - sides / 2, centres + sides / 2]) * (cut.size * 2) + window[:2] * 2
        return np.compress(scores > 0.1, np.column_stack([edges, scores]), axis=0)


def match(points: np.ndarray, boxes: np.ndarray) -> dict[int, np.ndarray]:
    """Each point's box, if it has one: sure, centred on it, and with few other points near its middle."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:4]) / 2, (boxes[:, 2:4] - boxes[:, :2]) / 2
    offsets = (np.abs(points[:, None] - centres) / (halves + 1)).max(-1)
    others = np.maximum((offsets < 0.7).sum(0) - 1, 0)
    merit = np.where(offsets > 0.75, 0, boxes[:, 4] - 0.6 * offsets**2 - 0.12 * others).clip(0)
    pairs = zip(*linear_sum_assignment(-merit), strict=True)
    return {point: boxes[box, :4] for point, box in pairs if merit[point, box] > 0.15}


def close_up(frame: Image.Image, points: np.ndarray) -> tuple[Window, float]:
    left, top = np.maximum(points.min(0) - CLOSE_UP_MARGIN, 0).tolist()
    right, bottom = np.minimum(points.max(0) + CLOSE_UP_MARGIN, frame.size).tolist()
    return (left, top, right, bottom), min(3.0, (CLOSE_UP_PIXELS / ((right - left) * (bottom - top))) ** 0.5)


def propose(teacher: Teacher, frame: Image.Image, points: np.ndarray) -> list[np.ndarray]:
    boxes = teacher.boxes(frame, (0, 0, *frame.size), FRAME_WIDTH / frame.width)
    if len(match(points, boxes)) < ENOUGH_FOUND * len(points):
        boxes = np.vstack([boxes, teacher.boxes(frame, *close_up(frame, points))])
    return [box.clip(0, frame.size * 2) for box in match(points, boxes).values()]


def main(folder: Path, teacher: Teacher) -> None:
    print("frame,left,top,right,bottom,behaviour")
    for name, points in json.loads((folder / "points.json").read_text()).items():
        for box in propose(teacher, Image.open(folder / name).convert("RGB"), np.array(points)):
            print(name, *(round(edge) for edge in box), "unclear", sep=",")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Teacher())
