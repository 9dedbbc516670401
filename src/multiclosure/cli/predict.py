"""`multiclosure predict`: a study's theory, applied to every member of an LHAPDF set."""

from pathlib import Path

import numpy as np
import pandas as pd

from multiclosure import hashing
from multiclosure.arrays import IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.study import Study
from multiclosure.cli import output
from multiclosure.cli.inputs import protect_inputs
from multiclosure.data import catalogue, commondata
from multiclosure.errors import StudyError
from multiclosure.storage import keys
from multiclosure.theory import locations, pdfs
from multiclosure.theory.sources import PdfTheory, theory_of


def predict(study: Study, card: Path, pdf: str, out: Path) -> None:
    """Predict the datasets after cuts, and every row of the constraint sets that the card lists by name."""
    protect_inputs([out], [card, *keys.named_files(study)])
    output.check_name(out)
    theory = theory_of(study)
    if not isinstance(theory, PdfTheory):
        raise StudyError(f"`predict` applies a theory to PDFs, and this card has `theory: {study.theory}`.")
    catalogue.check_names(study)
    listed = [DatasetInput(dataset=name) for name in (*(study.positivity or ()), *(study.integrability or ()))]
    entries = list({entry.dataset: entry for entry in (*study.datasets, *listed)}.values())
    rows = [_rows(entry, theory) for entry in entries]
    theory.download_theory()
    fingerprint = theory.fingerprint(entries)

    folder_or_name = str(Path(pdf).resolve()) if Path(pdf).is_dir() else pdf
    members = pdfs.members(str(locations.set_folder(folder_or_name, download=True)))
    member_files = list(members.values())
    frames = []
    for entry, index, values in zip(entries, rows, theory.predict_members(entries, rows, member_files), strict=True):
        labels = pd.MultiIndex.from_product(
            [[entry.dataset], index.tolist(), list(members)], names=["dataset", "index", "member"]
        )
        frames.append(pd.DataFrame({"prediction": values.T.ravel()}, labels).reset_index())
    hashes = [hashing.file_hash(path) for path in pdfs.with_info(member_files)]
    output.write(out, pd.concat(frames, ignore_index=True), hashing.digest([fingerprint, keys.METHOD, *hashes]))


def _rows(entry: DatasetInput, theory: PdfTheory) -> IntArray:
    if catalogue.is_constraint(entry.dataset):
        return np.arange(int(catalogue.metadata(entry)["ndata"]))
    return commondata.kept_rows(entry, theory.conditions)
