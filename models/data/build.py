"""Make the shipped model's data set.

python models/data/build.py ../shared/data OUT
"""

import json
import sys
from pathlib import Path

import farms
import photographs
from boxes import CLASSES


def main(data: Path, out: Path) -> None:
    (out / "train").mkdir(parents=True)
    photographs.write(data / "livestock", out / "train")
    farms.write(data / "farms", out / "train")
    splits = {"train": "train", "val": str(data.resolve() / "livestock/images/val")}
    (out / "data.yaml").write_text(json.dumps({**splits, "names": CLASSES}))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(Path(sys.argv[1]), Path(sys.argv[2]))
