"""Boxes as rows of left, top, right, bottom and class: from our CSV files, and to and from YOLO's label files."""

import csv
from collections import defaultdict
from pathlib import Path

import numpy as np

CLASSES = ["eat", "lie", "stand", "walk", "unclear", "lookalike"]
PADDING = (114, 114, 114)
# With less of an animal than this in a window, its box is dropped.
LEAST_VISIBLE = 0.3
# With less than this, its posture cannot be told.
POSTURE_VISIBLE = 0.5

Window = tuple[int, int, int, int]


def read_csv(name: str) -> dict[str, np.ndarray]:
    """Each picture's boxes, from a file beside this one."""
    rows = defaultdict(list)
    with Path(__file__).with_name(name).open() as file:
        for picture, *edges, kind in list(csv.reader(file))[1:]:
            rows[picture].append([*map(int, edges), CLASSES.index(kind)])
    return {picture: np.array(boxes) for picture, boxes in rows.items()}


def read_labels(file: Path, size: tuple[int, int]) -> np.ndarray:
    rows = np.array(file.read_text().split(), float).reshape(-1, 5)
    centres, sides = rows[:, 1:3] * size, rows[:, 3:] * size
    return np.hstack([centres - sides / 2, centres + sides / 2, rows[:, :1]])


def write_labels(file: Path, boxes: np.ndarray, size: tuple[int, int]) -> None:
    fractions = np.hstack([(boxes[:, :2] + boxes[:, 2:4]) / 2 / size, (boxes[:, 2:4] - boxes[:, :2]) / size])
    np.savetxt(file, np.hstack([boxes[:, 4:], fractions]), "%d %.6f %.6f %.6f %.6f")


def within(boxes: np.ndarray, window: Window) -> np.ndarray:
    """The boxes that a window shows, in its own pixels."""
    size = np.subtract(window[2:], window[:2])
    edges = (boxes[:, :4] - window[:2] * 2).clip(0, np.tile(size, 2))
    visible = (edges[:, 2:] - edges[:, :2]).prod(1) / (boxes[:, 2:4] - boxes[:, :2]).prod(1)
    classes = np.where(visible < POSTURE_VISIBLE, CLASSES.index("unclear"), boxes[:, 4])
    shown: np.ndarray = np.column_stack([edges, classes])[visible > LEAST_VISIBLE]
    return shown
