"""Files on disk or behind an fsspec URL."""

import os
import posixpath
import re
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import fsspec

from lci_dask.errors import InputError


def without_credentials(text: str) -> str:
    return re.sub(r"(?<=://)[^/@\s]*@", "", text)


@dataclass(frozen=True)
class Place:
    """A file or folder that any worker can be sent to."""

    fs: Any
    path: str  # absolute
    label: str  # as the user wrote it, for messages

    @classmethod
    def of(cls, location: str) -> Self:
        label = without_credentials(location)
        try:
            fs, path = fsspec.core.url_to_fs(location)
        except (ImportError, ValueError) as error:
            raise InputError(f"{label}: {error}") from None
        return cls(fs, path.rstrip("/") or "/", label)

    def __truediv__(self, name: str) -> Self:
        return type(self)(
            self.fs, posixpath.join(self.path, name), posixpath.join(self.label, name)
        )

    @property
    def name(self) -> str:
        return posixpath.basename(self.path)

    @property
    def is_local(self) -> bool:
        return "file" in self.fs.protocol

    def exists(self) -> bool:
        return bool(self.fs.exists(self.path))

    def holds(self, other: "Place") -> bool:
        """Whether `other` is this place or lies within it."""
        resolve = os.path.realpath if self.is_local else str
        return self.fs == other.fs and Path(resolve(other.path)).is_relative_to(resolve(self.path))

    def matching(self, pattern: str) -> list[Self]:
        """The files of this folder that a relative glob names, such as `data/part-*.parquet`."""
        folder, name = posixpath.split(pattern)
        parent = self / folder if folder else self
        if not self.fs.isdir(parent.path):
            return []
        names = (posixpath.basename(path) for path in self.fs.ls(parent.path, detail=False))
        return [parent / found for found in sorted(names) if Path(found).match(name)]

    def stamp(self) -> tuple[int, str]:
        """The size, and the ETag or modification time."""
        info = self.fs.info(self.path)
        keys = ("ETag", "etag", "mtime", "LastModified", "created")
        return info["size"], next((str(info[key]) for key in keys if key in info), "")

    def read(self) -> bytes:
        return bytes(self.fs.cat_file(self.path))

    def write(self, content: bytes) -> None:
        """All of it or nothing: a reader never sees a part."""
        if not self.is_local:
            self.fs.pipe_file(self.path, content)
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{uuid.uuid4().hex}.partial")
        try:
            draft.write_bytes(content)
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def remove(self) -> None:
        self.fs.rm_file(self.path)


@contextmanager
def reading(place: Place, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a message that names the file."""
    damage: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *faults)
    try:
        yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{place.label}: no such file or folder. Check the path.") from None
    except (PermissionError, IsADirectoryError) as error:
        raise InputError(f"{place.label} cannot be opened: {error.strerror}.") from None
    except damage as error:
        cause = " ".join(without_credentials(str(error)).split())[:300].rstrip(".")
        raise InputError(
            f"{place.label} cannot be read as {kind} ({cause}). "
            "If it is truncated or damaged, copy or export it again."
        ) from None


def read_toml(place: Place) -> dict[str, Any]:
    with reading(place, "UTF-8 text"):
        text = place.read().decode("utf-8-sig")
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{place.label} is not valid TOML: {error}.") from None
