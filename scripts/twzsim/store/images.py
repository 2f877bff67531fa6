"""What `twzsim image` does. Each function gives its JSON document."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from twzsim.base import abi
from twzsim.errors import InputError
from twzsim.machine import presets
from twzsim.store import attributes, check, checkpoint, fot, medium, names, nvm_image, pfs
from twzsim.store.nvm_image import PAGE
from twzsim.store.objects import BASE, OBJECT_SIZE, Flag, Object, Store

_RIGHTS = {Flag.READ: "r", Flag.WRITE: "w", Flag.EXEC: "x"}
_LIFETIME = Flag.DELETED | Flag.RESUMABLE  # they depend on ties and threads, which are not copied


@contextmanager
def _reading(image: Path) -> Iterator[Store]:
    if not image.exists():
        raise InputError(f"there is no image {image}")
    nvm_image.size_of(image)
    with medium.opened(image, str(image)) as contents:
        yield check.checked(contents)


@contextmanager
def _writing(image: Path, size: int) -> Iterator[Store]:
    """All changes take effect together, at the end. `size` is for an image that is new."""
    path = image.resolve()
    if path.exists():
        nvm_image.size_of(image)
    pfs_size = presets.machine().number("pfs.size")
    with nvm_image.exclusive(path, size, pfs_size), _reading(image) as store:
        yield store
        nvm_image.commit(path, store.medium.changed.items())


def _find(store: Store, text: str, paths: dict[str, names.Binding]) -> Object:
    id = names.id_of(text, paths)
    if id is None or id not in store.visible:
        raise InputError(f"{store.medium.name} has no object {text}")
    return store.visible[id]


def _hex(id: int | None) -> str | None:
    return None if id is None else f"{id:032x}"


def _rights(flags: Flag) -> str:
    return "".join(letter if flag in flags else "-" for flag, letter in _RIGHTS.items())


def _describe(store: Store, each: Object, paths: dict[str, names.Binding]) -> dict[str, Any]:
    def present(entry: fot.Entry) -> bool | None:
        if entry.name is None:
            return entry.target in store.visible
        return None if entry.resolver else _named_path(entry) in paths

    return {
        "id": _hex(each.id),
        "rights": _rights(each.flags),
        "flags": [str(flag.name).lower() for flag in each.flags if flag not in _RIGHTS],
        "owner": _hex(each.owner or None),
        "pages": len(store.frames(each)),
        "fot": [
            vars(entry)
            | {"rights": _rights(entry.rights), "target": _hex(entry.target)}
            | {"present": present(entry)}
            for entry in fot.entries(store, each)
        ],
    }


def _named_path(entry: fot.Entry) -> str | None:
    """What the default resolver would look up."""
    if entry.name is None or entry.resolver:
        return None
    return "/" + "/".join(filter(None, entry.name.split("/")))


def listing(image: Path, wanted: Sequence[str]) -> dict[str, Any]:
    with _reading(image) as store:
        paths = names.paths(store)
        chosen = [_find(store, text, paths) for text in wanted] or store.objects
        found = {each.record: _describe(store, each, paths) for each in chosen}
        for each in found.values():
            each |= {"paths": [], "tied_to": []}
        for path, binding in paths.items():
            if binding.id in store.visible and store.visible[binding.id].record in found:
                found[store.visible[binding.id].record]["paths"].append(path)
        ids = {each.record: each.id for each in store.objects}
        for _, tied, holder in store.ties():
            if tied in found:
                found[tied]["tied_to"].append(_hex(ids[holder]))
        return _summary(store) | {"objects": list(found.values())}


def _summary(store: Store) -> dict[str, Any]:
    contents = store.medium
    found = checkpoint.unfinished(contents)
    return {
        "size": contents.size,
        "boots": contents.boot_count,
        "object_count": len(store.objects),
        "checkpoint": found and found.version,
    }


def verify(image: Path) -> dict[str, Any]:
    with _reading(image) as store:
        return _summary(store) | {"pfs": vars(pfs.checked(store.medium))}


def forget(image: Path) -> dict[str, Any]:
    nvm_image.size_of(image)
    with _writing(image, 0) as store:
        if (found := checkpoint.unfinished(store.medium)) is None:
            raise InputError(f"{image} holds no checkpoint")
        checkpoint.forget(store.medium)
        return _summary(store) | {"forgotten": found.version}


def export(image: Path, text: str, file: Path, size: int | None, replace: bool) -> dict[str, Any]:
    if size is not None and size > OBJECT_SIZE - BASE:
        raise InputError(f"--size is at most {OBJECT_SIZE - BASE} bytes, a whole object")
    if os.path.lexists(file) and not replace:
        raise InputError(f"{file} exists; --replace overwrites it")
    if file.exists() and (not file.is_file() or (image.exists() and file.samefile(image))):
        raise InputError(f"{file} is the image itself, or no regular file")
    if not os.access(file.resolve().parent, os.W_OK):
        raise InputError(f"cannot write {file}: its folder is missing or read-only")
    with _reading(image) as store:
        found = _find(store, text, names.paths(store))
        whole = attributes.file_size(store, found) if size is None else None
        if whole is not None:
            parts = attributes.file_pages(store, found)
            data = ((at, page[: whole - at]) for at, page in parts if at < whole)
            nvm_image.write_sparse(file.resolve(), whole, data)
            return {"id": _hex(found.id), "bytes": whole}
        if size is None:
            size = max(store.frames(found), default=0) + PAGE - BASE
        pages = (
            (offset - BASE, page[: size + BASE - offset])
            for offset, page in store.pages(found)
            if BASE <= offset < BASE + size
        )
        nvm_image.write_sparse(file.resolve(), size, pages)
        return {"id": _hex(found.id), "bytes": size}


def _make_room(store: Store, id: int | None, text: str | None, replace: bool) -> None:
    if id in store.visible and not replace:
        raise InputError(f"{store.medium.name} already has {text}; --replace overwrites it")


def import_file(
    image: Path, file: Path, text: str | None, replace: bool, size: int
) -> dict[str, Any]:
    if not file.is_file() or not os.access(file, os.R_OK):
        raise InputError(f"{file} is no readable, regular file")
    length = file.stat().st_size
    # What an object's export can be stays a whole object, which brings its own metadata.
    is_file = (text or "").startswith("/") and not attributes.PART < length <= OBJECT_SIZE - BASE
    if length > OBJECT_SIZE - BASE and not is_file:
        raise InputError(
            f"{file} is larger than an object's {OBJECT_SIZE - BASE} bytes; give it a path"
        )
    if length > abi.FILE_SIZE_LIMIT:
        raise InputError(f"{file} is larger than a file's {abi.FILE_SIZE_LIMIT >> 30} GiB")
    if text is not None and (names.id_of(text, {}) == 0 or not text.strip("/")):
        raise InputError(f"an object cannot be named {text!r}")
    with _writing(image, size) as store:
        paths = names.paths(store)
        id = None if text is None else names.id_of(text, paths)
        _make_room(store, id, text, replace)
        if names.Binding(id or 0, abi.KIND_DIRECTORY) in paths.values():
            raise InputError(f"{text} is a directory")
        added = store.add(id or names.fresh_id())
        parts = (
            attributes.make_file(store, added, length, file.stat().st_mode) if is_file else [added]
        )
        for offset, page in nvm_image.data_pages(file):
            number, within = divmod(offset, attributes.PART) if is_file else (0, offset)
            store.write(parts[number], BASE + within, page)
        if text is not None and id is None:
            names.bind(store, text, names.Binding(added.id))
    return {"id": _hex(added.id), "bytes": length}


def _selection(
    store: Store, wanted: Sequence[str], reachable: bool
) -> tuple[list[Object], dict[str, names.Binding]]:
    """The objects, and the paths to bind. A directory stands for all that is below it."""
    paths = names.paths(store)
    directories = {each.id for each in paths.values() if each.kind == abi.KIND_DIRECTORY}
    bound: dict[str, names.Binding] = {}
    queue: list[int] = []

    def take_path(top: str) -> None:
        below = [path for path in paths if path.startswith(top.rstrip("/") + "/")]
        for path in [top, *below] if top in paths else []:
            bound[path] = paths[path]
            queue.extend([] if paths[path].id in directories else [paths[path].id])

    for text in wanted:
        found = _find(store, text, paths)
        if names.is_path(text):
            take_path(names.normal(text))
        else:
            queue.append(found.id)
    chosen: dict[int, Object] = {}
    for id in queue:
        if id in store.visible and id not in chosen:
            chosen[id] = store.visible[id]
            for entry in fot.entries(store, chosen[id]) if reachable else ():
                if entry.target is not None:
                    queue.append(entry.target)
                elif (path := _named_path(entry)) and path not in bound:
                    take_path(path)
    return list(chosen.values()), bound


def copy(
    source: Path, target: Path, wanted: Sequence[str], reachable: bool, replace: bool
) -> dict[str, Any]:
    with _reading(source) as origin:
        chosen, bound = _selection(origin, wanted, reachable)
        for each in chosen:
            if Flag.CONTEXT in each.flags:
                raise InputError(
                    f"{_hex(each.id)} is a security context, whose grants hold only in its image"
                )
        if target.exists() and target.samefile(source):
            raise InputError(f"{source} and {target} are the same image")
        with _writing(target, origin.medium.size) as store:
            # A lock counts as free if it is from another boot, so the source's must not recur.
            store.medium.boot_count = max(store.medium.boot_count, origin.medium.boot_count)
            for each in chosen:
                _make_room(store, each.id, _hex(each.id), replace)
                added = store.add(each.id, Flag(each.flags & ~int(_LIFETIME)), each.owner)
                for number, part in enumerate([each, *attributes.later_parts(origin, each)]):
                    copied = attributes.add_part(store, added, number) if number else added
                    for offset, page in origin.pages(part):
                        store.write(copied, offset, page)
            _bind_all(store, bound, replace)
            absent = {
                entry.target
                for each in chosen
                for entry in fot.entries(origin, each)
                if entry.target is not None and entry.target not in store.visible
            }
    return {
        "copied": [_hex(each.id) for each in chosen],
        "paths": list(bound),
        "absent_targets": [_hex(id) for id in sorted(absent)],
    }


def _bind_all(store: Store, bound: dict[str, names.Binding], replace: bool) -> None:
    """Directories are merged with the target's own."""
    had = names.paths(store)
    for path, binding in bound.items():
        is_directory = binding.kind == abi.KIND_DIRECTORY
        if path in had and (had[path].kind == abi.KIND_DIRECTORY) != is_directory:
            raise InputError(f"{path} is a directory in only one of the images")
        if is_directory:
            names.make_directories(store, path)
        elif had.get(path) != binding:
            _make_room(store, had[path].id if path in had else None, path, replace)
            names.bind(store, path, binding)
