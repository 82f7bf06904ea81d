"""Folders, zips and tars, read without unpacking."""

import io
import tarfile
import zipfile

import pytest

import dlt
from dlt.data.archives import members


def packed(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, contents in files.items():
                archive.writestr(name, contents)
    else:
        with tarfile.open(path, "w:gz") as archive:
            for name, contents in files.items():
                (member := tarfile.TarInfo(name)).size = len(contents)
                archive.addfile(member, io.BytesIO(contents))
    return path


def read(path):
    return {str(name): contents for name, contents in members(path)}


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_an_archive_reads_as_its_folder_does(tmp_path, name):
    files = {"top/é.txt": b"1", "top/in/b.txt": b""}
    path = packed(tmp_path / name, files | {"__MACOSX/top/x": b"", "top/.DS_Store": b""})
    (tmp_path / "folder/top/in").mkdir(parents=True)
    for file, contents in files.items():
        (tmp_path / "folder" / file).write_bytes(contents)
    assert read(path) == read(tmp_path / "folder") == files


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
@pytest.mark.parametrize("member", ["../x", "top/../../x", "/x", "..\\x", "C:/x"])
def test_a_path_that_leaves_the_folder_is_refused(tmp_path, name, member):
    with pytest.raises(dlt.DltError, match=f"{name} holds .*leaves"):
        read(packed(tmp_path / name, {"fine": b"1", member: b"2"}))
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_a_cut_or_swelling_archive_is_refused(tmp_path, monkeypatch, name):
    path = packed(tmp_path / name, {str(n): bytes(10**6) for n in range(3)})
    monkeypatch.setattr("dlt.data.formats.files.FREE_EXPANSION", 2 * 10**6)
    with pytest.raises(dlt.DltError, match="expands past the limit"):
        read(path)
    path.write_bytes(path.read_bytes()[:1500])
    with pytest.raises(dlt.DltError, match=f"{name}.* truncated or damaged"):
        read(path)
