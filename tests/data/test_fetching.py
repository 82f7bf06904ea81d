"""Downloads, from a server on this machine."""

import hashlib
import http.server
import threading
from functools import partial

import pytest

import dlt
from dlt.data import downloads
from dlt.data.downloads import Download

FILES = {"one.zip": b"tunes", "many/a/0.png": b"a slice", "many/b/0.png": b"its mask"}
ONE, MANY = (Download(name, "unused", "by its makers", "be kind") for name in ("one.zip", "many"))


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves `FILES` from the folder `server.root`."""
    root = tmp_path / "served"
    for name, contents in FILES.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(contents)
    lines = (f"{name} {hashlib.sha256(contents).hexdigest()}\n" for name, contents in FILES.items())
    (tmp_path / "hashes").write_text("".join(lines))
    monkeypatch.setattr(downloads, "HASHES", tmp_path / "hashes")
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=root)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        server.root = root
        monkeypatch.setenv("DLT_MIRROR", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("DLT_DATA", str(tmp_path / "kept"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def test_a_file_is_fetched_once_with_its_credit_terms_and_progress(server, capsys):
    assert ONE.path().read_bytes() == b"tunes"
    said = capsys.readouterr().err
    assert all(words in said for words in ("by its makers", "be kind", "100%"))
    (server.root / "one.zip").unlink()
    assert ONE.path().read_bytes() == b"tunes"
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(("served", "cause"), [(b"another", "does not match"), (None, "404")])
def test_a_folder_arrives_whole_or_not_at_all(server, tmp_path, served, cause):
    last = server.root / "many/b/0.png"
    last.write_bytes(served) if served else last.unlink()
    with pytest.raises(dlt.DltError, match=cause):
        MANY.path()
    assert list((tmp_path / "kept").iterdir()) == []
    last.write_bytes(FILES["many/b/0.png"])
    assert [path.read_bytes() for path in sorted(MANY.path().glob("*/*"))] == [*FILES.values()][1:]


def test_without_a_network_it_says_what_to_fetch_and_where_to_put_it(server, tmp_path):
    server.shutdown()
    server.server_close()
    with pytest.raises(dlt.DltError, match="cannot be reached") as refusal:
        ONE.path()
    assert f"{server.server_port}/one.zip" in str(refusal.value)
    (place := tmp_path / "kept" / "one.zip").write_bytes(b"fetched by hand")
    assert str(place) in str(refusal.value)
    assert ONE.path().read_bytes() == b"fetched by hand"


@pytest.mark.parametrize(
    ("name", "count"), [("IMDB", 1), ("ATIS", 1), ("NOTTINGHAM", 1), ("ISBI", 60)]
)
def test_every_published_file_has_a_pinned_hash(name, count):
    assert len(set(getattr(downloads, name)._files().values())) == count
