"""Model, evidence, query and prior files. The extension gives the format, and may be followed by .gz or .xz."""

import gzip
import io
import lzma
import math
import os
import secrets
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from . import _core
from ._core import FactorGraph, TexturePrior
from .errors import ParseError
from .results import Model

__all__ = ["read", "read_evidence", "read_model", "read_prior", "read_query", "write", "write_prior"]

FileName: TypeAlias = str | os.PathLike[str]

_ARCHIVES = {".gz": gzip, ".xz": lzma}


def _format(path: Path, given: str | None) -> str:
    plain = path.with_suffix("") if path.suffix.lower() in _ARCHIVES else path
    return (given or plain.suffix).lstrip(".").lower()


def _shown(path: Path) -> bytes:
    return os.fsencode(path)


@contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    try:
        with _ARCHIVES.get(path.suffix.lower(), io).open(path, "rb") as file:
            yield file
    except (gzip.BadGzipFile, zlib.error, lzma.LZMAError, EOFError) as error:
        raise ParseError(f"{path}: the archive is damaged: {error}") from None


def _save(path: Path, text: bytes) -> None:
    """The file appears whole or not at all. A link's target is written, and keeps its mode."""
    archive = _ARCHIVES.get(path.suffix.lower())
    content = archive.compress(text) if archive else text
    if path.exists() and not path.is_file():
        path.write_bytes(content)
        return
    target = path.resolve()
    part = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        part.write_bytes(content)
        if target.exists():
            shutil.copymode(target, part)
        part.replace(target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None  # Not under the name of the part.
    finally:
        with suppress(OSError):
            part.unlink()


def read_model(path: FileName, *, format: str | None = None, dtype: DTypeLike = np.float64) -> Model:
    """Reads a .qdm, .uai, .LG, .suai, .wcsp, .qubo, .bif or .cnf file, with what it holds beside the graph.

    `format` takes the place of the extension. What a file may not mean as it is read gives a `UserWarning`.
    """
    path = Path(path)
    with _reading(path) as file:
        return _core._read_model(file, _shown(path), _format(path, format), dtype)


def read(path: FileName, *, format: str | None = None, dtype: DTypeLike = np.float64) -> FactorGraph:
    """The graph of `read_model`, without the upper bound that a .wcsp file puts on the total."""
    return read_model(path, format=format, dtype=dtype).graph


def write(path: FileName, graph: FactorGraph, *, format: str | None = None, upper_bound: float = math.inf) -> None:
    """Writes a .qdm, .uai, .LG, .suai, .wcsp or .qubo file. `upper_bound` is for .wcsp."""
    path = Path(path)
    _save(path, _core._write_model(graph, _shown(path), _format(path, format), upper_bound))


def read_evidence(path: FileName, graph: FactorGraph) -> list[dict[int, int]]:
    """Each sample of a UAI evidence file, as `FactorGraph.observe` takes it."""
    path = Path(path)
    with _reading(path) as file:
        return _core._read_evidence(file, _shown(path), graph)


def read_query(path: FileName, graph: FactorGraph) -> NDArray[np.int32]:
    """The variables of a UAI query file, as `marginal_map` takes them."""
    path = Path(path)
    with _reading(path) as file:
        return _core._read_query(file, _shown(path), graph)


def read_prior(path: FileName) -> TexturePrior:
    """Reads a texture prior, as `write_prior` or quadrille-restore wrote it."""
    path = Path(path)
    with _reading(path) as file:
        return _core._read_prior(file, _shown(path))


def write_prior(path: FileName, prior: TexturePrior) -> None:
    """Writes a texture prior, as text that reads back exactly."""
    _save(Path(path), _core._write_prior(prior))
