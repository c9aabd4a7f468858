import json

import pytest

from cnnlab.errors import DataError
from tests.data.sources.making import each, files, notes, read, tally, touch, write

SIX = "{0,1,2,3,4,5}"
LABELS = ("cat", "dog") * 3


def rows(form, header=None):
    lines = [form.format(n=n, label=one, dog=n % 2, cat=1 - n % 2) for n, one in enumerate(LABELS)]
    return [header, *lines] if header else lines


JSON_LINES = rows('{{"file_name": "{n}.png", "label": "{label}"}}')


@pytest.mark.parametrize("passed", ["", "metadata.jsonl"])
def test_json_lines_beside_the_images(passed):
    touch(f"{SIX}.png", "unlisted.png")
    write("metadata.jsonl", JSON_LINES)
    listing = read(passed)
    assert tally(listing) == each(3, "") and "Left out 1 image" in notes(listing)


@pytest.mark.parametrize(
    ("name", "lines"),
    [
        ("_classes.csv", rows("{n}.png, {cat}, {dog}", "filename, cat, dog")),
        ("metadata.csv", rows("{n}.png,{label}", "file_name,label")),
        ("metadata.jsonl", JSON_LINES),
    ],
)
def test_a_table_in_each_split(name, lines):
    for split in ("train", "valid", "test"):
        touch(f"{split}/{SIX}.png")
        write(f"{split}/{name}", lines)
    for listing in (read(), read(f"train/{name}")):
        assert tally(listing) == each(3, "train validation test") and not listing.multi_label
        assert [item.name for item in listing.items] == files(listing)
    assert tally(read(f"test/{name}")) == each(3, "")


def test_one_table_above_the_splits():
    touch(f"{{train,test}}/{SIX}.png")
    write(
        "metadata.csv", rows("train/{n}.png,{label}", "file,label") + rows("test/{n}.png,{label}")
    )
    assert tally(read()) == each(3, "train test")


@pytest.mark.parametrize("passed", ["", "train_list.txt"])
def test_lists_without_a_header_take_their_names_and_their_other_splits(passed):
    touch(f"pictures/{{a,b}} {SIX}.png")
    write("train_list.txt", rows("./pictures/a {n}.png {dog}"))
    write("val_list.txt", rows("./pictures/b {n}.png {dog}"))
    write("labels.txt", ["cat", "dog"])
    listing = read(passed)
    assert tally(listing) == each(3, "train validation") and listing.items[0].label == "cat"


@pytest.mark.parametrize("passed", ["", "train.csv"])
@pytest.mark.parametrize("test_table", [rows("{n}", "id"), rows("{n},0", "id,label")])
def test_a_contest_trains_on_its_labelled_images_alone(passed, test_table):
    touch(f"{{train,test}}_images/{SIX}.png")
    write("train.csv", rows("{n},{label}", "id,label"))
    write("test.csv", test_table)
    write("sample_submission.csv", rows("{n},{dog}", "id,label"))
    listing = read(passed)
    assert files(listing) == [f"train_images/{n}.png" for n in range(6)]
    assert "test.csv" in notes(listing)


@pytest.mark.parametrize("table", ["train.csv", "labels.csv"])
def test_a_missing_file_is_not_replaced_from_another_folder(table):
    touch("train/{0,1,3,4,5}.png", "test/{0,1,2}.png")
    write(table, rows("{n},{label}", "id,label"))
    assert files(read(table)) == [f"train/{n}.png" if n != 2 else "2" for n in range(6)]


@pytest.mark.parametrize("present", ["train/0.png", "other/x.png"])
def test_a_written_folder_is_not_swapped_for_another(present):
    touch(present, f"test/{SIX}.png")
    write("labels.csv", rows("train/{n}.png,{label}", "path,label"))
    if present == "other/x.png":
        with pytest.raises(DataError, match="names no image that exists"):
            read("labels.csv")
    else:
        assert files(read("labels.csv")) == [f"train/{n}.png" for n in range(6)]


def test_ids_that_fit_two_folders_alike_stop():
    touch(f"{{small,large}}/{SIX}.png")
    write("labels.csv", rows("{n},{label}", "id,label"))
    with pytest.raises(DataError, match="could be those in large/ or in small/"):
        read("labels.csv")


def test_ids_are_found_by_their_rows_split_or_class():
    touch(f"a/{{train,test}}/{SIX}.png", "b/{cat,dog}/{0,1}.png")
    write("a/all.csv", rows("{n},{label},train", "id,label,split") + rows("{n},{label},test"))
    write("b/all.csv", ["id,label", "0,cat", "1,cat", "0,dog", "1,dog"])
    assert [name.split("/")[1] for name in files(read("a/all.csv"))] == ["train"] * 6 + ["test"] * 6
    assert files(read("b/all.csv")) == ["b/cat/0.png", "b/cat/1.png", "b/dog/0.png", "b/dog/1.png"]


@pytest.mark.parametrize(
    "written",
    [
        "/data/upload/1/my {n}.png",
        "C:\\Users\\kim\\upload\\1\\my {n}.png",
        "s3://bucket/photos/my {n}.png",
        "https://example.org/photos/my%20{n}.png?signature=abc",
        "/data/local-files/?d=upload/1/my%20{n}.png",
        "/data/upload/7/0a1b2c3d-my {n}.png",
    ],
)
def test_a_labelling_tools_paths_are_found_by_their_end(written):
    touch(f"upload/1/my {SIX}.png")
    lines = rows(
        "{n},1,{label},{n}," + written + ",1.5", "annotation_id,annotator,choice,id,image,lead_time"
    )
    write("export.csv", [*lines[:-1], lines[-1].replace("dog", "")])
    listing = read("export.csv")
    assert files(listing) == [f"upload/1/my {n}.png" for n in range(5)]
    assert "Left out 1 row with no label" in notes(listing)


def test_two_server_paths_never_share_one_file():
    touch("1.png")
    write("export.csv", ["image,label", "/srv/a/1.png,cat", "/srv/b/1.png,dog"])
    with pytest.raises(DataError, match="both lead to"):
        read("export.csv")


def test_label_studios_full_json():
    touch(f"images/{SIX}.png")
    tasks = [
        {
            "data": {"image": f"/data/upload/1/{n}.png"},
            "annotations": [{"result": [{"value": {"choices": [label]}}]}] if n < 4 else [],
        }
        for n, label in enumerate(LABELS)
    ]
    write("project.json", json.dumps(tasks))
    listing = read()
    assert tally(listing) == each(2, "") and not listing.multi_label


@pytest.mark.parametrize("folders", ["images_part_1 images_part_2", "monday tuesday"])
def test_flat_folders_beside_a_table_are_no_classes(folders):
    first, second = folders.split()
    touch(f"{first}/x{{0,1,2}}.jpg", f"{second}/x{{3,4,5}}.jpg")
    write("metadata.csv", rows("x{n},{label},arm", "image_id,dx,site"))
    assert tally(read()) == each(3, "")


@pytest.mark.parametrize(
    "lines",
    [
        rows("{label}/{n}.png,{dog}", "path,label"),
        [*rows("{label}/{n}.png,{label}", "path,label")[:-1], "dog/5.png,cat"],
        ["file,author", *(f"{LABELS[n]}/{n}.png,{'Kim' if n < 3 else 'Lee'}" for n in range(6))],
        ["shopping", "milk"],
    ],
)
def test_class_folders_hold_against_a_table_that_is_about_something_else(lines):
    touch("cat/{0,2,4}.png", "dog/{1,3,5}.png")
    write("more.csv", lines)
    listing = read()
    assert tally(listing) == each(3, "") and "not used for labels: more.csv" in notes(listing)


def test_folders_and_a_table_that_both_could_be_meant_stop():
    touch("day1/{0,1,2}.png", "day2/{3,4,5}.png")
    write("log.csv", rows("{n}.png,{label}", "file,animal_kind"))
    with pytest.raises(DataError, match=r"Pass the table .*data.label=\^\(\[\^/\]\+\)/"):
        read()
    assert tally(read("log.csv")) == each(3, "")


def test_two_tables_for_the_same_images_stop():
    touch(f"images/{SIX}.png")
    write("kind.csv", rows("{n}.png,{label}", "file,label"))
    write("old.csv", rows("{n}.png,{dog}", "file,label"))
    with pytest.raises(DataError, match="Pass the table that you mean"):
        read()


def test_class_folders_for_training_and_a_table_for_the_test():
    touch("Train/{0,1}/{a,b,c}.png", f"Test/{SIX}.png", "Meta/{0,1,2}.png")
    write("Train.csv", ["ClassId,Path", *(f"{c},Train/{c}/{n}.png" for c in "01" for n in "abc")])
    write("Test.csv", rows("{dog},Test/{n}.png", "ClassId,Path"))
    write("Meta.csv", ["Path,ClassId", *(f"Meta/{c}.png,{c}" for c in "012")])
    assert tally(read()) == each(3, "train test", "0 1")


def test_a_table_may_lie_in_a_folder_of_its_own():
    touch(f"images/{SIX}.png")
    write("annotations/labels.csv", rows("{n}.png,{label}", "file,label"))
    assert (
        files(read())
        == files(read("annotations/labels.csv"))
        == [f"images/{n}.png" for n in range(6)]
    )


@pytest.mark.parametrize("header", ["lesion_id", "Patient", "subjectID", "Case No."])
def test_a_subject_column_gives_the_groups(header):
    touch(f"{SIX}.png")
    write("t.csv", [f"{header},image,label", *(f"s{n // 2},{n}.png,{LABELS[n]}" for n in range(6))])
    listing = read("t.csv")
    groups = [item.group for item in listing.items]
    assert groups[::2] == groups[1::2] and len(set(groups)) == 3 and header in notes(listing)
    assert not any(item.group for item in read("t.csv", group="none").items)


def test_the_widest_subject_wins_and_an_unknown_one_is_no_group():
    touch("{0,1,2,3,4,5,6,7,8,9}.png")
    cells = ["p1,a", "p1,a", "p1,b", "p2,c", "p2,d", "p3,e", "p3,e", "unknown,", "unknown,", "p3,f"]
    write(
        "t.csv",
        ["patient,lesion,image,label", *(f"{c},{n}.png,{n % 2}" for n, c in enumerate(cells))],
    )
    groups = [item.group for item in read("t.csv").items]
    assert groups[0] == groups[2] != groups[3] and groups[7] == groups[8] == ""


def test_a_subject_that_is_the_class_is_no_group():
    touch(f"{SIX}.png")
    write("t.csv", ["person,image,label", *(f"p{n // 2},{n}.png,{n // 2}" for n in range(6))])
    listing = read("t.csv")
    assert not any(item.group for item in listing.items) and "'person'" in notes(listing)
