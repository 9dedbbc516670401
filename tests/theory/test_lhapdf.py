"""Our reader of LHAPDF sets against LHAPDF itself, and on files that LHAPDF refuses or misreads."""

import itertools
import json
import os
import subprocess

import numpy as np
import pytest

from multiclosure.errors import StudyError
from multiclosure.theory import fktables, grid, lhapdf, pdfs

X = np.array([1e-9, 3e-8, 1e-7, 2e-6, 1e-5, 1e-3, 0.0123, 0.1, 0.31, 0.77, 0.999, 1.0])

SUBGRIDS = {
    "on the first knot": [[1.65, 2, 3, 4.92], [4.92, 10, 100]],
    "in the first interval": [[1.3, 2, 3, 5]],
    "in an inner interval": [[1, 1.2, 1.4, 1.8, 2.5, 4]],
    "on an inner knot": [[1, 1.3, 1.65, 2, 3]],
    "in the last interval": [[1, 1.2, 1.4, 2]],
    "on the last knot": [[1, 1.2, 1.4, 1.65]],
    "on a threshold": [[1, 1.3, 1.65], [1.65, 2, 3]],
    "just below a threshold": [[1, 1.3, 1.650001], [1.650001, 2, 3]],
    "just above a threshold": [[1, 1.3, 1.649999], [1.649999, 2, 3]],
    "between thresholds": [[1, 1.2, 1.51], [1.51, 1.6, 2, 4.92], [4.92, 10, 100]],
    "in a subgrid of two knots": [[1, 1.2, 1.51], [1.51, 2], [2, 10, 100]],
    "in a grid of two knots": [[1, 2]],
    "in a grid of three knots": [[1, 1.5, 2]],
    "in a gap": [[1, 1.2, 1.5], [1.8, 3, 5]],
    "just below the grid": [[1.650001, 2, 3, 5]],
    "below the grid": [[2, 3, 5, 10]],
    "above the grid": [[1, 1.1, 1.3, 1.5]],
}
"""Q knots, by where they put Q0."""

ODD_ENTRIES = [
    b"SetIndex:",
    b"SetIndex: 1\nSetIndex: 2",
    b"Authors: Andr\xe9 M\xfcller\x01\x85",
    "Authors: André, 李".encode(),
    b'SetDesc: "It has\nForcePositive: 7\nin its text, and an \\\'"',
    b"SetDesc: 'It''s long,\nInterpolator: none\n'",
    b"SetDesc: |\n  Extrapolator: none",
    b"Note:\tafter a tab\n\n# Interpolator: none",
    b"Note: [a,,b,\n2]",
    b"XMin: 0.1\nXMax: 0.2\nQMin: 10\nQMax: 5",
    b"Last line without a value",
    b"---\nForcePositive: 7",
    b"...\nForcePositive: 7",
]

ASK_LHAPDF = """
import json, sys, lhapdf
lhapdf.setVerbosity(0)
names, codes, xs = json.load(sys.stdin)
members = (lhapdf.mkPDF(name, 0) for name in names)
print(json.dumps([[[member.xfxQ(code, x, 1.65) for x in xs] for code in codes] for member in members]))
"""


def from_lhapdf(folder, names):
    """x·f (sets, ALL_PARTONS, X) of each set's member 0, as LHAPDF gives it."""
    if not (python := os.environ.get("MULTICLOSURE_LHAPDF_PYTHON")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("set MULTICLOSURE_LHAPDF_PYTHON to a Python with lhapdf")
    answer = subprocess.run(
        [python, "-c", ASK_LHAPDF],
        input=json.dumps([names, fktables.ALL_PARTONS, X.tolist()]),
        env=os.environ | {"LHAPDF_DATA_PATH": str(folder)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return np.array(json.loads(answer.stdout))


def ours(folder):
    return lhapdf.read_partons([pdfs.members(str(folder))[0]], fktables.ALL_PARTONS, X)[0]


def write(
    folder, generator, subgrids, *, x_min=1e-9, stop_early=False, codes=grid.PARTONS, flavours=None, info=b"", header=""
):
    """A set of one member with rough values of either sign and any size, so that no two rules give the same."""
    x = [*np.geomspace(x_min, 0.1, 6).tolist(), 0.3, 0.6, 1.0]
    sizes = generator.choice([1, 1, 1, 1e-3, 1e-5], len(codes))
    lines = ["Format: lhagrid1", header, "---"]
    for scales in subgrids:
        values = sizes * generator.uniform(-0.5, 2, (len(x) * len(scales), len(codes)))
        # LHAPDF allows comments, spaces at both ends, and columns that only a minus sign parts.
        rows = ["".join(f"{value: .7e}" for value in row) + generator.choice(["", "  ", " # a"]) for row in values]
        lines += [*(" ".join(map(str, line)) for line in (x, scales, codes)), "# the values", *rows, "---"]
        if stop_early:
            x = x[:-1]
    folder.mkdir()
    (folder / f"{folder.name}_0000.dat").write_text("\n".join(lines) + "\n")
    listed = [int(code) for code in (codes if flavours is None else flavours)]
    needed = f"Flavors: {listed}\nDataVersion: 1\nAlphaS_Type: ipol\nAlphaS_Qs: [1, 9]\nAlphaS_Vals: [0.4, 0.2]\n"
    (folder / f"{folder.name}.info").write_bytes((needed + "AlphaS_OrderQCD: 2\n").encode() + info + b"\n")
    return folder


def write_any(folder, generator, subgrids, interpolator, extrapolator):
    """A set with these rules, and with everything else drawn at random."""
    floor = generator.choice(["0", "1", "2", "", "true", "'1'", "2.0"])
    rules = f"Interpolator: {interpolator}\nExtrapolator: {extrapolator}  # a remark\nForcePositive: {floor}\n"
    overruled = "Interpolator: linear\nExtrapolator: error\nForcePositive: 2\n"
    info, header = [(rules, ""), (overruled + rules, ""), (overruled, rules)][generator.integers(3)]
    codes = generator.permutation(fktables.ALL_PARTONS)[: generator.integers(5, 15)]
    flavours = generator.permutation(fktables.ALL_PARTONS)[: len(codes)] if generator.random() < 0.2 else codes[::-1]
    odd = ODD_ENTRIES[generator.integers(len(ODD_ENTRIES))]
    x_min = 1e-9 if extrapolator == "error" else generator.choice([1e-9, 1e-7, 1e-4])
    return write(
        folder,
        generator,
        subgrids,
        x_min=x_min,
        codes=codes,
        flavours=flavours,
        info=info.encode() + odd,
        header=header,
    )


def test_generated_sets_have_lhapdfs_values(tmp_path):
    generator, folders = np.random.default_rng(0), []
    for where_q0_is, interpolator, extrapolator in itertools.product(
        SUBGRIDS, ["logcubic", "Log", "cubic", "linear"], ["continuation", "NEAREST", "error"]
    ):
        subgrids = SUBGRIDS[where_q0_is]
        if interpolator == "cubic" and ("two knots" in where_q0_is or "three knots" in where_q0_is):
            continue  # LHAPDF refuses these, or reads memory that it has not set
        if extrapolator == "error" and where_q0_is.endswith("the grid"):
            continue
        if extrapolator == "NEAREST" and where_q0_is == "above the grid":
            continue  # LHAPDF reads beyond the end of its knots
        folder = tmp_path / f"{where_q0_is} {interpolator} {extrapolator}".replace(" ", "_")
        folders.append(write_any(folder, generator, subgrids, interpolator, extrapolator))
    for folder, expected in zip(folders, from_lhapdf(tmp_path, [folder.name for folder in folders]), strict=True):
        np.testing.assert_allclose(ours(folder), expected, rtol=1e-9, atol=1e-13, err_msg=folder.name)


def test_later_subgrids_may_stop_at_a_smaller_x(tmp_path):
    folder = write(tmp_path / "S", np.random.default_rng(0), SUBGRIDS["between thresholds"], stop_early=True)
    np.testing.assert_allclose(ours(folder), from_lhapdf(tmp_path, ["S"])[0], rtol=1e-9, atol=1e-13)


def test_the_reference_set_has_lhapdfs_values(reference):
    name = "NNPDF40_nnlo_as_01180"
    np.testing.assert_allclose(ours(reference / name), from_lhapdf(reference, [name])[0], rtol=1e-12, atol=1e-15)


@pytest.fixture
def plain(tmp_path):
    return write(tmp_path / "S", np.random.default_rng(1), SUBGRIDS["between thresholds"], info=b"ForcePositive: 1")


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("S.info", lambda text: text.encode("utf-16")),
        ("S.info", lambda text: text.encode("utf-8-sig")),
        ("S.info", lambda text: text.replace("\n", "\r\n").encode()),
        ("S.info", lambda text: ("{" + text.replace("\n", ",\n") + "}").encode()),
        ("S.info", lambda text: ("  " + text.replace("\n", "\n  ")).encode()),
        ("S_0000.dat", lambda text: text.replace("\n", "\r\n").encode()),
        ("S_0000.dat", lambda text: text.replace("\n", "\n\n").encode()),
        ("S_0000.dat", lambda text: text.replace(" ", "\t").encode()),
        ("S_0000.dat", lambda text: ("PdfDesc: Müller\n" + text + "# für").encode("latin-1")),
    ],
)
def test_encodings_and_white_space_change_no_value(plain, name, change):
    before = ours(plain)
    (plain / name).write_bytes(change((plain / name).read_text()))
    assert np.array_equal(ours(plain), before)


@pytest.mark.parametrize(
    ("name", "old", "new", "reason"),
    [
        ("S.info", "Positive: 1", "Positive: 3", r"S\.info has 'ForcePositive: 3'"),
        ("S.info", "ForcePositive: 1", "Interpolator: spline", r"S\.info has the Interpolator 'spline'"),
        ("S.info", "ForcePositive: 1", "Extrapolator:", r"S\.info has the Extrapolator ''"),
        ("S.info", "Positive: 1", "Positive: a: b", r"S\.info, line 7 is not valid YAML"),
        ("S.info", "Flavors", "Flavours", r"S\.info lacks the key 'Flavors'"),
        ("S.info", "-5, ", "", r"lists 10 Flavors, and the grid in S_0000\.dat has 11"),
        ("S.info", " 21,", " 0,", r"S\.info gives the gluon the code 0"),
        ("S_0000.dat", " 21 ", " 0 ", r"S_0000\.dat gives the gluon the code 0"),
        ("S_0000.dat", "lhagrid1", "lhagrid1\nInterpolator: x", r"S_0000\.dat has the Interpolator 'x'"),
        ("S_0000.dat", "lhagrid1", "lhagrid2", "has the Format 'lhagrid2'"),
        ("S_0000.dat", "1.6 2 4.92", "1.6 4.92", "Subgrid 2 of .* has 36 rows, and .* need 27"),
        ("S_0000.dat", "1.6 2 4.92", "2 1.6 4.92", "Q knots that are .* not in rising order"),
        ("S_0000.dat", "1.0\n4.92", "0.9\n4.92", "Subgrid 3 of .* has other x knots"),
        ("S_0000.dat", "100\n-5", "100\n-6", "Subgrid 3 of .* lists other partons"),
        ("S_0000.dat", "# the values\n", "7 ", r"at Q = 1\.51 GeV, .* number of columns changed from 12 to 11"),
        ("S_0000.dat", "e+00", "D+00", r"dat, at Q = 1\.51 GeV, is not a table of numbers: .*D\+00"),
        ("S_0000.dat", "e+00", "e+999", "not finite"),
        ("S_0000.dat", "0.6 1.0", "0.6 0.9", r"ends at x = 0\.9 and is needed up to 1"),
    ],
)
def test_an_error_names_the_file_and_the_fault(plain, name, old, new, reason):
    (plain / name).write_text((plain / name).read_text().replace(old, new))
    with pytest.raises(StudyError, match=reason):
        ours(plain)


@pytest.mark.parametrize(("where_q0_is", "x_min"), [("below the grid", 1e-9), ("on the first knot", 1e-4)])
def test_extrapolation_is_announced_and_refused_if_the_set_forbids_it(tmp_path, capsys, plain, where_q0_is, x_min):
    ours(plain)
    assert not capsys.readouterr().err
    generator = np.random.default_rng(0)
    ours(write(tmp_path / "allows", generator, SUBGRIDS[where_q0_is], x_min=x_min))
    assert "it is extrapolated" in capsys.readouterr().err
    with pytest.raises(StudyError, match=r"'Extrapolator: error' in forbids\.info"):
        ours(write(tmp_path / "forbids", generator, SUBGRIDS[where_q0_is], x_min=x_min, info=b"Extrapolator: error"))


def test_too_few_knots_for_the_interpolator_are_refused(tmp_path):
    folder = write(tmp_path / "S", np.random.default_rng(0), [[1, 2, 3]], info=b"Interpolator: cubic")
    with pytest.raises(StudyError, match="3 Q knots, and the Interpolator 'cubic' needs at least 4"):
        ours(folder)
