"""Finding and downloading theories and sets, with a server on loopback."""

import functools
import http.server
import json
import tarfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from multiclosure.errors import StudyError
from multiclosure.theory import shelves


@pytest.fixture
def server(tmp_path, monkeypatch):
    root, asked = tmp_path / "served", []
    root.mkdir()
    for name, suffix in ("theory_7", "tgz"), ("Official", "tar.gz"), ("Private", "tgz"):
        (tmp_path / "source" / name).mkdir(parents=True)
        (tmp_path / "source" / name / "content").write_bytes(np.random.default_rng(0).bytes(50_000))
        with tarfile.open(root / f"{name}.{suffix}", "w:gz") as archive:
            archive.add(tmp_path / "source" / name, name)
    (root / "theorydata.json").write_text(json.dumps({"files": ["theory_7.tgz"]}))
    (root / "pdfdata.json").write_text(json.dumps({"files": ["Private.tgz"]}))

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    with http.server.HTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=root)) as running:
        url = f"http://127.0.0.1:{running.server_port}/"
        urls = {"theory_urls": [url + "mirror/", url], "lhapdf_urls": [url], "nnpdf_pdfs_urls": [url]}
        (tmp_path / "profile.yaml").write_text(yaml.safe_dump(urls | {"nnpdf_share": str(tmp_path / "share")}))
        monkeypatch.setenv("NNPDF_PROFILE_PATH", str(tmp_path / "profile.yaml"))
        monkeypatch.setenv("MULTICLOSURE_DOWNLOADS", str(tmp_path / "downloads"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=running.serve_forever, args=[0.01], daemon=True).start()
        yield SimpleNamespace(root=root, asked=asked, running=running)
        running.shutdown()


def test_an_installed_theory_is_used_where_it_lies(server, tmp_path):
    (installed := tmp_path / "share/theories/theory_7").mkdir(parents=True)
    assert (shelves.theory_folder(7, download=True), server.asked) == (installed, [])


@pytest.mark.parametrize(
    ("find", "name"), [(shelves.theory_folder, 7), (shelves.set_folder, "Official"), (shelves.set_folder, "Private")]
)
def test_a_download_happens_once_and_only_when_asked(server, find, name):
    with pytest.raises(shelves.NotHereError, match="A run downloads it"):
        find(name)
    assert server.asked == []
    folder, requests = find(name, download=True), len(server.asked)
    assert (folder / "content").stat().st_size == 50_000
    assert (find(name, download=True), len(server.asked)) == (folder, requests)


@pytest.mark.parametrize("damage", [lambda b: b[:20_000], lambda b: b[:20_000] + bytes([b[20_000] ^ 1]) + b[20_001:]])
def test_a_damaged_download_leaves_nothing(server, tmp_path, damage):
    archive = server.root / "theory_7.tgz"
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(StudyError, match="sent is damaged"):
        shelves.theory_folder(7, download=True)
    assert [path.name for path in (tmp_path / "downloads/theories").iterdir()] == [".theory_7.lock"]


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path):
    with tarfile.open(server.root / "theory_7.tgz", "w:gz") as archive:
        archive.add(server.root / "pdfdata.json", "../../escaped")
    with pytest.raises(StudyError, match="holds the path"):
        shelves.theory_folder(7, download=True)
    assert not list(tmp_path.rglob("escaped"))


def test_an_unknown_theory_and_being_offline_each_say_so(server):
    with pytest.raises(StudyError, match="does not have it"):
        shelves.theory_folder(8, download=True)
    server.running.shutdown()
    server.running.server_close()
    with pytest.raises(StudyError, match=r"cannot be reached\)\. Offline, copy it to .*theory_7"):
        shelves.theory_folder(7, download=True)
