"""Unpacks a bundle, which may come from anyone."""

import hashlib
import io
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from studio.base.encoding import decode, file_error
from studio.base.files import parse_json, read_bytes
from studio.user.settings import home

MANIFEST = "bundle.json"
BUNDLE_FORMAT = 1
MAX_FILES = 20_000
MAX_UNPACKED_BYTES = 512_000_000


def open_bundle(path: Path) -> Path:
    """The graph file of a bundle. The same bundle always unpacks to the same folder, so its runs can be resumed."""
    data = read_bytes(path)
    folder = home() / "bundles" / hashlib.sha256(data).hexdigest()[:20]
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            members = _members(archive, path)
            graph = _graph_name(archive, members, path)
            if not (folder / graph).is_file():
                _unpack(archive, members, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, RuntimeError, ValueError) as error:
        raise file_error(path, f"this is not a readable zip file: {error}") from None
    except OSError as error:
        raise file_error(path, f"cannot unpack it into {folder}: {error.strerror or error}") from None
    return folder / graph


def _members(archive: zipfile.ZipFile, path: Path) -> dict[PurePosixPath, zipfile.ZipInfo]:
    files = [info for info in archive.infolist() if not info.is_dir()]
    # A file never unpacks to more than its stated size, so the sum can be trusted.
    if len(files) > MAX_FILES or sum(info.file_size for info in files) > MAX_UNPACKED_BYTES:
        raise file_error(path, f"it is past the limit of {MAX_FILES:,} files or {MAX_UNPACKED_BYTES // 10**6} MB")
    members = {PurePosixPath(info.filename.replace("\\", "/")): info for info in files}
    for name in members:
        if name.is_absolute() or ".." in name.parts or ":" in str(name):
            raise file_error(path, f"it holds '{name}', which would lie outside its folder")
    return members


def _graph_name(archive: zipfile.ZipFile, members: dict[PurePosixPath, zipfile.ZipInfo], path: Path) -> PurePosixPath:
    # Someone who unzips it and zips it again often adds a folder around it.
    found = sorted((name for name in members if name.name == MANIFEST), key=lambda name: len(name.parts))
    if not found:
        raise file_error(path, f"this zip is not a bundle, as it has no {MANIFEST}; make one with `studio export`")
    where = f"{path.name}/{MANIFEST}"
    manifest = parse_json(decode(archive.read(members[found[0]]), where), where)
    version = manifest.get("format") if isinstance(manifest, dict) else None
    if version != BUNDLE_FORMAT:
        raise file_error(path, f"its bundle format is {version}, and this Agent Graph Studio reads {BUNDLE_FORMAT}")
    graph = found[0].parent / str(manifest.get("graph"))
    if graph not in members:
        raise file_error(path, f"it lacks its graph, {graph}")
    return graph


def _unpack(archive: zipfile.ZipFile, members: dict[PurePosixPath, zipfile.ZipInfo], folder: Path) -> None:
    """The folder appears whole or not at all, even if two processes open the bundle at once."""
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        staged = Path(scratch, "bundle")
        for name, info in members.items():
            target = staged / name
            target.parent.mkdir(parents=True, exist_ok=True)
            with archive.open(info) as source, target.open("wb") as file:
                shutil.copyfileobj(source, file)
            if info.external_attr >> 16 & 0o100:
                target.chmod(0o755)
        try:
            staged.rename(folder)
        except OSError:  # It is there already, perhaps with files that its runs wrote.
            shutil.copytree(staged, folder, dirs_exist_ok=True)
