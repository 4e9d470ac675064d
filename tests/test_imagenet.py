import pytest
import torch
from PIL import Image
from torch import nn

import advua
from advua.core.classifier import Classifier, batch_size
from advua.core.samples import Samples
from advua.data import imagenet
from advua.study.trials import Study

CLASSES = {"n01440764": 0, "n02102040": 217, "n03888257": 701}  # tench, English springer, parachute


@pytest.fixture
def folder(tmp_path):
    for split in ("train", "val"):
        for shade, wnid in enumerate(CLASSES):
            (home := tmp_path / "imagenet" / split / wnid).mkdir(parents=True)
            grey = Image.new("L", (30 + 10 * shade, 40), 50 * shade)
            (
                grey.save(home / "a.JPEG"),
                grey.convert("CMYK").save(home / "b.jpg"),
                grey.convert("RGBA").save(home / "c.png"),
            )
            for stray in ("._a.JPEG", "notes.txt"):
                (home / stray).write_text("no image")
    return tmp_path


def test_some_classes_keep_their_places_among_the_thousand(folder):
    data = imagenet.load(folder, 16)
    assert (data.classes, data.shape) == (1000, (3, 16, 16))
    assert data.train.y.tolist() == [label for label in CLASSES.values() for _ in range(3)]
    torch.testing.assert_close(data.test.x.mean((1, 2, 3)), torch.arange(9) // 3 * 50 / 255, atol=0.01, rtol=0)


def test_a_file_is_read_only_when_its_row_is_and_a_damaged_one_is_named(folder):
    damaged = folder / "imagenet/train/n02102040/a.JPEG"
    damaged.write_bytes(damaged.read_bytes()[:200])
    train = imagenet.load(folder, 16).train
    assert len(train[torch.tensor([3, 0])][[1]].x) == 1
    with pytest.raises(advua.InputError, match=str(damaged)):
        _ = train[[3]].x


def test_a_folder_that_is_no_class_is_named(folder):
    (folder / "imagenet/val/n01440764").rename(folder / "imagenet/val/tench")
    with pytest.raises(advua.InputError, match=r"tench.*wnid"):
        imagenet.load(folder, 16)


def test_files_give_the_outcomes_of_tensors_and_their_content_keys_the_cache(folder, make_job):
    small = ("dataset.size=16", "model=mlp", "trainer.max_epochs=20", "training=natural", "training.learning_rate=0.01")
    job = make_job("dataset=imagenet", f"data_dir={folder}", *small, "budget=2", "pool=1", "victims=2")
    lazy, data, study = job.result().outcomes, job.fit.data, job.study
    train, test = (Samples(part.raw(), part.y) for part in (data.train, data.test))
    eager = Study(train, test, study.unlearner, study.selectors, study.attacks, study.settings)
    assert lazy.equals(eager.evaluate(eager.search(job.fit.module.network)).outcomes)
    assert job.fit.key() == job.fit.path.stem
    Image.new("L", (30, 40), 9).save(folder / "imagenet/train/n03888257/c.png")
    assert job.fit.key() != job.fit.path.stem


def test_large_activations_get_small_batches():
    def rows(size):
        layers = [
            nn.Upsample((size, size)),
            nn.Conv2d(1, 16, 1),
            nn.AdaptiveAvgPool2d(1),
            nn.Flatten(),
            nn.Linear(16, 2),
        ]
        model = Classifier.copy_of(nn.Sequential(*layers), torch.rand(2, 1, 4, 4))
        return batch_size(model, model.device)

    assert rows(32) == 64
    assert rows(1024) < 8
