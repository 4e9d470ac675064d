"""Files as people save them. Rows that load alike give the same outcomes, as a seed repeats a job."""

import csv
import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from conftest import ROOT
from PIL import Image
from sklearn.datasets import load_digits, load_iris
from torch import nn
from torch.utils.data import TensorDataset

import advua
from advua.core import spool
from advua.core.inputs import as_samples

IRIS = load_iris()
TABLE = pd.DataFrame(IRIS.data, columns=["a", "b", "c", "d"]).assign(label=IRIS.target)
NAMED = TABLE.assign(label=IRIS.target_names[IRIS.target])
GREY, LABELS = (load_digits().images[:60] * 15).astype(np.uint8), load_digits().target[:60]
COLOUR = np.stack([GREY, GREY // 2, 255 - GREY], 3)
SMALL = ["victims=3", "budget=5", "pool=0.5", "attacks=[pgd]", "trainer.max_epochs=3", "victim_kind=correct"]


def assert_same(found, expected):
    assert found.classes == expected.classes
    for ours, clean in ((found.train, expected.train), (found.test, expected.test)):
        assert torch.equal(ours.x, clean.x)
        assert torch.equal(ours.y, clean.y)


def table_file(tmp_path, text, name="table.csv", encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return tmp_path / name


def npz_file(tmp_path, name="arrays", save=np.savez, **arrays):
    save(tmp_path / f"{name}.npz", **arrays)
    return tmp_path / f"{name}.npz"


def image_folder(root, save=lambda image, path: image.save(f"{path}.png"), pixels=GREY):
    for row, (image, label) in enumerate(zip(pixels, LABELS, strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        save(Image.fromarray(image).convert("RGB"), root / str(label) / f"{row:03}")
    return root


TABLES = {
    "upper case": TABLE.rename(columns={"label": " LABEL "}).to_csv(index=False),
    "label first": TABLE[["label", *"abcd"]].to_csv(index=False),
    "text labels": NAMED.to_csv(index=False),
    "padded labels": TABLE.assign(label=TABLE.label.map("{:02}".format)).to_csv(index=False),
    "labels from 1": TABLE.assign(label=TABLE.label + 1).to_csv(index=False),
    "codes as labels": TABLE.assign(label=TABLE.label.map({0: -1, 1: 9, 2: 10})).to_csv(index=False),
    "decimal commas": TABLE.astype(float).to_csv(index=False, sep=";", decimal=","),
    "quoted decimal commas": TABLE.to_csv(index=False, decimal=","),
    "Excel": "\ufeffsep=;\r\n" + NAMED.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n") + ";;;;\r\n",
    "tabs": NAMED.to_csv(index=False, sep="\t"),
    "row numbers": TABLE.to_csv(),
    "quotes and spaces": NAMED.to_csv(index=False, quoting=csv.QUOTE_ALL).replace(",", ", "),
    "blank lines": "\n" + TABLE.to_csv(index=False).replace("\n", "\n\n"),
    "trailing separators": TABLE.to_csv(index=False).replace("\n", ",\n"),
}


@pytest.fixture
def clean_table(tmp_path):
    return advua.load_data(table_file(tmp_path, TABLE.to_csv(index=False), "clean.csv"))


@pytest.mark.parametrize("form", TABLES)
def test_each_form_of_csv_gives_the_clean_rows(tmp_path, clean_table, form):
    assert_same(advua.load_data(table_file(tmp_path, TABLES[form], "TABLE.CSV")), clean_table)


def test_a_table_is_scaled_by_column_and_its_scale_gives_the_values_back(tmp_path, clean_table):
    lines = [int(source.rpartition(":")[2]) for source in clean_table.train.sources]
    values = IRIS.data[np.array(lines) - 2]
    low, span = IRIS.data.min(0), np.ptp(IRIS.data, 0)

    np.testing.assert_allclose(clean_table.train.x, (values - low) / span, atol=1e-6)
    np.testing.assert_allclose(clean_table.scale(clean_table.train.x), values, atol=1e-5)
    assert clean_table.scale.reach(0.1) == pytest.approx(dict(zip("abcd", 0.1 * span, strict=True)))
    assert_same(advua.load_data(npz_file(tmp_path, X=np.asfortranarray(IRIS.data), y=IRIS.target)), clean_table)


def test_the_split_follows_the_seed_and_a_test_file_replaces_it(tmp_path):
    path = table_file(tmp_path, NAMED.to_csv(index=False))
    first, again, other = (advua.load_data(path, seed=seed) for seed in (0, 0, 1))
    assert_same(first, again)
    assert {*first.test.sources} != {*other.test.sources}
    assert (len(first.test), len({*first.train.sources, *first.test.sources})) == (38, 150)

    given = advua.load_data(path, table_file(tmp_path, NAMED[["label", *"dcba"]][-9:].to_csv(index=False), "test.csv"))
    assert torch.equal(given.test.x, given.train.x[-9:])
    assert given.test.y.tolist() == [2] * 9


def test_lines_are_those_of_an_editor_and_classes_may_be_given(tmp_path):
    path = table_file(tmp_path, 'a,note,label\n\n1,"two\nlines",NA\n2,,None\n\n3,,NA\n')
    data = advua.load_data(path, path, ignore=["note"], classes=["None", "unseen", "NA"])
    assert data.train.sources.tolist() == [f"{path}:{line}" for line in (3, 5, 7)]
    assert (data.train.y.tolist(), data.classes) == ([2, 0, 2], 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column named label"),
        ("a,class\n1,x\n", "no column named label"),
        ("a,label\n", "no rows"),
        ("label,Label\n1,x\n", "two columns named 'label'"),
        ("a,label\n1,x\n,y\n", r"csv:3 has '' in the column 'a'"),
        ("a,label\n1,x\nnan,y\n", "csv:3 has 'nan'"),
        ("a,label\nred,x\n", "dataset.ignore"),
        ("a,label\n1,x\n2,\n", "csv:3 has no label"),
        ("a,label\n1,0\n2,NA\n", "csv:3 has no label"),
        ("a,label\n1,5,x\n", "3 cells.*semicolons"),
        ('a,label\n"1,234",x\n', "decimals or thousands"),
        ("a;label\n1,5;x\n1.234;y\n", "csv:3 has a point"),
        ("a;label\n1.234,5;x\n", "'1.234,5'"),
        ("a,label\n1,cat\n2,Cat\n", "letter case"),
        ("a,label\n1,0.5\n2,1\n", "csv:2 has the label 0.5"),
        ("a,label\n1,x\n2,x\n", "two classes"),
        ("a,label\n1,x\n2,y\n", "too few"),
        ("größe,label\n1,x\n", "CSV UTF-8"),
    ],
)
def test_a_doubtful_csv_gets_its_cause(tmp_path, text, message):
    with pytest.raises(advua.InputError, match=message):
        advua.load_data(table_file(tmp_path, text, encoding="cp1252"))


ARRAYS = {
    "compressed": {"save": np.savez_compressed, "x": COLOUR, "y": LABELS},
    "channels first": {"images": COLOUR.transpose(0, 3, 1, 2), "labels": LABELS[:, None]},
    "floats to 255": {"X": COLOUR.astype(float), "Y": LABELS.astype(float)},
    "floats to 1": {"data": COLOUR.astype(np.float32) / 255, "target": np.eye(10)[LABELS], "note": np.zeros(2)},
    "text labels": {"x": COLOUR.astype(">i4"), "y": np.array(list("abcdefghij"))[LABELS]},
}


@pytest.mark.parametrize("form", ARRAYS)
def test_each_form_of_npz_gives_the_clean_rows(tmp_path, form):
    clean = advua.load_data(npz_file(tmp_path, "clean", x=COLOUR, y=LABELS))
    assert_same(advua.load_data(npz_file(tmp_path, **ARRAYS[form])), clean)


def test_black_and_white_flags_and_flattened_pixels_keep_their_scale(tmp_path, make_job):
    masks = advua.load_data(npz_file(tmp_path, x=(GREY > 99).astype(np.uint8), y=LABELS))
    flags = advua.load_data(table_file(tmp_path, "a,b,label\n" + "True,0.5,x\nFALSE,1,y\n" * 3))
    images = advua.load_data(npz_file(tmp_path, x=GREY, y=LABELS))
    flat = npz_file(tmp_path, x=GREY.reshape(60, 64), y=LABELS)

    assert masks.train.x.unique().tolist() == [0, 1]
    assert torch.equal(flags.train.x[:, 0], 1.0 - flags.train.y)
    assert torch.equal(advua.load_data(flat).train.x, images.train.x.flatten(1))
    own = ["model=custom", "model._target_=torch.nn.Linear", "+model.in_features=64", "+model.out_features=10"]
    with pytest.raises(advua.InputError, match=r"normalize\.std=255"):
        make_job("dataset=custom", f"dataset.path={flat}", *own, *SMALL, "trainer.max_epochs=0")


def test_a_class_is_given_by_its_label_in_the_file(tmp_path, make_job):
    own = ["dataset=custom", f"dataset.path={table_file(tmp_path, TABLES['labels from 1'])}", *SMALL]
    settings = make_job(*own, "victim_class=3", "target=1").study.settings
    assert (settings.victim_class, settings.target) == (2, 0)
    with pytest.raises(advua.InputError, match="1, 2, 3"):
        make_job(*own, "target=0")


def test_an_npz_keeps_its_own_split_and_its_class_numbers(tmp_path):
    kept = LABELS != 4
    path = npz_file(tmp_path, x=GREY[kept], y=LABELS[kept], test_x=GREY[:5], test_y=LABELS[:5])
    data = advua.load_data(path)
    assert torch.equal(data.train.raw()[:, 0], torch.tensor(GREY[kept]))
    assert (data.train.y.tolist(), data.test.sources[3]) == (LABELS[kept].tolist(), f"{path}:test_x[3]")


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"arr_0": GREY, "arr_1": LABELS}, "holds arr_0, arr_1. Name"),
        ({"x": GREY, "y": LABELS[1:]}, "one label for each"),
        ({"x": GREY, "y": LABELS.astype(object)}, "Python objects"),
        ({"x": GREY // 15, "y": LABELS}, "0 to 16.*own scale"),
        ({"x": GREY / 64 - 1, "y": LABELS}, "normalised already"),
        ({"x": np.where(np.arange(60)[:, None, None] == 7, np.nan, GREY), "y": LABELS}, r"x\[7\] holds NaN"),
        ({"x": np.zeros((60, 3, 5, 3)), "y": LABELS}, "channels"),
        ({"train_x": GREY, "train_y": LABELS, "test_x": COLOUR, "test_y": LABELS}, "Make them alike"),
        ({"train_x": GREY, "train_y": LABELS, "test_x": GREY, "test_y": LABELS + 1}, "label '10'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_npz_gets_its_cause(tmp_path, arrays, message):
    with pytest.raises(advua.InputError, match=message):
        advua.load_data(npz_file(tmp_path, **arrays))


def turned(image, path):
    exif = Image.Exif()
    exif[0x0112] = 6  # shown a quarter turn clockwise
    image.rotate(90).save(f"{path}.png", exif=exif)


IMAGES = {
    "grey": lambda image, path: image.convert("L").save(f"{path}.png"),
    "RGBA": lambda image, path: image.convert("RGBA").save(f"{path}.png"),
    "palette": lambda image, path: image.convert("L").convert("P").save(f"{path}.gif"),
    "16 bits": lambda image, path: Image.fromarray(np.uint16(image.convert("L")) * 257).save(f"{path}.png"),
    "upper case": lambda image, path: image.save(f"{path}.BMP" if int(path.name) % 2 else f"{path}.PNG"),
    "turned": turned,
    "mixed sizes": lambda image, path: (image if int(path.name) % 5 else image.crop((-2, 0, 10, 8))).save(
        f"{path}.png"
    ),
}


@pytest.mark.parametrize("form", IMAGES)
def test_each_form_of_image_gives_the_clean_rows_whatever_lies_beside_it(tmp_path, form):
    root = image_folder(tmp_path / "saved", IMAGES[form])
    for stray in (
        "notes.txt",
        "cover.png",
        "3/Thumbs.db",
        "3/._003.png",
        ".ipynb_checkpoints/1.png",
        "__MACOSX/3/1.png",
    ):
        (root / stray).parent.mkdir(parents=True, exist_ok=True)
        (root / stray).write_text("no image")
    assert_same(advua.load_data(root), advua.load_data(image_folder(tmp_path / "clean")))


def test_folders_keep_their_own_split_and_trace_each_row_to_its_file(tmp_path):
    for split in ("Training", "val"):
        image_folder(tmp_path / "set" / split, pixels=COLOUR)
    data = advua.load_data(tmp_path / "set")
    assert (len(data.train), len(data.test), data.drawn) == (60, 60, False)
    for pixels, label, source in zip(data.train.raw(), data.train.y, map(Path, data.train.sources), strict=True):
        assert np.array_equal(pixels.permute(1, 2, 0), COLOUR[int(source.stem)])
        assert source.parent.parts[-2:] == ("Training", data.class_names[label])
    assert advua.load_data(tmp_path / "set", size=4, channels=1).shape == (1, 4, 4)


def test_a_doubtful_folder_gets_its_cause(tmp_path):
    for site in "ab":
        image_folder(tmp_path / "sites" / site)
    with pytest.raises(advua.InputError, match="either level"):
        advua.load_data(tmp_path / "sites")
    root = image_folder(tmp_path / "saved")
    for name, message in [("broken.jpg", "broken.jpg cannot be read"), ("phone.HEIC", "Convert")]:
        (root / "1" / name).write_text("no image")
        with pytest.raises(advua.InputError, match=message):
            advua.load_data(root)
    for path, message in [(root / "2", "class folders"), (root / "none", "does not exist"), (None, "dataset.path")]:
        with pytest.raises(advua.InputError, match=message):
            advua.load_data(path)


@pytest.mark.parametrize("kind", ["csv", "npz", "folder"])
def test_a_streamed_job_has_the_outcomes_of_one_in_memory(make_job, tmp_path, monkeypatch, kind):
    files = {
        "csv": lambda name: table_file(tmp_path, TABLES["Excel" if name == "a" else "upper case"], f"{name}.csv"),
        "npz": lambda name: npz_file(tmp_path, name, **ARRAYS["compressed" if name == "a" else "channels first"]),
        "folder": lambda name: image_folder(tmp_path / name, IMAGES["grey" if name == "a" else "upper case"]),
    }[kind]
    held = make_job("dataset=custom", f"dataset.path={files('a')}", *SMALL)
    monkeypatch.setattr(spool, "IN_MEMORY", 0)
    monkeypatch.setattr(spool, "BLOCK", 2000)
    streamed = make_job("dataset=custom", f"dataset.path={files('b')}", f"cache_dir={tmp_path}/other", *SMALL)

    assert isinstance(held.study.train.stored, torch.Tensor)
    assert not isinstance(streamed.study.train.stored, torch.Tensor)
    pd.testing.assert_frame_equal(streamed.result().outcomes, held.result().outcomes)


def test_a_large_dataset_is_streamed(data, monkeypatch):
    monkeypatch.setattr(spool, "IN_MEMORY", 1000)
    samples = as_samples("train", TensorDataset(data.train.x, data.train.y))
    assert not isinstance(samples.stored, torch.Tensor)
    assert torch.equal(samples[torch.tensor([900, 3])].x, data.train.x[[900, 3]])


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of memory")
def test_memory_does_not_follow_the_size_of_the_file(tmp_path):
    rows = np.broadcast_to(np.uint8(77), (6000, 200, 200, 3))  # 720 MB
    path = npz_file(tmp_path, save=np.savez_compressed, x=rows, y=np.arange(6000) % 2)
    script = f"""
import re, advua
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
load, before = advua.load_data, peak()
train = load({str(path)!r}).train
print(sum(int(train[start : start + 50].raw().max()) for start in range(0, 4500, 50)), peak() - before)
"""
    total, kilobytes = map(int, subprocess.check_output([sys.executable, "-c", script]).split())
    assert total == 77 * 90
    assert kilobytes < 100_000


def test_a_job_on_their_table_and_model_states_the_scale_and_traces_its_rows(run, tmp_path):
    model, values = nn.Linear(4, 3), torch.tensor(IRIS.data).float()
    model.weight.data = torch.stack([values[IRIS.target == label].mean(0) for label in range(3)])  # the nearest mean
    model.bias.data = -model.weight.data.square().sum(1) / 2
    torch.save(model.state_dict(), tmp_path / "means.pt")
    path = table_file(tmp_path, NAMED.replace("setosa", "=secret()").to_csv(index=False), "=flowers.csv")
    own = ["model=custom", "model._target_=torch.nn.Linear", "+model.in_features=4", "+model.out_features=3"]

    done = run(
        "dataset=custom", f"dataset.path='{path.name}'", *own, "checkpoint=means.pt", *SMALL, "hydra.run.dir=out"
    )

    assert done.returncode == 0, done.stderr
    summary, lines = json.loads((tmp_path / "out/summary.json").read_text()), ["", *path.read_text().splitlines()]
    assert summary["clean_accuracy"] > 0.85
    assert summary["data"]["epsilon_by_column"]["a"] == pytest.approx(3.6 * 8 / 255)
    assert "move a by 0.113" in done.stdout
    sources, outcomes = (pd.read_csv(tmp_path / "out" / f"{name}.csv") for name in ("sources", "outcomes"))
    assert {*sources.row[sources.split == "train"]} == {*map(int, " ".join(outcomes.forgotten).split())}
    assert {*sources.row[sources.split == "test"]} == {*outcomes.victim}
    for row in sources.itertuples():
        file, _, line = row.source.rpartition(":")
        assert Path(file) == path  # from the root, so never a formula
        assert lines[int(line)].endswith(summary["data"]["classes"][row.label])
    logged = [file.read_bytes() for file in (tmp_path / "out/wandb").rglob("*") if file.is_file()]
    assert logged
    assert not any(b"secret" in content or b"flowers.csv:" in content for content in logged)


def test_the_manuals_ten_lines_run(tmp_path, monkeypatch):
    page = (ROOT / "docs" / "audit.md").read_text(encoding="utf-8")
    blocks, names = re.findall(r"```python\n(.*?)```", page, re.DOTALL), {}
    monkeypatch.chdir(tmp_path)

    exec(blocks[0], names)

    assert len([line for line in blocks[0].splitlines() if line]) <= 10
    assert names["result"].curve.success.min() == 0 < 0.3 < names["result"].curve.success.max()
    pd.DataFrame(names["x"] / 16).assign(label=names["y"]).to_csv("table.csv", index=False)
    for block in blocks[1:]:
        exec(block, names)
        assert names.pop("result").clean_accuracy > 0.9
