import gzip

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from anchorkit import AnchorkitError, read_dataset
from anchorkit.data import collector, tables
from tests.helpers import picture, write

HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
CLEAN = HEADER + "b.jpg,100,50,sea lion,1.5,2,30,40\na.jpg,64,48,cat,5,6,7,8\nb.jpg,100,50,cat,9,9,20,20\n"


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace(",", ";").replace("1.5", "1,5"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("1.5", '"1,5"').replace("sea lion", '"sea\nlion"'),
        "Export of 2024\n\n"
        + CLEAN.replace(HEADER, "File Name,Width,Height,Label,X_Min,Y_Min,X_Max,Y_Max\n,,,,,,,\n"),
        "".join(f"{number or ''},{line},\n" for number, line in enumerate(CLEAN.splitlines())),
        CLEAN.replace("\na.jpg", f"\n{HEADER}a.jpg"),
    ],
)
@pytest.mark.parametrize("name", ["a.CSV", "a.csv.gz"])
def test_tables_as_people_save_them(tmp_path, text, name):
    write(tmp_path / name, gzip.compress(text.encode()) if name.endswith("gz") else text)
    dataset = read_dataset(tmp_path)
    assert (dataset.names, dataset.sizes.tolist()) == (("cat", "sea lion"), [[64, 48], [100, 50]])
    assert dataset.xyxy.tolist() == [[5, 6, 7, 8], [1.5, 2, 30, 40], [9, 9, 20, 20]]
    assert (dataset.class_ids.tolist(), dataset.image_ids.tolist()) == ([0, 1, 0], [0, 1, 1])


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b.jpg,100,50,cat,one,2,3,4", "xmin is 'one', not a number"),
        ("b.jpg,100,50,cat,1,2,3,nan", "ymax is 'nan'"),
        ("b.jpg,100,50,cat,1,2,3", "ymax is empty"),
        ("b.jpg,100,50,,1,2,3,4", "class is empty"),
        ("b.jpg,100,50,cat,1,5,2,3,4", "the row has 9 cells"),
        ('b.jpg,100,50,cat,1,2,"1,200",4', "thousands or decimals"),
        ("b.jpg,100,50,cat,9,2,3,4", "negative side"),
        ('b.jpg,100,50,"cat,1,2,3,4\nb.jpg,100,50,cat",1,2,3,4', "unclosed quote"),
    ],
)
def test_a_bad_row_is_named_or_its_whole_image_is_skipped(tmp_path, monkeypatch, row, cause):
    monkeypatch.setattr(tables, "_BLOCK", 20)
    path = write(tmp_path / "a.csv", f"title\n{CLEAN}\n{row}")
    with pytest.raises(AnchorkitError, match=rf"a\.csv:7: .*{cause}"):
        read_dataset(path)
    assert read_dataset(path, skip_bad=True).xyxy.tolist() == [[5, 6, 7, 8]]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", b"a,b\n1,2", "no header is found"),
        ("a.csv", f"{CLEAN}é".encode("cp1252"), "not UTF-8"),
        ("a.csv", HEADER.encode(), "has no images"),
        ("a.csv", (HEADER + "a.jpg,100,50,cat,0.1,0.2,0.3,0.4\n").encode(), "look like fractions"),
        ("a.csv.gz", gzip.compress(CLEAN.encode())[:-20], "cannot be read"),
        ("a.csv.gz", gzip.compress(HEADER.encode() + b"x" * 9_000_000), "over the limits"),
    ],
    ids=range(6),
)
def test_bad_files(tmp_path, name, content, cause):
    with pytest.raises(AnchorkitError, match=cause):
        read_dataset(write(tmp_path / name, content))


@pytest.mark.parametrize(
    ("labels", "images"), [("{}/_annotations.csv", "{}"), ("{}_labels.csv", "images/{}")]
)
def test_splits_and_their_images(tmp_path, labels, images):
    for split, name in (("train", "dog"), ("valid", "cat")):
        write(tmp_path / labels.format(split), f"{HEADER}a.jpg,100,50,{name},1,2,3,4")
        picture(tmp_path / images.format(split) / "a.jpg")
    dataset = read_dataset(tmp_path, "val")
    assert (dataset.names, dataset.class_ids.tolist()) == (("cat", "dog"), [0])
    assert dataset.images[0].path == tmp_path / images.format("valid") / "a.jpg"


def test_a_flood_of_faults_is_counted_in_full(tmp_path, monkeypatch):
    monkeypatch.setattr(collector, "MAX_LISTED", 3)
    dataset = read_dataset(write(tmp_path / "a.csv", HEADER + "a.jpg,64,48,cat,5,6,7,8\n" * 10))
    assert [problem.count for problem in dataset.problems if "duplicate" in problem.kind] == [1, 1, 7]
    assert len(dataset.cleaned().xyxy) == 1


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=200)
@given(st.integers(0, len(CLEAN)), st.text('01.,; \t\r\n"-e\x00é', max_size=6))
def test_any_damage_gives_sound_boxes_or_our_own_error(tmp_path, place, text):
    try:
        dataset = read_dataset(write(tmp_path / "a.csv", CLEAN[:place] + text + CLEAN[place + 1 :])).cleaned()
    except AnchorkitError:
        return
    assert (dataset.xyxy[:, 2:] > dataset.xyxy[:, :2]).all()


@pytest.mark.parametrize(
    ("path", "counts"),
    [
        ("boxes/voc2007-trainval.csv", (5011, 12608, 20, 0)),
        ("boxes/coco-val2017.csv", (4952, 36781, 80, 1)),
        ("formats/roboflow-tf-csv", (1307, 1355, 13, 0)),
    ],
)
def test_real_tables(shared, path, counts):
    dataset = read_dataset(shared / path)
    assert (len(dataset), len(dataset.xyxy), len(dataset.names), dataset.redundant.sum()) == counts


@pytest.mark.parametrize("block", range(60, 100, 7))
def test_quoted_cells_survive_any_cut_into_blocks(tmp_path, monkeypatch, block):
    monkeypatch.setattr("anchorkit.data.tables._BLOCK", block)
    rows = ['p.jpg,9,9,12" pipe,1,1,5,5', *(f'{i}.jpg,9,9,"a\r\n""b""",1,1,5,5' for i in range(60))]
    text = "\r\n".join(["filename,width,height,class,xmin,ymin,xmax,ymax", *rows])
    dataset = read_dataset(write(tmp_path / "a.csv", text))
    assert (dataset.names, len(dataset.xyxy)) == (('12" pipe', 'a "b"'), 61)
