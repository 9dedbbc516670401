"""Users' tables, as spreadsheets save them and as people get them wrong."""

import re

import numpy as np
import pandas as pd
import pytest
from linear_problem import NAMES, Problem
from typer_app import invoke

from multiclosure.api.preflight import check_files
from multiclosure.card.study import read_study
from multiclosure.errors import StudyError


def continental(text):
    return text.replace(",", ";").replace(".", ",")


def by_cell(change):
    return lambda text: "\n".join(",".join(change(line.split(","))) for line in text.splitlines())


SAVED = {
    "semicolons": lambda text: text.replace(",", ";"),
    "decimal commas": continental,
    "quoted decimal commas": by_cell(lambda cells: (f'"{cell.replace(".", ",")}"' for cell in cells)),
    "tabs": lambda text: text.replace(",", "\t"),
    "byte-order mark": lambda text: "\ufeff" + text,
    "capitals": str.upper,
    "empty rows": lambda text: text.replace("\n", "\n,,\n\n"),
    "title": lambda text: "Run 7, as measured\n\n" + text,
    "line ends of Windows": lambda text: text.replace("\n", "\r\n"),
    "columns in another order": by_cell(reversed),
    "spaces and an empty column": by_cell(lambda cells: (f" {cell} " for cell in [*cells, ""])),
    "a column of remarks": lambda text: text.replace("\n", ",as in run 7\n").replace("as in run 7", "Remarks", 1),
    "all at once": lambda text: "\ufeffRun 7;;\r\n;;\r\n" + continental(text).upper().replace("\n", "\r\n;;\r\n"),
}


@pytest.fixture
def problem(tmp_path):
    return Problem(tmp_path).describe()


def numbers(problem, **overrides):
    study = read_study(problem.card, overrides)
    inputs = study.load_problem(study.datasets)
    order = np.argsort([name.lower() for name in inputs.parameters])
    parts = inputs.level0, inputs.covariance.matrix(), inputs.linearise(inputs.truth)[1][:, order]
    return np.concatenate(
        [*(part.ravel() for part in parts), *(measurement.values for measurement in inputs.measurements)]
    )


@pytest.mark.parametrize("truth", [{"parameters": "truth.csv"}, "measured"])
@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_a_saved_table_reads_as_a_clean_one(problem, save, truth):
    clean = numbers(problem, truth=truth)
    for path in problem.folder.glob("*.csv"):
        path.write_bytes(save(path.read_text()).encode())
    assert np.array_equal(numbers(problem, truth=truth), clean)


def test_parquet_reads_as_csv(problem):
    clean = numbers(problem)
    for name, frame in problem.frames.items():
        frame.to_parquet(problem.folder / f"{name}.parquet")
    problem.card.write_text(problem.card.read_text().replace(".csv", ".parquet"))
    assert np.array_equal(numbers(problem), clean)


def at(row, column, value):
    """Return a function that copies a data frame with one cell replaced."""

    def replaced(frame):
        frame = frame.astype(object)
        frame.loc[row, column] = value
        return frame

    return replaced


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("first", lambda frame: frame[:-1], "first_forward.csv has 60 rows and .*first.csv has 59"),
        ("second", at(3, "stat", None), "second.csv, row 5: the value of 'stat' is missing"),
        ("second", at(0, "value", "n/a"), "second.csv, row 2: 'value' is 'n/a'"),
        ("second", at(1, "value", "1,234"), "row 3: in '1,234', the ',' could mark decimals or thousands"),
        ("second", at(1, "stat", -1), "row 3: 'stat' is negative"),
        ("third", lambda frame: frame.rename(columns={"sys_shared": "shared"}), "third.csv has the column 'shared'"),
        ("third", lambda frame: frame.rename(columns={"x": "Value"}), "third.csv has 2 columns called 'value'"),
        ("third_forward", lambda frame: frame.drop(columns="p4"), "third_forward.csv has no column 'p4'"),
        ("truth", at(2, "parameter", "P1"), "truth.csv, row 4: the parameter 'P1' is listed twice"),
        ("truth", at(2, "parameter", "=1+1"), "would take the parameter's name '=1\\+1' for a formula"),
    ],
)
def test_a_fault_is_named(problem, name, change, message):
    problem.save(name, change(problem.frames[name]))
    with pytest.raises(StudyError, match=message):
        check_files(problem.layout().study)


def test_a_flat_prior_names_the_parameter_that_the_data_leave_free(problem):
    for name in "first", "second", "third":
        problem.save(f"{name}_forward", problem.frames[f"{name}_forward"].assign(p7=0.0))
    assert "do not determine the parameter 'p7'" in problem.multiclosure("run", fails=True)
    problem.save("prior", pd.DataFrame({"parameter": NAMES, "mean": 0.0, "sigma": 100.0}))
    assert "The card is valid" in invoke(problem, "check", "--set", "model.prior.file=prior.csv")


@pytest.mark.parametrize(
    ("matrix", "message"), [([[1, 0.5], [0.2, 1]], "is symmetric"), ([[1, 2], [2, 1]], "has a negative eigenvalue")]
)
def test_a_theory_covariance_must_be_one(problem, matrix, message):
    problem.save(
        "theory", pd.DataFrame(matrix, columns=["first:0", "third:5"]).assign(dataset=["first", "third"], index=[0, 5])
    )
    with pytest.raises(StudyError, match=f"{re.escape('theory.csv, row')}.*{message}"):
        check_files(problem.layout(theory_covariance="theory.csv").study)
