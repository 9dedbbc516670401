import numpy as np
import pyarrow.parquet as pq
import pytest

from multiclosure import files
from multiclosure.errors import StudyError
from multiclosure.storage import parquet, schemas


@pytest.fixture
def written(tmp_path):
    path = tmp_path / "a.parquet"
    values = np.random.default_rng(0).normal(size=2000)
    parquet.write(path, [{"delta": value} for value in values], schemas.TABLES["deltas"], made_from="abc")
    return path


def test_a_file_says_what_it_was_made_from(written):
    metadata = pq.read_schema(written).metadata
    assert (metadata[b"multiclosure.format"], metadata[b"multiclosure.made_from"]) == (b"1", b"abc")
    assert metadata[b"multiclosure.version"]


@pytest.mark.parametrize(
    "damage", [lambda b: b"", lambda b: b[:-100], lambda b: b[:5000] + bytes([b[5000] ^ 1]) + b[5001:]]
)
def test_damage_is_found(written, damage):
    assert parquet.is_sound(written)
    written.write_bytes(damage(written.read_bytes()))
    with pytest.raises(parquet.DamagedFileError, match=r"a\.parquet is damaged"):
        parquet.read(written)


def test_a_newer_format_is_refused_and_not_taken_for_damage(written, monkeypatch):
    monkeypatch.setattr(parquet, "FORMAT", 0)
    with pytest.raises(StudyError, match="Upgrade"):
        parquet.is_sound(written)


def test_an_interrupted_write_leaves_the_old_file(written):
    def interrupted():
        with files.atomic(written) as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert list(written.parent.iterdir()) == [written]
    assert parquet.is_sound(written)
