"""Finding and downloading theories and sets, with a server on loopback."""

import functools
import http.server
import io
import json
import tarfile
import threading
from types import SimpleNamespace

import numpy as np
import pytest
import yaml

from multiclosure.card.reading import find_card
from multiclosure.card.study import read_study
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.theory import locations
from multiclosure.workflow import planning


@pytest.fixture
def server(tmp_path, monkeypatch):
    root, asked = tmp_path / "served", []
    root.mkdir()
    for name, suffix in ("theory_7", "tgz"), ("Official", "tar.gz"), ("Private1.5", "tgz"):
        (tmp_path / "source" / name).mkdir(parents=True)
        (tmp_path / "source" / name / "content").write_bytes(np.random.default_rng(0).bytes(50_000))
        (tmp_path / "source" / name / f"{name}.info").touch()
        with tarfile.open(root / f"{name}.{suffix}", "w:gz") as archive:
            archive.add(tmp_path / "source" / name, name)
    (root / "theorydata.json").write_text(json.dumps({"files": ["theory_7.tgz"]}))
    (root / "pdfdata.json").write_text(json.dumps({"files": ["Private1.5.tgz"]}))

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
    assert (locations.theory_folder(7, download=True), server.asked) == (installed, [])


@pytest.mark.parametrize(
    ("find", "name"),
    [(locations.theory_folder, 7), (locations.set_folder, "Official"), (locations.set_folder, "Private1.5")],
)
def test_a_download_happens_once_and_only_when_asked(server, find, name):
    with pytest.raises(locations.NotHereError, match="A run downloads it"):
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
        locations.theory_folder(7, download=True)
    assert [path.name for path in (tmp_path / "downloads/theories").iterdir()] == [".theory_7.lock"]


def test_an_index_that_is_no_list_of_files_is_named(server):
    (server.root / "theorydata.json").write_text(json.dumps(["theory_7.tgz"]))
    with pytest.raises(StudyError, match=r"theorydata\.json is no list of files"):
        locations.theory_folder(7, download=True)


def test_an_archive_cannot_write_outside_its_folder(server, tmp_path):
    with tarfile.open(server.root / "theory_7.tgz", "w:gz") as archive:
        archive.add(server.root / "pdfdata.json", "../../escaped")
    with pytest.raises(StudyError, match="holds the path"):
        locations.theory_folder(7, download=True)
    assert not list(tmp_path.rglob("escaped"))


def test_an_unknown_theory_and_being_offline_each_say_so(server):
    with pytest.raises(StudyError, match="does not have it"):
        locations.theory_folder(8, download=True)
    server.running.shutdown()
    server.running.server_close()
    with pytest.raises(StudyError, match=r"cannot be reached\)\. Offline, copy it to .*theory_7"):
        locations.theory_folder(7, download=True)


def serve_theory(server, *entries):
    """Offer theory 7 with the file `theory_7/table`, and these entries of a name, a type and a link's destination."""
    with tarfile.open(server.root / "theory_7.tgz", "w:gz") as archive:
        table = tarfile.TarInfo("theory_7/table")
        table.size = 4
        archive.addfile(table, io.BytesIO(b"data"))
        for name, kind, destination in entries:
            entry = tarfile.TarInfo(f"theory_7/{name}")
            entry.type, entry.linkname = kind, destination
            archive.addfile(entry)


def test_links_inside_an_archive_are_kept(server):
    serve_theory(
        server,
        ("deep/soft", tarfile.SYMTYPE, "../table"),
        ("roundabout", tarfile.SYMTYPE, "../theory_7/table"),
        ("hard", tarfile.LNKTYPE, "theory_7/table"),
        ("linked_folder", tarfile.SYMTYPE, "deep"),
    )
    folder = locations.theory_folder(7, download=True)
    for name in "deep/soft", "roundabout", "hard", "linked_folder/soft":
        assert (folder / name).samefile(folder / "table")
    assert (folder / "table").read_bytes() == b"data"


@pytest.mark.parametrize(
    ("kind", "destination", "reason"),
    [
        (tarfile.SYMTYPE, "../../elsewhere", "link theory_7/odd to ../../elsewhere, which leads outside"),
        (tarfile.SYMTYPE, "/elsewhere", "link theory_7/odd to /elsewhere, which leads outside"),
        (tarfile.SYMTYPE, "../theory_8/table", "link odd to ../theory_8/table, which leads outside"),
        (tarfile.LNKTYPE, "../elsewhere", "link theory_7/odd to ../elsewhere, which leads outside"),
        (tarfile.FIFOTYPE, "", "theory_7/odd, which is a device or a pipe"),
    ],
)
def test_an_archive_with_a_link_that_leaves_it_is_refused_whole(server, tmp_path, kind, destination, reason):
    serve_theory(server, ("odd", kind, destination))
    with pytest.raises(StudyError, match=f"is refused: it holds .*{reason}"):
        locations.theory_folder(7, download=True)
    assert [path.name for path in (tmp_path / "downloads/theories").iterdir()] == [".theory_7.lock"]


@pytest.mark.parametrize(
    ("theory", "reason"),
    [
        (200, r"used: its FK tables have the old format, FK_\*\.dat\. "),
        (211, "old format, .*, and its card has Q0 = 1 GeV"),
        (812, "used: its card has Q0 = 2 GeV"),
        (41100000, "used: it is for polarised PDFs"),
    ],
)
def test_a_card_that_rules_a_theory_out_prevents_its_download(server, theory, reason):
    with pytest.raises(StudyError, match=reason):
        locations.theory_folder(theory, download=True)
    assert server.asked == []


@pytest.mark.parametrize("key", ["theory", "truth.theory"])
def test_planning_refuses_an_unusable_theory_too(tmp_path, key):
    study = read_study(find_card("dis"), {key: 40001000})
    with pytest.raises(StudyError, match="40001000 cannot be used: its card has Q0 = 1 GeV"):
        planning.resolve(study, tmp_path, planning_only=True)


def test_of_the_cards_with_our_q0_only_the_old_ones_are_refused(server):
    refused = []
    for theory in sorted(int(path.stem) for path in catalogue.package().glob("theory_cards/*.yaml")):
        try:
            locations.require_usable(theory)
        except StudyError:
            if catalogue.theory_card(theory)["Q0"] == "1.65":
                refused.append(theory)
    assert refused == [162, 200, 208, 228]


def test_old_tables_are_recognised_by_their_files_and_downloaded_only_once(server, tmp_path):
    serve_theory(server, ("fastkernel/FK_NMC.dat", tarfile.REGTYPE, ""))
    for theory in 7, 7, str(tmp_path / "downloads/theories/theory_7"):
        with pytest.raises(StudyError, match="the old format"):
            locations.theory_folder(theory, download=True)
    assert server.asked.count("/theory_7.tgz") == 1


def test_an_old_theory_whose_tables_were_converted_is_used(server, tmp_path):
    (tables := tmp_path / "share/theories/theory_200/fastkernel").mkdir(parents=True)
    (tables / "FK_NMC.dat").touch()
    (tables / "NMC.pineappl.lz4").touch()
    assert locations.theory_folder(200) == tables.parent
