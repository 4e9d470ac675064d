import functools
import hashlib
import http.server
import io
import os
import pickle
import tarfile
import threading
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st
from torchvision.datasets import CIFAR10, SVHN

from advua.core.checks import InputError
from advua.core.samples import Samples
from advua.data import cifar10, svhn
from advua.data.augment import augment
from advua.data.batches import Batches


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Offer bytes on a local web server; return their address and checksum."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()

        def serve(name, content):
            (tmp_path / name).write_bytes(content)
            return f"http://127.0.0.1:{server.server_port}/{name}", hashlib.md5(content).hexdigest()

        yield serve
        server.shutdown()


def test_an_archive_is_read_as_channels_first_in_0_1(save_archive):
    path = save_archive()
    data = cifar10.load(path.parent)
    expected = np.load(path)["train_x"].transpose(0, 3, 1, 2) / 255
    assert data.train.stored.dtype == torch.uint8
    np.testing.assert_allclose(data.train.x, expected, rtol=1e-6)


@pytest.mark.parametrize("labels", [np.arange(60, dtype=np.uint8) % 10, np.arange(60.0)[:, None] % 10])
def test_labels_as_people_save_them(save_archive, labels):
    assert torch.equal(cifar10.load(save_archive(train_y=labels).parent).train.y, torch.arange(60) % 10)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"test_y": None}, "test_y"),
        ({"train_y": np.arange(60) % 10 + 1}, "label 10.*zero is label 0"),
        ({"train_y": np.arange(5)}, "60 rows.*5 labels"),
        ({"train_x": np.zeros((60, 3, 32, 32), np.uint8)}, "not uint8"),
        ({"train_x": np.zeros((60, 32, 32, 3))}, "float64"),
        ({"train_x": np.zeros((60, 16, 16, 3), np.uint8)}, "different sizes"),
        ({"train_y": np.array([print] * 60)}, "allow_pickle"),
    ],
)
def test_a_wrong_archive_is_named(save_archive, changes, cause):
    with pytest.raises(InputError, match=f"svhn.npz.*{cause}.*data_dir"):
        svhn.load(save_archive("svhn", **changes).parent)


@pytest.mark.parametrize("kept", [0, 3, 1000, -10])
def test_a_truncated_archive_is_named_and_kept(save_archive, kept):
    path = save_archive()
    path.write_bytes(content := path.read_bytes()[:kept])
    with pytest.raises(InputError, match=r"truncated.*data_dir"):
        cifar10.load(path.parent)
    assert path.read_bytes() == content


def test_svhn_is_downloaded_with_zero_as_label_0(serve, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(32, 32, 3, 3), dtype=np.uint8)
    scipy.io.savemat(file := io.BytesIO(), {"X": images, "y": np.array([[10], [1], [9]])})
    url, checksum = serve("digits.mat", file.getvalue())
    monkeypatch.setattr(SVHN, "split_list", {split: [url, f"{split}.mat", checksum] for split in ("train", "test")})

    data = svhn.load(os.environ["ADVUA_DATA"])

    assert data.train.y.tolist() == [0, 1, 9]
    assert np.array_equal(data.test.stored, images.transpose(3, 2, 0, 1))
    assert os.listdir(os.environ["ADVUA_DATA"]) == ["svhn.npz"]


def test_cifar10_is_downloaded(serve, monkeypatch):
    images = np.random.default_rng(0).integers(256, size=(2, 3072), dtype=np.uint8)
    batch = pickle.dumps({"data": images, "labels": [4, 7], "label_names": list("0123456789")})
    member = tarfile.TarInfo(f"{CIFAR10.base_folder}/batch")
    member.size = len(batch)
    with tarfile.open(fileobj=(file := io.BytesIO()), mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(batch))
    url, checksum = serve("cifar.tar.gz", file.getvalue())
    files = [["batch", hashlib.md5(batch).hexdigest()]]
    meta = {"filename": "batch", "key": "label_names", "md5": files[0][1]}
    for name, value in {"url": url, "tgz_md5": checksum, "train_list": files, "test_list": files, "meta": meta}.items():
        monkeypatch.setattr(CIFAR10, name, value)

    data = cifar10.load(os.environ["ADVUA_DATA"])

    assert data.train.y.tolist() == [4, 7]
    assert np.array_equal(data.train.stored, images.reshape(2, 3, 32, 32))


def test_a_corrupt_download_leaves_nothing(serve, monkeypatch):
    monkeypatch.setattr(CIFAR10, "url", serve("cifar.tar.gz", b"a captive portal's page")[0])
    with pytest.raises(InputError, match=r"download failed.*data_dir"):
        cifar10.load(os.environ["ADVUA_DATA"])
    assert not list(Path(os.environ["ADVUA_DATA"]).iterdir())


@given(shift=st.integers(0, 3), flip=st.booleans(), seed=st.integers(0, 99))
def test_each_augmented_image_is_its_own_shift_or_mirror(shift, flip, seed):
    torch.manual_seed(seed)
    images = torch.rand(40, 2, 5, 6)
    moves = set()
    padded_images = F.pad(images, [shift] * 4, "reflect")
    for padded, found in zip(padded_images, augment(images, shift=shift, flip=flip), strict=True):
        options = [padded[:, i : i + 5, j : j + 6] for i in range(2 * shift + 1) for j in range(2 * shift + 1)]
        options += [option.flip(2) for option in options if flip]
        moves.add([torch.equal(found, option) for option in options].index(True))
    assert (len(moves) > 1) == (flip or shift > 0)


@given(rows=st.integers(1, 300), size=st.integers(1, 64))
def test_an_epoch_holds_each_row_once_in_even_batches(rows, size):
    batches = Batches(Samples(torch.arange(rows)[:, None].float(), torch.arange(rows)), size, torch.Generator())
    epoch = list(batches)
    sizes = [len(y) for _, y in epoch]
    assert len(epoch) == len(batches)
    assert min(sizes) + 1 >= max(sizes) <= size
    assert sorted(torch.cat([y for _, y in epoch]).tolist()) == list(range(rows))
    assert all(torch.equal(x[:, 0].long(), y) for x, y in epoch)
