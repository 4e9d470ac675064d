"""ImageNet (Deng et al.; for non-commercial use), or any of its classes, in `imagenet/{train,val}/<wnid>/`."""

from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from timm.data import ImageNetInfo
from torchvision.datasets.folder import is_image_file
from torchvision.transforms.functional import InterpolationMode, center_crop, resize

from advua.core.checks import InputError, check_count
from advua.core.samples import Samples
from advua.data.image_files import ImageFiles
from advua.data.splits import Splits

_CROP = 0.875  # of the shorter side, as is usual for ImageNet


def load(data_dir: str, size: int) -> Splits:
    """A label is the class's place among all 1,000, as in a pretrained model's output."""
    check_count("dataset.size", size, 8)
    labels = {wnid: label for label, wnid in enumerate(ImageNetInfo("imagenet-1k").label_names())}
    root = Path(str(data_dir)).expanduser() / "imagenet"
    return Splits(_listed(root / "train", labels, size), _listed(root / "val", labels, size), len(labels))


def _listed(folder: Path, labels: dict[str, int], size: int) -> Samples:
    """Rows are numbered in the order of their paths."""
    paths = sorted(path for path in folder.glob("[!.]*/[!.]*") if is_image_file(path.name))
    if not paths:
        raise InputError(
            f"{folder} holds no images in class folders, and ImageNet cannot be downloaded for you. Set data_dir "
            "to a folder with imagenet/train/<wnid>/ and imagenet/val/<wnid>/, such as imagenet/val/n01440764/."
        )
    if strange := sorted({path.parent.name for path in paths} - labels.keys()):
        raise InputError(
            f"{folder / strange[0]} is not one of ImageNet's 1,000 classes. "
            "Name it by its wnid, such as n01440764, or move it away."
        )
    y = torch.tensor([labels[path.parent.name] for path in paths])
    files = np.array([str(path.absolute()) for path in paths], dtype=object)
    return Samples(ImageFiles(files, (3, size, size), partial(_middle, size=size)), y, files)


def _middle(image: Image.Image, size: int) -> Image.Image:
    middle: Image.Image = center_crop(
        resize(image.convert("RGB"), round(size / _CROP), InterpolationMode.BICUBIC), size
    )
    return middle
