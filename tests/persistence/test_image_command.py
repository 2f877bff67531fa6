"""twzsim image, against images that the guest writes and then reads back."""

import random
import shutil
from contextlib import suppress

import pytest

from support import QUICK, both_engines, guest_program, refusal, settings, text, twzsim
from twzsim.errors import InputError
from twzsim.store import images, medium, names, nvm_image
from twzsim.store.allocator import USE
from twzsim.store.objects import Store

SMALL = 4 << 20


def shelf(image, *words, engine=QUICK):
    machine = [] if image.exists() else settings(nvm__size=SMALL)
    return twzsim("run", guest_program("shelf.c"), *engine, *machine, "--nvm", image, "--", *words)[
        "console"
    ]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    image = tmp_path_factory.mktemp("image") / "original.img"
    shelf(image, "make", 10)
    return image


@pytest.fixture
def image(original, tmp_path):
    return shutil.copy(original, tmp_path / original.name)


def test_list_shows_objects_and_fots(image):
    objects = {each["id"]: each for each in twzsim("image", "list", image)["objects"]}
    (top,) = twzsim("image", "list", image, "shelf")["objects"]
    assert top == objects[top["id"]]
    assert [(each["index"], each["rights"], each["present"]) for each in top["fot"]] == [
        (1, "r--", True),
        (2, "rw-", True),
        (3, "r--", True),
        (5, "r--", True),
    ]
    assert top["fot"][3]["name"] == "/named/item"
    (replaced,) = (id for id, each in objects.items() if each["tied_to"] == [top["id"]])
    assert top["fot"][2]["target"] in objects.keys() - {replaced}
    paths = sorted(path for each in objects.values() for path in each["paths"])
    assert paths == ["/", "/named", "/named/item"]
    printed = text("image", "list", image)
    assert f"2  rw-  {top['fot'][1]['target']}" in printed


@both_engines
def test_a_copied_object_resolves_with_no_fix_up(engine, image, tmp_path):
    # The same program made the target's own objects, so their IDs would be the first to collide.
    other = tmp_path / "other.img"
    shelf(other, "churn", 100)
    done = twzsim("image", "copy", image, other, "shelf", "--reachable")
    assert (len(done["copied"]), done["absent_targets"]) == (5, [])
    assert shelf(other, "show", engine=engine) == "10 11 12 13 "
    for each, name in ((image, "a"), (other, "b")):
        images.export(each, "shelf", tmp_path / name, None, False)
    assert list(nvm_image.data_pages(tmp_path / "a")) == list(nvm_image.data_pages(tmp_path / "b"))
    shelf(other, "churn", 70)
    assert twzsim("image", "check", other)["object_count"] == 34 + 5 + 2 + 24


def test_a_copy_alone_names_the_targets_that_are_missing(image, tmp_path):
    done = twzsim("image", "copy", image, tmp_path / "new.img", "shelf")
    (top,) = images.listing(tmp_path / "new.img", [])["objects"]
    assert done["absent_targets"] == sorted(each["target"] for each in top["fot"][:3])
    assert not any(each["present"] for each in top["fot"])
    images.copy(image, tmp_path / "new.img", [*done["absent_targets"], "/named"], False, False)
    assert shelf(tmp_path / "new.img", "show") == "10 11 12 13 "


def test_replacing_frees_the_old_object_at_the_next_boot(image, tmp_path):
    other = tmp_path / "other.img"
    shelf(other, "make", 20)
    words = ["image", "copy", image, other, "shelf", "--reachable"]
    before = other.read_bytes()
    assert "--replace" in refusal(*words)
    assert other.read_bytes() == before
    twzsim(*words, "--replace")
    count = images.verify(other)["object_count"]
    assert shelf(other, "show") == "10 11 12 13 "
    assert images.verify(other)["object_count"] == count - 1


def test_files_go_in_and_out(image, tmp_path):
    data = b"hello\0" + random.Random(1).randbytes(300_000) + bytes(9000) + b"end"
    (tmp_path / "in").write_bytes(data)
    twzsim("image", "import", image, tmp_path / "in", "/named/é [x]/file")
    assert shelf(image, "cat", "/named/é [x]/file") == "hello"
    words = ["image", "export", image, "/named/é [x]//file", tmp_path / "out"]
    twzsim(*words, "--size", len(data))
    assert (tmp_path / "out").read_bytes() == data
    assert "--replace" in refusal(*words)
    assert "image itself" in refusal(*words[:-1], image, "--replace")


def test_an_exported_object_keeps_its_fot(image, tmp_path):
    twzsim("image", "export", image, "shelf", tmp_path / "shelf")
    assert (tmp_path / "shelf").stat().st_blocks * 512 < 1 << 20
    twzsim("image", "import", image, tmp_path / "shelf", "shelf", "--replace")
    assert shelf(image, "show") == "10 11 12 13 "


def test_binding_a_name_leaves_a_directorys_twin_alone(image, tmp_path):
    shelf(image, "twin", "/named", "/twin")
    images.export(image, "/twin", tmp_path / "before", None, False)
    images.import_file(image, tmp_path / "before", "/named/more", False, SMALL)
    images.export(image, "/twin", tmp_path / "after", None, False)
    assert (tmp_path / "after").read_bytes() == (tmp_path / "before").read_bytes()
    assert images.listing(image, ["/named/more"])["objects"]


def test_refusals_change_nothing(image, tmp_path):
    shelf(image, "context")
    (context,) = (o["id"] for o in images.listing(image, [])["objects"] if "context" in o["flags"])
    big = tmp_path / "big"
    big.write_bytes(b"x" * SMALL)
    before = image.read_bytes()
    for words, cause in [
        (["import", image, big], "too little room"),
        (["import", image, __file__, "/named/item/below"], "not a directory"),
        (["import", image, __file__, "/named", "--replace"], "is a directory"),
        (["import", big, __file__], "not a twzsim NVM image"),
        (["list", image, "shelves"], "no object shelves"),
        (["list", tmp_path / "absent"], "there is no image"),
        (["copy", image, tmp_path / "new", context], "security context"),
        (["copy", image, image, "shelf", "--replace"], "same image"),
    ]:
        assert cause in refusal("image", *words)
    with nvm_image.exclusive(image, SMALL, 0):
        assert "another run" in refusal("image", "import", image, __file__)
    assert image.read_bytes() == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["big", image.name]


def test_a_wrong_reference_count_is_damage(image):
    with medium.opened(image, "") as contents:
        store = Store(contents)
        frame, *_ = store.frames(store.visible[names.hashed("shelf")]).values()
        contents.write(store.allocator.descriptor(store.allocator.frames.index(frame)) + USE, 2)
        nvm_image.commit(image, contents.changed.items())
    for words in (["check", image], ["import", image, __file__]):
        assert "has 1 uses, and its allocator counts 2" in refusal("image", *words)
    crashed = twzsim("crash", "journal", "--nvm", image, "--cuts", 1, "--check-store", status=1)
    assert "allocator counts 2" in crashed["violations"][0]["failure"]


def test_garbage_in_an_image_is_an_error_and_never_a_crash(image, tmp_path):
    generator = random.Random(1)
    data = image.read_bytes()
    places = [
        start + inside
        for start, page in nvm_image.data_pages(image)
        for inside in range(0, len(page), 8)
        if start and any(page[inside : inside + 8])
    ]
    listed = 0
    for _ in range(200):
        place, other = generator.sample(places, 2)
        word = generator.choice([data[other : other + 8], generator.randbytes(8), bytes(8)])
        image.write_bytes(data[:place] + word + data[place + 8 :])
        with suppress(InputError):
            listed += bool(images.listing(image, []))
    assert 20 < listed < 180
