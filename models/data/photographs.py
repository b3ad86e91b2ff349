"""The training photographs, with the boxes that mistakes.csv adds: animals that had none, and lookalikes."""

import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from boxes import read_csv, read_labels, write_labels
from PIL import Image


def size(file: Path) -> tuple[int, int]:
    with Image.open(file) as picture:
        return picture.size


def labelled(livestock: Path) -> Iterator[tuple[Path, np.ndarray]]:
    added = read_csv("mistakes.csv")
    for file in sorted((livestock / "images/train").iterdir()):
        given = read_labels(livestock / "labels/train" / f"{file.stem}.txt", size(file))
        yield file, np.vstack([given, *added.get(file.name, [])])


def write(livestock: Path, out: Path) -> None:
    for file, boxes in labelled(livestock):
        shutil.copyfile(file, out / file.name)
        write_labels(out / f"{file.stem}.txt", boxes, size(file))
