"""Files on disk or behind an fsspec URL."""

import os
import posixpath
import re
import sys
import tomllib
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import fsspec

from lci_dask.errors import InputError

_CREDENTIALS = re.compile(
    # A user, with any password: those of object stores may hold a slash.
    r"(?<=://)(?:[^/\s]*@|[^/:@\s]+:(?!\d+/|/)[^@\s]*@)"
    # A query, which is where signed URLs and tokens go.
    r"|\?[\w.%-]+=[^\s'\"]*[^\s'\":.,)]"
)


def without_credentials(text: str) -> str:
    return re.sub(r"://\S+", lambda url: _CREDENTIALS.sub("", url[0]), text)


def scrubbed(value: Any) -> Any:
    """A JSON value without credentials, at any depth."""
    if isinstance(value, Mapping):
        return {key: scrubbed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(scrubbed, value))
    return without_credentials(value) if isinstance(value, str) else value


def storage_faults() -> tuple[type[Exception], ...]:
    """What a file system raises. S3's client has its own errors for endpoints and credentials."""
    s3 = sys.modules.get("botocore.exceptions")
    return (OSError, s3.BotoCoreError, s3.ClientError) if s3 else (OSError,)


@dataclass(frozen=True)
class Place:
    """A file or folder that any worker can be sent to."""

    # Dask logs the arguments of a task that fails, and these two may hold credentials.
    fs: Any = field(repr=False)
    path: str = field(repr=False)  # absolute
    label: str  # as the user wrote it, for messages
    # Called before each change to a file here, and raises if the right to make it has lapsed.
    fence: Callable[[], None] | None = field(default=None, repr=False, compare=False)

    @classmethod
    def of(cls, location: str) -> Self:
        label = without_credentials(location)
        try:
            # Other processes write here too, so a remembered listing would soon be wrong.
            fs, path = fsspec.core.url_to_fs(location, use_listings_cache=False)
        except (ImportError, ValueError) as error:
            raise InputError(f"{label}: {error}") from None
        return cls(fs, path.rstrip("/") or "/", label)

    def __truediv__(self, name: str) -> Self:
        return replace(
            self, path=posixpath.join(self.path, name), label=posixpath.join(self.label, name)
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
        if self.fence:
            self.fence()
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

    def create(self, content: bytes) -> None:
        """Of several callers one succeeds, and the rest get FileExistsError."""
        if not self.is_local:
            try:
                self.fs.pipe_file(self.path, content, mode="create")
            except OSError as error:
                # Stores word a failed condition in several ways.
                raise (FileExistsError(self.label) if self.exists() else error) from None
            return
        target = Path(self.path)
        target.parent.mkdir(parents=True, exist_ok=True)
        with target.open("xb", buffering=0) as file:
            try:
                file.write(content)
            except OSError:
                target.unlink()
                raise

    def remove(self) -> None:
        if self.fence:
            self.fence()
        self.fs.rm_file(self.path)


@contextmanager
def opening(place: Place) -> Iterator[None]:
    """An object store's refusal does not say what it refused."""
    try:
        yield
    except PermissionError as error:
        remedy = "" if place.is_local else " Check your credentials."
        raise InputError(
            f"{place.label} cannot be opened: {error.strerror or error}.{remedy}"
        ) from None


@contextmanager
def reading(place: Place, kind: str, *faults: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into a message that names the file."""
    damage: tuple[type[Exception], ...] = (OSError, EOFError, ValueError, *faults)
    try:
        with opening(place):
            yield
    except InputError:
        raise
    except FileNotFoundError:
        raise InputError(f"{place.label}: no such file or folder. Check the path.") from None
    except IsADirectoryError as error:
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
