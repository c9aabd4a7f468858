import re
from pathlib import Path

import pytest

from cnnlab.errors import ConfigError, DataError
from tests.data.sources.making import each, files, notes, read, tally, touch, write

PETS = "{cat,dog}/{1,2,3}.jpg"


def advised_patterns(name=""):
    with pytest.raises(DataError) as caught:
        read(name)
    return re.findall(r"--set 'data.label=(.*?)'", str(caught.value))


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("Training Data", "Testing Data"),
        ("TrainingImages", "TestImages"),
        ("trainset", "testset"),
        ("train2017", "test2017"),
        ("pets-train", "pets-hold-out"),
        ("01 train", "02 eval"),
        ("train/train", "test/test"),
        ("seg_train/seg_train", "seg_test/seg_test"),
        ("train/images", "test"),
        ("training_set/training_set", "test_set/test_set"),
        ("train/train", "train/test"),
    ],
)
def test_splits_under_other_names_are_never_the_classes(train, test):
    touch(f"{train}/{PETS}", f"{test}/{PETS}")
    assert tally(read()) == each(3, "train test")


@pytest.mark.parametrize("names", ["val,evaluation", "eval,test", "dev_set,holdout"])
def test_a_third_split_is_kept(names):
    validation, test = names.split(",")
    touch(f"train/{PETS}", f"{validation}/{PETS}", f"{test}/{PETS}", f"{test}/{{cat,dog}}/4.jpg")
    assert tally(read()) == each(3, "train validation") | each(4, "test")


@pytest.mark.parametrize(
    "beside",
    ["extra", "seg_pred/seg_pred", "train_old/cat", "val/images", "val/unknown", "val", "val/val"],
)
def test_a_folder_beside_the_splits_is_counted(beside):
    touch(f"{{train,test}}/{PETS}", f"{beside}/{{1,2,3,4,5}}.jpg")
    listing = read()
    assert tally(listing) == each(3, "train test")
    assert re.search(f"Left out 5 images .*5 in {beside.split('/')[0]}/", notes(listing))


@pytest.mark.parametrize(
    "classes",
    [
        "train_station test_tube car",
        "passed_test failed_test",
        "valid invalid",
        "mask no_mask photo",
        "class_1 class_2",
        "train no_train",
    ],
)
def test_classes_that_sound_like_something_else_stay_classes(classes):
    touch(*(f"{name}/{{1,2,3}}.jpg" for name in classes.split()))
    assert tally(read()) == each(3, "", classes)


def test_a_class_that_sounds_like_a_split_may_have_subfolders():
    touch("bullet_train/{a,b}/1.jpg", "car/{c,d}/1.jpg")
    assert tally(read()) == each(2, "", "bullet_train car")


def test_splits_may_lie_inside_the_classes():
    touch("{cat,dog}/{train,val}/{1,2,3}.jpg")
    assert tally(read()) == each(3, "train validation")


def test_masks_beside_images_are_counted_and_left_out():
    touch("{cat,dog}/{images,masks}/{1,2,3}.png")
    listing = read()
    assert tally(listing) == each(3, "") and "3 in cat/masks/" in notes(listing)


def test_a_folder_of_text_files_does_not_hide_the_classes():
    touch(f"images/{PETS}", "annotations/{1,2,3,4}.xml")
    listing = read()
    assert tally(listing) == each(3, "") and "4 .xml" in notes(listing)


@pytest.mark.parametrize("tops", ["lernen pruefen", "fold1 fold2", "indoors outdoors"])
def test_top_folders_with_the_same_subfolders_stop_with_both_readings(tops):
    touch(*(f"{top}/{PETS}" for top in tops.split()))
    outer, inner = advised_patterns()
    assert tally(read(label=outer)) == each(6, "", tops)
    assert tally(read(label=inner)) == each(6, "")
    assert tally(read(known=("cat", "dog"))) == each(6, "")
    assert tally(read(known=tops.split())) == each(6, "", tops)


@pytest.mark.parametrize(
    ("inner", "settings"), [("session1,session2", {}), ("a,b", {"group": "subfolder"})]
)
def test_classes_with_the_same_sessions_get_a_word(inner, settings):
    touch(f"{{cat,dog}}/{{{inner}}}/1.jpg")
    listing = read(**settings)
    assert tally(listing) == each(2, "") and "hold the same subfolders" in notes(listing)


@pytest.mark.parametrize(
    ("layout", "message"),
    [
        (["images_part_{1,2}/{1,2}.jpg"], "no class folders"),
        (["HAM10000_images_part_{1,2}/{1,2}.jpg"], "no class folders"),
        (["{train,test}/{1,2}.jpg"], "no class folders"),
        (["{images,masks}/{1,2}.jpg"], "no class folders"),
        ([f"{{small,large}}/{{train,test}}/{PETS}"], "splits of its own"),
        ([f"fruit/{{train,test}}/{PETS}", "papers/1.jpg"], "splits of its own"),
        ([f"x_train/{PETS}", "more/1.jpg"], "looks like a split"),
        (["{train,test1}.zip"], "Unpack any archives.*train.zip"),
    ],
)
def test_folders_that_name_no_class_stop(layout, message):
    touch(*layout)
    with pytest.raises(DataError, match=message):
        read()


@pytest.mark.parametrize("name", ["{cat,dog}.{1,2,3}", "{cat,dog} ({1,2,3})", "{1,2,3}_{cat,dog}"])
@pytest.mark.parametrize("train", ["train", "train/train"])
def test_labels_in_file_names_stop_with_a_pattern_that_works(name, train):
    touch(f"{train}/{name}.jpg", "test1/{1,2,3,4}.jpg", "sampleSubmission.csv")
    (pattern,) = advised_patterns()
    assert advised_patterns("train") == [pattern]
    listing = read(label=pattern)
    assert tally(listing) == each(3, "train") and "4 in test1/" in notes(listing)


def test_one_flat_folder_of_named_files_stops_with_a_pattern():
    touch("pets/{great_dane,pug}_{1,2,3}.jpg")
    assert tally(read(label=advised_patterns()[0])) == each(3, "", "great_dane pug")


def test_a_pattern_does_not_make_classes_of_the_numbers_of_test_files():
    touch("{train,val}/{cat,dog}.{1,2,3}.jpg", "test/{1,2}.jpg")
    assert tally(read(label=r"^([^.]+)\.")) == each(3, "train validation")


def test_a_pattern_that_has_no_effect_is_refused():
    touch("{cat,dog}.{1,2,3}.jpg")
    write("labels.csv", ["path,label", "cat.1.jpg,cat"])
    with pytest.raises(DataError, match="matches no image"):
        read(label="^(bird)")
    with pytest.raises(ConfigError, match=r"data\.columns\.label"):
        read("labels.csv", label="^(cat)")


def test_a_flat_validation_folder_is_labelled_from_its_list():
    touch("train/{cat,dog}/images/{1,2,3}.JPEG", "{val,test}/images/x_{0,1,2,3,4,5}.JPEG")
    write("train/cat/cat_boxes.txt", ["1.JPEG\t0\t0\t63\t63"])
    write(
        "val/val_annotations.txt",
        [f"x_{n}.JPEG\t{('cat', 'dog')[n % 2]}\t0\t{n}\t9\t9" for n in range(6)],
    )
    write("wnids.txt", ["cat", "dog"])
    listing = read()
    assert tally(listing) == each(3, "train validation") and "6 in test/" in notes(listing)
    assert files(listing)[-1] == "val/images/x_5.JPEG" and listing.items[-1].label == "dog"


def test_files_of_other_types_are_counted():
    touch(PETS, "{cat,dog}/{1,2,3}.cr2", "bird/{1,2}.dcm", "README.md", "LICENSE")
    listing = read()
    assert tally(listing) == each(3, "")
    assert listing.notes == ("Left out 8 files, not read as images or labels: 6 .cr2, 2 .dcm.",)


@pytest.mark.parametrize("target", ["..", "../..", ".", "link", "../dog", "nowhere"])
def test_a_link_that_leads_back_is_passed_over(target):
    touch(PETS)
    Path("d/cat/link").symlink_to(target)
    listing = read()
    assert tally(listing) == each(3, "") and "Passed over cat/link (a " in notes(listing)


def test_links_to_other_folders_are_followed_and_system_folders_are_not():
    touch(f"store/{PETS}", "set/lost+found/1.jpg")
    for name in ("cat", "dog"):
        Path("d/set", name).symlink_to(f"../store/{name}")
    listing = read("set")
    assert tally(listing) == each(3, "") and "lost+found (a system folder)" in notes(listing)


def test_a_models_classes_settle_a_folder_of_one_class():
    touch("cat/{indoors,outdoors}/1.jpg")
    assert tally(read(known=("cat", "dog"))) == each(2, "", "cat")


def test_class_folders_can_be_multi_label():
    touch(PETS)
    assert read(task="multi_label").multi_label and not read().multi_label
