"""NVM images."""

import shutil
import struct

import pytest

from support import (
    QUICK,
    TESTS,
    every_cpu,
    guest_program,
    needs_busybox,
    program,
    refusal,
    released,
    settings,
    start,
    twzsim,
    wait_until,
)
from twzsim.store import nvm_image


def append(image, engine=QUICK, count=10):
    return twzsim("run", "journal", *engine, "--nvm", image, "--", count)["console"]


@every_cpu
def test_an_image_survives_reboots_and_moves_between_engines(engine, tmp_path):
    image = tmp_path / "nvm.img"
    assert [append(image, each) for each in (engine, QUICK, engine)] == [
        f"{n} entries\n" for n in (10, 20, 30)
    ]
    assert image.stat().st_size == 64 << 30
    assert image.stat().st_blocks * 512 < 1 << 20
    assert [path.name for path in tmp_path.iterdir()] == ["nvm.img"]


@every_cpu
def test_an_exit_saves_what_is_still_in_the_caches(engine, tmp_path):
    body = """
        long *count = twz_obj_open("count", TWZ_RW);
        twz_ntstore((uint64_t *)count + 64, count[64] + 1);
        return ++*count + count[64];"""
    words = ["run", program(tmp_path, body), *engine, "--nvm", tmp_path / "nvm.img"]
    assert [twzsim(*words, status=1)["exit_code"] for _ in range(2)] == [2, 4]


def test_an_image_of_format_1_opens(tmp_path):
    assert append(released("image-1", tmp_path), count=0) == "10 entries\n"


def test_a_checkpoint_of_format_1_is_restored(tmp_path):
    run = ["run", guest_program("outgrow.c"), *QUICK, "--nvm", released("checkpoint-1", tmp_path)]
    assert (
        twzsim(*run, *settings(checkpoint__interval="1s"))["console"] == "back at step 3 with 3\n"
    )


@needs_busybox
def test_a_file_system_of_format_1_is_mounted(tmp_path):
    image = released("pfs-1", tmp_path)
    run = ["run", shutil.which("busybox"), *QUICK, "--nvm", image]
    script = """cd /pfs; ls many | wc -l; stat -Lc '%a %u %g %h' link; cat many/a-name-*
        for path in link many; do stat -Lc '%x|%y|%z' $path | tr '|' '\\n' | uniq | wc -l; done"""
    found = twzsim("image", "check", image)["pfs"]
    for _ in ("the mount that changes it to format 2", "a later one"):
        said = twzsim(*run, "--", "sh", "-c", script)["console"].splitlines()
        assert said == ["501", "640 3 4 2", *map(str, range(1, 3001)), "1", "1"]
        assert twzsim("image", "check", image)["pfs"] == found


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda data: data[:-4096], "truncated"),
        (lambda data: data[:100], "truncated"),
        (lambda data: b"", "not a twzsim NVM image"),
        (lambda data: b"PK" + data[2:], "not a twzsim NVM image"),
        (lambda data: data[:8] + struct.pack("<Q", 2) + data[16:], "later twzsim"),
        (lambda data: data[:40] + b"\x01" + data[41:], "damaged"),
    ],
)
def test_a_bad_image_is_refused_and_untouched(spoil, cause, tmp_path):
    image = tmp_path / "nvm.img"
    bad = spoil(nvm_image.superblock(2 << 20, 0).ljust(2 << 20, b"\0"))
    image.write_bytes(bad)
    assert cause in refusal("run", "journal", *QUICK, "--nvm", image)
    assert image.read_bytes() == bad


def test_an_images_size_cannot_change(tmp_path):
    twzsim("run", "journal", *QUICK, "--nvm", tmp_path / "a", *settings(nvm__size="2MiB"))
    assert append(tmp_path / "a") == "20 entries\n"
    assert "cannot change" in refusal(
        "run", "journal", "--nvm", tmp_path / "a", *settings(nvm__size="4MiB")
    )


def test_one_writer_at_a_time_and_a_kill_leaves_the_last_image(tmp_path):
    image = tmp_path / "nvm.img"
    append(image)
    body = """
        volatile long *head = twz_obj_open("journal", TWZ_RW);
        *head = -1;
        twz_persist(head, 8);
        twz_printf("spoilt");
        for (;;) head[1]++;"""
    writer = start(
        "run", program(tmp_path, body), *QUICK, "--nvm", image, "--out", tmp_path / "out"
    )
    try:
        wait_until((tmp_path / "out/console").exists, "the first run")
        (tmp_path / "link").symlink_to(image)
        assert "another run" in refusal("run", "journal", *QUICK, "--nvm", tmp_path / "link")
    finally:
        writer.kill()
        writer.communicate()
    assert append(image) == "20 entries\n"


def test_a_failed_save_leaves_the_last_image(tmp_path):
    image = tmp_path / "nvm.img"
    append(image)
    with pytest.raises(FileNotFoundError):
        nvm_image.commit(image, nvm_image.read_pages(tmp_path / "absent.pages"))
    assert append(image) == "20 entries\n"


def test_a_store_through_a_stale_translation_reaches_the_image(tmp_path):
    body = """
        twz_id id;
        if (twz_name_resolve("/word", &id) != 0) {
            uint64_t *fresh = twz_obj_new(TWZ_RW | TWZ_PERSISTENT);
            fresh[1024] = 1;
            return twz_obj_id(fresh, &id) | twz_name_bind("/word", id);
        }
        volatile uint64_t *word = (uint64_t *)twz_obj_map(id, TWZ_RW) + 1024;
        twz_module module;
        TWZ_CHECK(twz_load_protected("service", &module) == 0);
        uint64_t old = *word;
        serve_at(module, CLEAR_PAGE_BITS, (uintptr_t)word, 1);
        *word = old + 1;
        twz_printf("%lu", old);
        return (serve_at(module, SET_PAGE_BITS, (uintptr_t)word, 1) & 1) == 0;"""
    program(tmp_path, body, f'#include "{TESTS}/lib/service.h"')
    module = f'[modules.service]\nsources = ["{TESTS}/lib/service.c"]\ntrusted = true'
    (tmp_path / "workload.toml").write_text(f'sources = ["program.c"]\n{module}')
    # The modelled TLB has lost the page by then, and the emulator's own has not.
    words = [*QUICK, "--nvm", tmp_path / "nvm.img"]
    words += settings(dtlb__entries=2, dtlb__ways=2, stlb__entries=0)
    assert [twzsim("run", tmp_path, *words)["console"] for _ in range(3)] == ["", "1", "2"]
