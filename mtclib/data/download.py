"""Where data is: under a given root, under ``$MTCLIB_DATA``, or downloaded once and checked."""

import os
from functools import cache
from importlib.resources import files
from pathlib import Path

from mtclib.data.cache import cache_folder, writable


class MissingDataError(FileNotFoundError):
    """A public file is not on this machine and could not be downloaded."""


def own_copy(name: str, root: str | Path | None) -> Path:
    """The reader's copy of a data set that cannot be downloaded."""
    local = os.environ.get("MTCLIB_DATA")
    path = Path(root or f"{local}/{name}").expanduser()
    if root and not path.exists():
        raise FileNotFoundError(f"{root} does not exist.")
    if not root and not (local and path.exists()):
        raise FileNotFoundError(
            f"mtclib cannot download {name}. Give your own copy as root (--set data.root=PATH), "
            f"or put it in $MTCLIB_DATA/{name}."
        )
    return path


@cache
def registry() -> dict[str, list[str]]:
    """The SHA-256 sum and the address of every public file, by its path."""
    lines = files("mtclib.data").joinpath("checksums.txt").read_text("utf-8").splitlines()
    return {path: rest for path, *rest in map(str.split, lines)}


def public_names(collection: str) -> list[str]:
    """The files of a public collection."""
    prefix = f"{collection}/"
    return [name.removeprefix(prefix) for name in registry() if name.startswith(prefix)]


def public_file(collection: str, name: str, root: str | Path | None = None) -> Path:
    """Find ``collection/name`` under ``root`` if given, else ``$MTCLIB_DATA`` or the cache."""
    local = root or os.environ.get("MTCLIB_DATA")
    if local and (path := Path(local).expanduser() / collection / name).is_file():
        return path
    if root:
        raise MissingDataError(f"{path} does not exist. Leave out root to download it.")

    import pooch

    checksum, url = registry()[f"{collection}/{name}"]
    target = cache_folder() / collection / name
    if not target.exists():
        writable(target.parent)
    try:
        return Path(pooch.retrieve(url, checksum, target.name, target.parent))
    except OSError as error:
        raise MissingDataError(
            f"Could not download {url} ({type(error).__name__}). Connect to the internet, or set "
            f"MTCLIB_DATA to a folder that holds {collection}/{name}."
        ) from error
