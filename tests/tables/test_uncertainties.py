"""Uncertainties as people give them, in their own tables and in HEPData's, and the columns that are left out."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pytest
import yaml
from nnpdf_data.filter_utils.uncertainties import symmetrize_errors
from rich.console import Console

from multiclosure.card.study import read_study
from multiclosure.cli.check import check
from multiclosure.errors import StudyError
from multiclosure.workflow.planning import resolve

TRUE = np.array([10.0, 20.0, 30.0])
FILES = {"truth.csv": "parameter,value\nscale,10\n", "forward.csv": "scale\n1\n2\n3\n"}


class OneDataset:
    """A study of one dataset, whose three points have the values TRUE."""

    def __init__(self, folder):
        self.folder = folder
        self.save(FILES)

    def save(self, files):
        for name, content in files.items():
            (self.folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def study(self, table=None, *, measured=False, more=(), card=None, **keys):
        entry = {"dataset": "one", "data": "data.csv", "forward": "forward.csv"} | keys
        if table is not None:
            self.save({entry["data"]: table})
        if measured:  # a diagnosis needs a second dataset
            self.save({"other.csv": "value,stat\n1,1\n", "other_forward.csv": "scale\n1\n"})
            more = [{"dataset": "other", "data": "other.csv", "forward": "other_forward.csv"}]
        truth = "measured" if measured else {"parameters": "truth.csv"}
        content = {"name": "s", "theory": "tables", "truth": truth, "model": {"kind": "linear"}, "lambdas": [1.0]}
        self.save({"card.yaml": yaml.safe_dump(content | {"datasets": [entry, *more]} | (card or {}))})
        return read_study(self.folder / "card.yaml", {})

    def inputs(self, *arguments, **keys):
        study = self.study(*arguments, **keys)
        return study.load_problem([entry for entry in study.datasets if entry.dataset != "other"])

    def covariance(self, *arguments, **keys):
        return self.inputs(*arguments, **keys).covariance.matrix()

    def check(self, *arguments, **keys):
        console = Console(file=io.StringIO(), width=200)
        check(resolve(self.study(*arguments, **keys), self.folder / "results"), console, systematics=True)
        return console.file.getvalue()


@pytest.fixture
def one(tmp_path):
    return OneDataset(tmp_path)


def table(header, *rows):
    """One row stands for three equal ones."""
    return "\n".join([header, *(rows * 3 if len(rows) == 1 else rows)]) + "\n"


def expected(sigma, *systematics):
    """The covariance of three points with this uncorrelated uncertainty and these systematics."""
    shifts = [np.broadcast_to(systematic, 3) for systematic in systematics]
    return pytest.approx(np.diag(np.broadcast_to(sigma, 3) ** 2.0) + sum(np.outer(shift, shift) for shift in shifts))


@pytest.mark.parametrize("value", ["0", "77"])
@pytest.mark.parametrize(
    ("header", "cell"),
    [
        ("sys_a", "5%"),
        ("sys_a", "5\u00a0%"),
        ("sys_a", "±5 %"),
        ("sys_a", "+5%/-5%"),
        ("sys_a (%)", "5"),
        ("sys_a [%]", "5%"),
        ("sys_a_pct", "5"),
        ("sys_a_pct_up,sys_a_pct_down", "5,-5"),
        ("sys_a_up (%),sys_a_down (%)", "5,-5"),
    ],
)
def test_per_cent_is_of_the_true_value_in_a_closure_test(one, header, cell, value):
    inputs = one.inputs(table(f"value,stat,{header}", f"{value},1%,{cell}"))
    assert inputs.covariance.matrix() == expected(0.01 * TRUE, 0.05 * TRUE)
    assert inputs.covariance.labels == ["a"]


def test_per_cent_follows_a_shifted_truth(one):
    assert one.covariance(table("value,stat", "0,1%"), shift=0.5) == expected(0.015 * TRUE)
    assert "The card is valid" in one.check(table("value,stat", "0,1%"))


def test_in_a_diagnosis_correlated_per_cent_follow_t0_and_the_others_the_data(one):
    data = one.inputs(table("value,stat,uncorr,sys_a", "0,1,2%,5%", "50,1,2%,5%", "100,1,2%,5%"), measured=True)
    covariance = type(data.covariance).of(data.measurements, {"one": TRUE})
    assert covariance.matrix() == expected(np.hypot(1, [0, 1, 2]), 0.05 * TRUE)


@pytest.mark.parametrize("header", ["sys_a_up,sys_a_down", "sys_a +,sys_a -", "sys_a_plus,sys_a_minus", "sys_a"])
def test_a_pair_is_symmetrised_as_in_nnpdf_data(one, header):
    pairs = [(0.3, -0.3), (0.5, -0.1), (0.0, -0.4)]
    rows = [f"7,1,{up:+}{',' if ',' in header else '/'}{down}" for up, down in pairs]
    offset, sigma = np.transpose([symmetrize_errors(*pair) for pair in pairs])
    inputs = one.inputs(table(f"value,stat,{header}", *rows), measured=True)
    assert inputs.covariance.matrix() == expected(1, sigma)
    assert inputs.measurements[0].values == pytest.approx(7 + offset)


@pytest.mark.parametrize(
    ("text", "keys", "covariance"),
    [
        (table("value,stat,sys_a_up,sys_a_down", "0,1,2,-2", "0,1,-3,3", "0,1,0,0"), {}, expected(1, [2, -3, 0])),
        (table("value,stat,sys_a_up,sys_a_down", "0,1,2,2"), {}, expected(1, 2)),
        (table("value,stat,sys_a_up,sys_a_down", "0,1,+3,+1"), {}, expected(1, 3)),
        (table("value,stat_up,stat_down", "0,3,1"), {}, expected(np.sqrt(6))),
        (table("value,stat,sys_pile_up", "0,1,2"), {}, expected(1, 2)),
        (table("value,stat,uncorr_a", "0,3,4"), {}, expected(5)),
        (table("value,stat,syst", "0,3,4"), {"uncorrelated": ["syst"]}, expected(5)),
        (table("value,stat,syst", "0,3,4"), {"correlated": ["Syst"]}, expected(3, 4)),
        (table("value,stat,e1,e2", "0,3,4,2"), {"correlated": ["e*"], "uncorrelated": ["e1"]}, expected(5, 2)),
        (table("value,stat,total", "0,3,4 pb"), {"ignore": ["total"]}, expected(3)),
        (table("value [pb],stat [pb],sys_a (pb)", "0,3,4"), {}, expected(3, 4)),
        (table("value,stat", "0,1.0D-3", "0,2×10^-3", "0,3·10⁻³"), {}, expected(np.array([1e-3, 2e-3, 3e-3]))),
        (table("value;stat", "0;1\u202f234,5", "0;1.234,5", "0;1'234,5"), {}, expected(1234.5)),
    ],
)
def test_a_table_gives_its_covariance(one, text, keys, covariance):
    assert one.covariance(text, **keys) == covariance


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (table("value,stat,syst", "1,1,5%"), {}, "column 'syst', and nothing says whether it is correlated"),
        (table("value,stat,sys_uncorr", "1,1,5"), {}, "column 'sys_uncorr', and nothing says"),
        (table("value,stat,sys_a_up,sys_a_down", "1,1,3,2"), {}, "'sys_a_down' has the sign of 'sys_a_up'"),
        (table("value,stat,sys_a_high,sys_a_low", "1,1,3,-2"), {}, "could be two sources"),
        (table("value,stat,sys_a_p,sys_a_m", "1,1,3,-2"), {}, "could be two sources"),
        (table("value,stat,sys_a,sys_a (%)", "1,1,3,2"), {}, "both give 'sys_a'"),
        (table("value,stat,sys_a (rel)", "1,1,0.05"), {}, "is relative"),
        (table("value [pb],stat [fb]", "1,1"), {}, "is in fb, and the values are in pb"),
        (table("value (%),stat (%)", "1,1"), {}, "per cent of the value, or in its unit"),
        (table("value,stat", "1.2 ± 0.1,1"), {}, "row 2: 'value' is '1.2 ± 0.1'.*column of their own"),
        (table("value", "1"), {}, "no column 'stat'"),
        (table("value,stat", "1,1"), {"correlated": ["lumi"]}, "lists 'lumi', which .* does not have"),
        (table("value,stat", "1,1"), {"ignore": ["lumi"]}, "lists 'lumi', which .* does not have"),
        (table("value,stat", "1,1"), {"variable": 0}, "'variable' of one does nothing"),
        (table("value,stat", "1,1"), {"matrix_of": ["stat"]}, "'matrix_of' does nothing"),
        (table("value,stat,e", "1,1,1"), {"correlated": ["e"], "uncorrelated": ["e"]}, "under both"),
        (table("value,stat,e,sys_a", "1,1,1,1"), {"shared_as": {"e": "a"}}, "shares two uncertainties as 'a'"),
    ],
)
def test_what_is_ambiguous_or_idle_is_refused(one, text, keys, message):
    with pytest.raises(StudyError, match=message):
        one.inputs(text, **keys)


SPELLINGS = [
    "5%",
    "5 %",
    "1.2 ± 0.1",
    "1.2(3)",
    "+0.3/-0.2",
    "<0.1",
    "3 GeV",
    "3 counts per second",
    "about 5%",
    "(0.3)",
]
OTHER_TABLES = {
    "data.csv": ("value,stat", ["1,1"] * 3),
    "forward.csv": ("scale", ["1", "2", "3"]),
    "truth.csv": ("parameter,value", ["scale,10"]),
    "prior.csv": ("parameter,mean,sigma", ["scale,0,100"]),
    "template.csv": ("index,shape", ["0,1", "1,1", "2,1"]),
    "theory.csv": ("dataset,index,one:0", ["one,0,1"]),
}
EVERY_TABLE = {
    "template": "template.csv",
    "card": {"model": {"kind": "linear", "prior": {"file": "prior.csv"}}, "theory_covariance": "theory.csv"},
}


def with_column(name, cell, among):
    """The text of all OTHER_TABLES, where those `among` them have one more column, with this cell in every row."""
    texts = {}
    for file, (header, rows) in OTHER_TABLES.items():
        if file in among:
            header = f"{header},{name}"
            rows = [f"{row},{cell}" for row in rows]
        texts[file] = "\n".join([header, *rows])
    return texts


@pytest.mark.parametrize("file", OTHER_TABLES)
@pytest.mark.parametrize("cell", SPELLINGS)
def test_no_table_drops_a_column_of_numbers(one, file, cell):
    one.save(with_column("extra", cell, [file]))
    with pytest.raises(StudyError, match=f"{file}.*'extra'"):
        one.inputs(**EVERY_TABLE)


@pytest.mark.parametrize("remark", ["as in run 7", "2024-03-01", ""])
def test_check_names_every_column_that_it_ignores(one, remark):
    one.save(with_column("Note [a]", remark, OTHER_TABLES))
    printed = one.check(**EVERY_TABLE)
    for file in OTHER_TABLES:
        assert printed.count(f"{file}: the column 'Note [a]' is ignored.") == 1


@pytest.mark.parametrize("index", ["index", "Unnamed: 0", "", "level_0"])
def test_the_index_of_pandas_is_no_parameter(one, index):
    one.save({"forward.csv": table(f"{index},scale", "4,1", "7,2", "9,3")})
    assert one.inputs(table("value,stat", "1,1"), measured=True).parameters == ["scale"]
    assert f"'{index}' is ignored" in one.check(measured=True).replace("which has no name,", "''")


@pytest.mark.parametrize(("header", "cell"), [("gain", "5%"), ("gain", "True"), ("index", "1")])
def test_a_diagnosis_loses_no_parameter(one, header, cell):
    one.save({"forward.csv": table(f"scale,{header}", f"1,{cell}")})
    with pytest.raises(StudyError, match=f"forward.csv.*'{header}'"):
        one.inputs(table("value,stat", "1,1"), measured=True)


def test_a_faulty_first_row_is_not_taken_for_the_header(one):
    one.save({"forward.csv": table("scale,gain", "1,n/a", "2,1", "3,1")})
    with pytest.raises(StudyError, match="row 2: 'gain' is 'n/a'"):
        one.inputs(table("value,stat", "1,1"), measured=True)


def test_a_shared_name_means_the_same_in_any_column(one):
    one.save({"two.csv": table("lumi,value,sys_own,stat", "3,0,0,1")})
    two = {"dataset": "two", "data": "two.csv", "forward": "forward.csv", "shared_as": {"lumi": "Beam"}}
    covariance = one.covariance(table("value,stat,sys_a,sys_beam (%)", "0,1,1,10"), more=[two])
    assert covariance[:3, 3:] == pytest.approx(np.outer(0.1 * TRUE, [3, 3, 3]))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_encodings_of_excel(one, encoding):
    text = table("value\tstat\tsys_größe\tnote", "0\t±2\t5\u00a0%\t3rd run – 20 °C")
    inputs = one.inputs(text.replace("\n", "\r\n").encode(encoding))
    assert inputs.covariance.matrix() == expected(2, 0.05 * TRUE)
    assert inputs.covariance.labels == ["grösse"]


@pytest.mark.parametrize("name", ["∓", "å", "≤", "σ_α", "χ²"])
def test_utf_8_is_never_taken_for_another_encoding(one, name):
    assert one.inputs(table(f"value,stat,sys_{name}", "0,1,2")).covariance.labels == [name]


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize(
    ("delimiter", "between_names"), [(" ", " "), (",", ","), ("\t", "\t"), (",", " "), (" ", ", ")]
)
def test_the_header_of_numpy(one, delimiter, between_names, measured):
    for file, names, rows in ("data.csv", ["value", "stat"], [[0, 2]] * 3), ("forward.csv", ["scale"], [1, 2, 3]):
        header = "The value and stat of run 7\n" + between_names.join(names)
        np.savetxt(one.folder / file, rows, delimiter=delimiter, header=header, footer="The end")
    inputs = one.inputs(measured=measured)
    assert inputs.covariance.matrix() == expected(2)
    assert inputs.parameters == ["scale"]
    assert inputs.linearise(inputs.truth)[1].ravel().tolist() == [1, 2, 3]


def test_a_workbook_is_read_as_it_is_shown(one):
    workbook = openpyxl.Workbook()
    workbook.active.append(["What these data are"])
    worksheet = workbook.create_sheet("numbers")
    for row in ["Run 7"], [], ["value", "stat", "sys_a"], *[[0, 1.234, 0.07]] * 3:
        worksheet.append(row)
    for cell in worksheet["C"]:
        cell.number_format = "0.0%"
    workbook.save(one.folder / "data.xlsx")
    assert one.covariance(data="data.xlsx") == expected(1.234, 0.07 * TRUE)
    workbook.copy_worksheet(worksheet)
    workbook.save(one.folder / "data.xlsx")
    with pytest.raises(StudyError, match="on both the sheets"):
        one.inputs(data="data.xlsx")


def test_parquet_keeps_its_numbers_and_names_a_gap(one):
    frame = pd.DataFrame({"value": 0, "stat": [0.1, 1 / 3, 1.234], "sys_a": "5%"}, index=[4, 7, 8])
    frame.to_parquet(one.folder / "data.parquet")
    assert np.array_equal(one.inputs(data="data.parquet").measurements[0].sizes.T, [frame["stat"], 0.05 * TRUE])
    frame.assign(stat=[1, None, 1]).to_parquet(one.folder / "data.parquet")
    with pytest.raises(StudyError, match="row 2: the value of 'stat' is missing"):
        one.inputs(data="data.parquet")


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("data.csv", "value,stat\n" + "1,1\n" * 11_000 + "\0", "too many rows: the limit is 10,000"),
        ("data.csv", "value,stat\n" + "1,1\n" * 10_001, "has 10,001 rows, and the limit is 10,000"),
        ("forward.csv", "scale\n" + "1," * 3000 + "\n\0", "too many columns: the limit is 2,000"),
        ("data.yaml", "dependent_variables:\n- values:\n" + "  - {value: 1}\n" * 11_000 + "]", "too many rows"),
    ],
    ids=["rows", "one row", "columns", "yaml"],
)
def test_a_file_past_the_limits_is_refused_before_its_broken_end_is_parsed(one, file, text, message):
    one.save({"data.csv": table("value,stat", "1,1"), file: text})
    with pytest.raises(StudyError, match=message):
        one.inputs(data=file.replace("forward", "data"))


MATRIX = np.array([[5.0, 2, -2], [2, 2, -1], [-2, -1, 2]])
"""It is the covariance of `stat` = 1 and the systematic (2, 1, −1)."""

SQUARES = {
    "bare": "5,2,-2\n2,2,-1\n-2,-1,2\n",
    "numpy": "# in pb^2\n5 2 -2\n2 2 -1\n-2 -1 2\n",
    "pandas": pd.DataFrame(MATRIX).to_csv(),
    "pandas with no index": pd.DataFrame(MATRIX).to_csv(index=False),
    "labels": "bin;a;b;c\na;5,0;2;-2\nb;2;2;-1\nc;-2;-1;2\n",
    "lower triangle": "5\n2,2\n-2,-1,2\n",
    "upper triangle": "5,2,-2\n,2,-1\n,,2\n",
    "hepdata": "#: name: T\n#: data_file: t.yaml\nbin,bin,cov\n3,3,2\n3,2,-1\n3,1,-2\n2,2,2\n2,1,2\n1,1,5\n",
}


@pytest.mark.parametrize("text", SQUARES.values(), ids=SQUARES)
def test_a_covariance_is_read_in_any_layout(one, text):
    one.save({"matrix.csv": text})
    assert one.covariance(table("value", "0"), covariance="matrix.csv") == pytest.approx(MATRIX)


def test_a_covariance_is_never_counted_twice(one):
    pd.DataFrame(MATRIX, columns=list("abc")).to_parquet(one.folder / "matrix.parquet")
    text, keys = table("value,stat", "0,1"), {"covariance": "matrix.parquet"}
    with pytest.raises(StudyError, match=r"gives point 0 an uncertainty of 2\.236, and .* gives it 1 from stat"):
        one.inputs(text, **keys)
    assert one.covariance(text, matrix_of=[], **keys) == pytest.approx(MATRIX + np.eye(3))


def test_lambda_leaves_the_statistical_part_of_a_total_covariance(one):
    one.save({"matrix.csv": SQUARES["bare"]})
    text = table("value,stat,syst", "0,1,2", "0,1,1", "0,1,1")
    inputs = one.inputs(text, covariance="matrix.csv", role="inconsistent")
    assert inputs.told(0.5).matrix() == expected(1, [1, 0.5, -0.5])
    assert one.check(covariance="matrix.csv", role="inconsistent").count("matrix ") == 1


@pytest.mark.parametrize("text", ["1,.5,0\n.5,1,0\n0,0,1", "100,50,0\n50,100,0\n0,0,100", "100%\n50%,100%\n0%,0%,100%"])
def test_a_correlation_is_of_the_uncertainties_that_the_card_names(one, text):
    one.save({"matrix.csv": text, "data.csv": table("value,stat,sys_a", "0,10%,3")})
    with pytest.raises(StudyError, match="could be the correlation of any of these: stat, sys_a"):
        one.inputs(correlation="matrix.csv")
    keys = {"correlation": "matrix.csv", "matrix_of": ["stat"]}
    assert one.covariance(**keys) == pytest.approx(np.array([[1, 1, 0], [1, 4, 0], [0, 0, 9]]) + 9)
    with pytest.raises(StudyError, match="would multiply the statistical correlations"):
        one.check(role="inconsistent", **keys)


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("covariance", "1,0\n0,1", "2 rows and 2 columns"),
        ("covariance", "1,0,0,0\n0,1,0,0\n0,0,1,0\n0,0,0,1", "4 rows and 4 columns"),
        ("covariance", "1,.5,0\n.2,1,0\n0,0,1", "is symmetric"),
        ("covariance", "1,2,0\n2,1,0\n0,0,1", "negative eigenvalue"),
        ("covariance", ",2,0,1\n2,1,0,0\n0,0,1,0\n1,0,0,1", "out of order"),
        ("correlation", SQUARES["bare"], "1 or 100% on its diagonal"),
    ],
)
def test_a_faulty_matrix_is_refused(one, key, text, message):
    one.save({"matrix.csv": text})
    with pytest.raises(StudyError, match=message):
        one.inputs(table("value,stat", "0,1"), **{key: "matrix.csv"})


HEPDATA_CSV = """#: table_doi: none
#: name: Table 1
#: description: Yields, of the "first kind

and a second line of the description, with 2 commas, too.
#: data_file: yields.yaml
#: keyword cmenergies: 91.0
#: Channel,,,e
PT [GEV],PT [GEV] LOW,PT [GEV] HIGH,N,stat +,stat -,"sys,lumi +","sys,lumi -",1.10 +,1.10 -,error +,error -
5.0,0,10,100,1,-1,2%,-2%,0.3,-0.1,4,-4
15.0,10,20,-,0,0,0,0,0,0,0,0
25.0,20,30,200,2,-2,2%,-2%,-0.5,0.5,0,0
35.0,30,40,300,3,-3,2%,-2%,,-0.2,0,0

#: Channel,,,mu
PT [GEV],PT [GEV] LOW,PT [GEV] HIGH,N,stat +,stat -
5.0,0,10,1,7,-7
15.0,10,20,2,7,-7
25.0,20,30,3,7,-7
35.0,30,40,-,0,0

"""
HEPDATA_YAML = """
independent_variables:
- header: {name: PT, units: GEV}
  values: [{low: 0, high: 10}, {low: 10, high: 20}, {low: 20, high: 30}, {low: 30, high: 40}]
dependent_variables:
- header: {name: N}
  qualifiers: [{name: Channel, value: e}]
  values:
  - value: 100
    errors:
    - {symerror: 1, label: stat}
    - {symerror: 2%, label: "sys,lumi"}
    - {asymerror: {plus: 0.3, minus: -0.1}, label: 1.10}
    - {symerror: 4}
  - value: "-"
  - value: 200
    errors: [{symerror: -0.5, label: 1.10}, {symerror: 2%, label: "sys,lumi"}, {symerror: 2, label: stat}]
  - value: 3e2
    errors:
    - {symerror: 3, label: stat}
    - {symerror: 2%, label: "sys,lumi"}
    - {asymerror: {plus: "", minus: -0.2}, label: 1.10}
- header: {name: N}
  qualifiers: [{name: Channel, value: mu}]
  values:
  - {value: 1, errors: [{symerror: 7, label: stat}]}
  - {value: 2, errors: [{symerror: 7, label: stat}]}
  - {value: 3, errors: [{symerror: 7, label: stat}]}
  - {value: "-"}
"""
HEPDATA = pytest.mark.parametrize(
    ("file", "text"), [("data.csv", HEPDATA_CSV), ("data.yaml", HEPDATA_YAML)], ids=["csv", "yaml"]
)


@HEPDATA
@pytest.mark.parametrize("forward", ["scale\n1\n2\n3\n", "scale\n1\n99\n2\n3\n"])
def test_hepdata_is_read_as_downloaded(one, file, text, forward):
    one.save({file: text, "forward.csv": forward})
    keys = {"data": file, "variable": 0, "correlated": ["1.10"], "uncorrelated": ["error"]}
    keys["shared_as"] = {"sys,lumi": "lumi"}
    offset, sigma = np.transpose([symmetrize_errors(*pair) for pair in [(0.3, -0.1), (-0.5, 0.5), (0, -0.2)]])
    assert one.covariance(**keys) == expected(np.sqrt([17, 4, 9]), 0.02 * TRUE, sigma * [1, -1, 1])
    data = one.inputs(measured=True, **keys).measurements[0]
    assert data.values == pytest.approx(offset + np.array([100, 200, 300]))
    assert data.index.tolist() == [0, 2, 3]
    assert data.kinematics[:, 0].tolist() == [5, 25, 35]
    assert list(data.systematics()) == ["one:1.10", "lumi"]
    printed = one.check(**keys)
    assert "the points [1], counted from 0, have no value" in printed
    assert "the variable 1, 'N', is ignored" in printed


@HEPDATA
def test_the_card_says_what_hepdata_leaves_open(one, file, text):
    with pytest.raises(StudyError, match="0: N, Channel = e; 1: N, Channel = mu"):
        one.inputs(text, data=file)
    with pytest.raises(StudyError, match="the error 'sys,lumi', and nothing says whether it is correlated"):
        one.inputs(data=file, variable=0)
    assert one.covariance(data=file, variable=1) == expected(7)


@HEPDATA
def test_the_bins_of_a_hepdata_matrix_are_matched_with_those_of_the_data(one, file, text):
    pairs = [f"{a},{b},{1 if a == b else 0.5 if a + b == 20 else 0}" for a in (35, 25, 15, 5) for b in (5, 15, 25, 35)]
    one.save({"matrix.csv": "\n".join(["#: name: T", "#: data_file: t.yaml", "PT,PT,correlation", *pairs])})
    covariance = one.covariance(text, data=file, variable=1, correlation="matrix.csv")
    assert covariance == pytest.approx(49 * np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]))


def test_errors_with_no_label_are_numbered(one):
    rows = [{"value": 1, "errors": [{"symerror": 2}, {"symerror": 3}]} for _ in range(3)]
    text = yaml.safe_dump(
        {"independent_variables": [], "dependent_variables": [{"header": {"name": "N"}, "values": rows}]}
    )
    assert one.covariance(text, data="data.yaml", uncorrelated=["error_1"], correlated=["error_2"]) == expected(2, 3)
