"""Reading class folders of images."""

import logging
from collections import Counter
from functools import partial
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from advua.core.checks import InputError
from advua.data.custom.part import HELD_OUT, TRAIN, Part
from advua.data.image_files import ImageFiles, opened

log = logging.getLogger(__name__)

_SUFFIXES = {".avif", ".bmp", ".gif", ".jfif", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
_UNREADABLE = {".dcm", ".heic", ".heif", ".jxl"}  # images too: to skip them would lose rows
_LARGEST_SIDE = 224


def split_folders(root: Path) -> list[Path]:
    """Its folder `train` and any folder of held-out images; or else `root` itself."""
    folders = {folder.name.lower(): folder for folder in _inside(root)}
    train = [folders[name] for name in TRAIN if name in folders and _inside(folders[name])]  # or a class of vehicle
    if train:
        chosen = [train[0], *[folders[name] for name in HELD_OUT if name in folders][:1]]
        if unused := sorted(folder.name for folder in folders.values() if folder not in chosen):
            log.warning("Not using these folders of %s: %s", root, ", ".join(unused))
        return chosen
    inner = [{folder.name for folder in _inside(outer)} for outer in folders.values()]
    if inner and len(inner[0]) > 1 and all(names == inner[0] for names in inner):
        raise InputError(
            f"Each folder of {root} holds the folders {', '.join(sorted(inner[0])[:5])}, so either level may be the "
            "classes. Point dataset.path, and any dataset.test_path, at a folder whose own folders are the classes."
        )
    return [root]


def _inside(folder: Path) -> list[Path]:
    return [inner for inner in folder.iterdir() if inner.is_dir() and _listed(inner)]


def read_folders(folders: list[Path], size: int | None, channels: int) -> list[Part]:
    """Images are cut to `size`, or to the commonest size in the first folder."""
    listings = [_images(folder) for folder in folders]
    sizes = [Counter(map(_size, paths)) for paths in listings]  # which also shows each file to be an image
    width, height = (size, size) if size else _capped(*sizes[0].most_common(1)[0][0])
    resized = sum(count for counts in sizes for found, count in counts.items() if found != (width, height))
    log.info("Images are %d x %d pixels; %d were scaled and cropped to that (dataset.size)", width, height, resized)
    fit, parts = partial(_fitted, size=(width, height), mode="L" if channels == 1 else "RGB"), []
    for folder, paths in zip(folders, listings, strict=True):
        sources = np.array([str(path) for path in paths], dtype=object)
        labels = np.array([path.relative_to(folder).parts[0] for path in paths])
        parts.append(Part(ImageFiles(sources, (channels, height, width), fit), labels, sources))
    return parts


def _listed(path: Path) -> bool:
    return not path.name.startswith((".", "__MACOSX", "@eaDir"))


def _images(folder: Path) -> list[Path]:
    """In the order of their paths."""
    files = []
    for parent, inner, names in folder.walk(on_error=_raise, follow_symlinks=True):
        inner[:] = [name for name in inner if _listed(parent / name)]
        files += [parent / name for name in names if _listed(parent / name)]
    if odd := [file for file in files if file.suffix.lower() in _UNREADABLE]:
        raise InputError(f"{min(odd)} is in a format that cannot be read. Convert such files to PNG or JPEG.")
    images = sorted(file for file in files if file.suffix.lower() in _SUFFIXES and file.parent != folder)
    if not images:
        raise InputError(f"{folder} holds no images in class folders. Put each in {folder / '<class>'}/.")
    if skipped := sorted({*files} - {*images}):
        log.info("Skipping %d files that are not images in a class folder, such as %s", len(skipped), skipped[0])
    return images


def _raise(error: OSError) -> None:
    raise error


def _size(path: Path) -> tuple[int, int]:
    """As it is shown, which may be turned from how it is stored."""
    with opened(path) as image:
        if image.mode in ("I", "F"):
            raise InputError(f"{path} has 32-bit pixels, whose range is not known. Save it with 8 or 16 bits.")
        width, height = image.size
        return (height, width) if image.getexif().get(ExifTags.Base.Orientation, 1) > 4 else (width, height)


def _capped(width: int, height: int) -> tuple[int, int]:
    scale = min(1, _LARGEST_SIDE / min(width, height))
    return round(width * scale), round(height * scale)


def _fitted(image: Image.Image, size: tuple[int, int], mode: str) -> Image.Image:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # converting would clip it at 255
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    return ImageOps.fit((image.convert("RGBA") if image.mode == "P" else image).convert(mode), size)
