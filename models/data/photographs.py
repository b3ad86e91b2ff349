"""The training photographs, with what mistakes.csv says of them.

An animal that had no box gains one. Mistakes are cut out and packed into sheets, so that training meets them more often.
Lookalikes and missed animals share the sheets, or else a network learns that nothing in such clutter is an animal.
"""

import random
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from boxes import CLASSES, MISTAKES, PADDING, read_csv, read_labels, within, write_labels
from PIL import Image

SHEET = (640, 384)
LARGEST_CUT = (320, 256)
# How often each kind of mistake appears on the sheets.
COPIES = {"lookalike": 3, "missed": 1}
# The surroundings kept on each side of a mistake, as a share of its size.
MARGIN = 0.4
LEAST_MARGIN = 16


class Scene(NamedTuple):
    picture: Image.Image
    animals: np.ndarray


def cut_out(scene: Scene, box: np.ndarray) -> Scene:
    margin = np.maximum(MARGIN * (box[2:4] - box[:2]), LEAST_MARGIN)
    corners = np.clip([box[:2] - margin, box[2:4] + margin], 0, scene.picture.size)
    left, top, right, bottom = map(int, corners.flat)
    picture = scene.picture.crop((left, top, right, bottom))
    picture.thumbnail(LARGEST_CUT)
    scale = [picture.width / (right - left), picture.height / (bottom - top)]
    return Scene(picture, within(scene.animals, (left, top, right, bottom)) * [*scale, *scale, 1])


def packed(cuts: list[Scene]) -> Iterator[Scene]:
    """Fills each sheet in columns, with the first cuts that fit."""
    while cuts:
        sheet, animals, left = Image.new("RGB", SHEET, PADDING), [], 0
        while width := next((cut.picture.width for cut in cuts if cut.picture.width <= SHEET[0] - left), 0):
            top, rest = 0, []
            for cut in cuts:
                if width / 2 < cut.picture.width <= width and cut.picture.height <= SHEET[1] - top:
                    sheet.paste(cut.picture, (left, top))
                    animals.append(cut.animals + [left, top, left, top, 0])
                    top += cut.picture.height
                else:
                    rest.append(cut)
            cuts, left = rest, left + width
        yield Scene(sheet, np.vstack(animals))


def write(livestock: Path, out: Path) -> None:
    notes, cuts = read_csv("mistakes.csv"), []
    for file in sorted((livestock / "images/train").iterdir()):
        boxes, labels = notes.get(file.name, np.empty((0, 5), int)), f"{file.stem}.txt"
        with Image.open(file) as picture:
            given = read_labels(livestock / "labels/train" / labels, picture.size)
            scene = Scene(picture, np.vstack([given, boxes[boxes[:, 4] < len(CLASSES)]]))
            for number, kind in enumerate(MISTAKES, len(CLASSES)):
                cuts += [cut_out(scene, box) for box in boxes[boxes[:, 4] == number]] * COPIES[kind]
        shutil.copyfile(file, out / file.name)
        write_labels(out / labels, scene.animals, picture.size)
    random.Random(0).shuffle(cuts)
    for number, sheet in enumerate(packed(cuts)):
        sheet.picture.save(out / f"mistakes_{number}.png", compress_level=1)
        write_labels(out / f"mistakes_{number}.txt", sheet.animals, SHEET)
