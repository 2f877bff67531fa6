"""A program cannot use the kernel up for good."""

from support import QUICK, guest_program, twzsim


def test_deleted_contexts_give_their_memory_back():
    console = twzsim("run", guest_program("many_contexts.c"), *QUICK)["console"]
    assert console == "0 objects and 0 pages lost\n"


def test_resumable_views_cannot_keep_an_image_from_booting(tmp_path):
    command = ("run", guest_program("many_views.c"), *QUICK, "--nvm", tmp_path / "image")
    assert twzsim(*command)["console"] == "boot 1\nerror 28\n"
    assert twzsim(*command)["console"] == "boot 2\n"
