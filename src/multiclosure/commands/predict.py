"""`multiclosure predict`: a study's theory, applied to every member of an LHAPDF set."""

from pathlib import Path

import pandas as pd

from multiclosure import files, plan, store
from multiclosure.data import catalogue
from multiclosure.errors import StudyError
from multiclosure.study import Study
from multiclosure.theory import lhapdf, pdfs
from multiclosure.theory.builtin import tables


def predict(study: Study, pdf: str, out: Path) -> None:
    if out.suffix.lower() not in (".csv", ".parquet"):
        raise StudyError(f"The name of the output, {out}, must end in .csv or .parquet.")
    catalogue.check_names(study)
    members = pdfs.members(pdf)
    values = lhapdf.read(list(members.values()))
    theory, frames = tables.load(), []
    for entry in study.datasets:
        observable = theory[entry.dataset]
        rows = pd.MultiIndex.from_product(
            [[entry.dataset], observable.index, list(members)], names=store.PREDICTIONS.names[:3]
        )
        frames.append(pd.DataFrame({"prediction": observable.predict(values).T.ravel()}, rows).reset_index())
    table = pd.concat(frames, ignore_index=True)
    if out.suffix.lower() == ".csv":
        files.write(out, table.to_csv(index=False))
    else:
        store.write(out, table, store.PREDICTIONS, made_from=plan.digest([study.theory, plan.METHOD, values.tolist()]))
