"""`save` and `load`. A file is an uncompressed ZIP of a JSON manifest and `.npy` arrays."""

import copy
import errno
import json
import math
import os
import secrets
import stat
import warnings
import zipfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from scipy import sparse

from .. import __version__
from .._core.callers import caller_level
from .._core.estimator import Estimator
from .._core.portable import FORMAT, LoadError, Portable, blank, check_format, public_class
from .._core.types import Array

MANIFEST = "fastnn.json"
BIT_GENERATORS = ("MT19937", "PCG64", "PCG64DXSM", "Philox", "SFC64")
STORED_KINDS = "biufUSMm"
CHUNK = 1 << 16  # bytes read at a time, so that they are checked and copied in the cache


def _encode(value: Any, arrays: list[Array]) -> Any:
    """JSON's own types stand for themselves. All else is an object whose one key names its type."""
    kind = type(value)
    if kind is float and not math.isfinite(value):
        return {"float": str(value)}
    if value is None or kind in (bool, int, float, str):
        return value
    if kind is list:
        return [_encode(each, arrays) for each in value]
    if isinstance(value, str):  # an array would drop the trailing NULs of NumPy's own
        return str.__str__(value)
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.generic):
        return {"scalar": _encode(np.asarray(value), arrays)}
    if isinstance(value, Portable) and kind is public_class(kind.__name__):
        state = value.__getstate__()
        if state["attributes"].get("callback") is not None:
            warnings.warn(
                "A file holds no code, so the callback is left out.", stacklevel=caller_level()
            )
            state["attributes"]["callback"] = None
        return {"model": [kind.__name__, _encode(state, arrays)]}
    if isinstance(value, Mapping):
        return {"dict": [[_encode(k, arrays), _encode(v, arrays)] for k, v in value.items()]}
    if isinstance(value, Sequence):
        return {"tuple": [_encode(each, arrays) for each in value]}
    if sparse.issparse(value):
        value = sparse.csr_array(value)
        return {"csr": _encode([value.data, value.indices, value.indptr, value.shape], arrays)}
    if isinstance(value, np.random.RandomState):
        return {"random_state": _encode(value.get_state(legacy=False), arrays)}
    if isinstance(value, np.random.Generator):
        return {"generator": _encode(value.bit_generator.state, arrays)}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.dtype.kind not in STORED_KINDS:
            return {"objects": _encode([array.shape, array.ravel().tolist()], arrays)}
        arrays.append(array)
        return {"array": [len(arrays) - 1, array.dtype.str, list(array.shape)]}
    raise TypeError(
        f"fastnn.save cannot store a {kind.__name__}, only fastnn's own models and data."
    )


def _read_array(archive: zipfile.ZipFile, number: int, code: str, shape: list[int]) -> Array:
    """Not `npy.read_array`, which would allocate whatever the header claims."""
    member = archive.NameToInfo.pop(f"{number}.npy")  # once only, so the file's size bounds memory
    with archive.open(member) as stream:
        if npy.read_magic(stream) != (1, 0):
            raise ValueError(f"array {number} is not in version 1.0 of NumPy's format")
        stored_shape, fortran, dtype = npy.read_array_header_1_0(stream)
        if dtype.kind not in STORED_KINDS:
            raise ValueError(f"array {number} is not of numbers or text")
        claimed = dtype.str, stored_shape, math.prod(stored_shape) * dtype.itemsize
        if claimed != (code, tuple(shape), member.file_size - stream.tell()):
            raise ValueError(f"array {number} is not what the manifest says")
        array = np.empty(shape, dtype, "F" if fortran else "C")
        raw = array.ravel("A").view(np.uint8).data if array.nbytes else memoryview(b"")
        for done in range(0, array.nbytes, CHUNK):
            raw[done : done + CHUNK] = stream.read(CHUNK)
    return array.astype(dtype.newbyteorder("="), copy=False)


def _write_array(archive: zipfile.ZipFile, number: int, array: Array) -> None:
    with archive.open(f"{number}.npy", "w", force_zip64=True) as stream:
        npy.write_array_header_1_0(stream, npy.header_data_from_array_1_0(array))
        stream.write(array.ravel("A").view(np.uint8).data if array.nbytes else b"")


def _random(state: dict[str, Any], kind: str) -> Any:
    name = BIT_GENERATORS[BIT_GENERATORS.index(state["bit_generator"])]
    bits = getattr(np.random, name)(0)
    # NumPy takes these indices into the state on trust.
    if not (0 <= state["state"].get("pos", 0) <= 624 and 0 <= state.get("buffer_pos", 0) <= 4):
        raise ValueError("a random generator's position is out of range")
    bits.state = state
    if len(set(copy.deepcopy(bits).random_raw(2000)[-8:])) == 1:  # rejection sampling would hang
        raise ValueError("a random generator is stuck")
    if kind == "generator":
        return np.random.Generator(bits)
    generator = np.random.RandomState(bits)
    generator.set_state(state)
    return generator


def _decode(value: Any, fetch: Callable[..., Array]) -> Any:
    if isinstance(value, list):
        return [_decode(each, fetch) for each in value]
    if not isinstance(value, dict):
        return value
    ((kind, content),) = value.items()
    content = _decode(content, fetch)
    match kind:
        case "array":
            return fetch(*content)
        case "float":
            return float(content)
        case "bytes":
            return bytes.fromhex(content)
        case "scalar":
            return content[()]
        case "dict":
            return dict(content)
        case "tuple":
            return tuple(content)
        case "objects":
            return np.fromiter(content[1], object).reshape(content[0])
        case "csr":
            matrix = sparse.csr_array(tuple(content[:3]), shape=content[3])
            matrix.check_format(full_check=True)
            return matrix
        case "random_state" | "generator":
            return _random(content, kind)
        case "model":
            model = blank(content[0])
            model.__setstate__(content[1])
            wanted = model._parameter_names() if isinstance(model, Estimator) else ()
            if lacking := [name for name in wanted if name not in vars(model)]:
                raise ValueError(f"the parameters {lacking} are missing")
            return model
    raise ValueError(f"{kind!r} is no known type")


def _replaceable(path: str | os.PathLike[str]) -> os.stat_result | None:
    """The status of the file that is there, if any. Renaming over it would ask no permission."""
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        code = errno.EISDIR if stat.S_ISDIR(status.st_mode) else errno.EINVAL
        raise OSError(code, "Not a regular file, so it is left as it is")
    if not (status.st_mode & 0o222 and os.access(path, os.W_OK)):  # root has access to any file
        raise OSError(errno.EACCES, "The file is read-only, so it is left as it is")
    return status


@contextmanager
def _replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """A draft, which takes the place of `path` once it is whole and on the disk."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".fastnn-{secrets.token_hex(8)}.part"
    try:
        old = _replaceable(path)
        with open(draft, "xb") as file:
            if old:
                with suppress(OSError):  # only root may give a file away
                    os.fchown(file.fileno(), -1, old.st_gid)
                    os.fchown(file.fileno(), old.st_uid, -1)
                os.fchmod(file.fileno(), stat.S_IMODE(old.st_mode))
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None  # not the draft's
    finally:
        with suppress(OSError):
            draft.unlink()
    with suppress(OSError):  # some file systems cannot sync a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)  # or a power cut could undo the renaming
        finally:
            os.close(folder)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model to one file, with all that it needs to go on training.

    The file appears whole or not at all, so a failure never harms an older one at that path.
    A model that `load` would refuse raises ValueError here. A path that names a read-only file, or
    anything but a regular file, raises OSError.

    Parameters
    ----------
    model : any of fastnn's models or problems
        A `callback` is left out, with a warning.
    path : str or path-like
        Used exactly as given. The usual suffix is ".fastnn".

    Examples
    --------
    >>> import tempfile
    >>> import fastnn
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     fastnn.save(fastnn.Neuron.AND(), f"{folder}/and.fastnn")
    ...     fastnn.load(f"{folder}/and.fastnn").bias
    -1.5
    """
    if type(model) is not public_class(type(model).__name__):
        raise TypeError(
            f"fastnn.save takes one of fastnn's own models and then a path, not a "
            f"{type(model).__name__}. Pickle a pipeline or a subclass."
        )
    arrays: list[Array] = []
    manifest = {"format": FORMAT, "fastnn": __version__, "content": _encode(model, arrays)}
    try:
        _decode(manifest["content"], lambda number, *_: arrays[number].view())
    except (ValueError, TypeError) as error:
        raise ValueError(
            f"This {type(model).__name__} was not saved, since it could not be loaded again: "
            f"{error.__cause__ or error}"
        ) from error
    with _replacing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), json.dumps(manifest))
        for number, array in enumerate(arrays):
            _write_array(archive, number, array)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, in this release or an earlier one. No code in it is run.

    Parameters
    ----------
    path : str or path-like

    Returns
    -------
    The model.

    Raises
    ------
    LoadError
        A ValueError: the file is cut off, corrupt, foreign, inconsistent or from a newer release.
    """
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if MANIFEST not in archive.namelist():
                    raise LoadError(f"{path} is not a saved fastnn model.")
                if any(member.compress_type != zipfile.ZIP_STORED for member in members):
                    raise ValueError("its members are compressed")
                claimed = sum(max(member.file_size, member.compress_size) for member in members)
                if claimed > os.fstat(file.fileno()).st_size:
                    raise ValueError("its members claim more than it can hold")
                manifest = json.loads(archive.read(MANIFEST))
                check_format(manifest["format"])
                return _decode(
                    {"model": manifest["content"]["model"]}, partial(_read_array, archive)
                )
        except (LoadError, MemoryError):
            raise
        except Exception as error:  # the ZIP, JSON and NumPy readers each have errors of their own
            raise LoadError(
                f"{path} is cut off, corrupt or not a saved fastnn model: {error}"
            ) from error
