"""`multiclosure predict`: a study's theory, applied to every member of an LHAPDF set."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from multiclosure import hashing, plan
from multiclosure.arrays import FloatArray, IntArray
from multiclosure.card.data import DatasetInput
from multiclosure.card.study import Study
from multiclosure.commands import output
from multiclosure.data import catalogue, commondata
from multiclosure.errors import StudyError
from multiclosure.progress import track
from multiclosure.theory import fktables, lhapdf, locations, pdfs, sources


def predict(study: Study, pdf: str, out: Path) -> None:
    """The datasets after cuts, and every row of the constraint sets that the card lists by name."""
    output.check_name(out)
    if study.has_tables:
        raise StudyError("`predict` applies a theory to PDFs, and this card has `theory: tables`.")
    catalogue.check_names(study)
    listed = (DatasetInput(dataset=name) for name in (*(study.positivity or ()), *(study.integrability or ())))
    entries = list({entry.dataset: entry for entry in (*study.datasets, *listed)}.values())
    rows = [
        np.arange(int(catalogue.metadata(entry)["ndata"]))
        if catalogue.is_constraint(entry.dataset)
        else commondata.kept_rows(entry, sources.conditions(study))
        for entry in entries
    ]
    if study.theory != "builtin":
        locations.theory_folder(study.theory, download=True)
    theory = sources.fingerprint(study, entries)
    members = pdfs.members(
        str(locations.set_folder(str(Path(pdf).resolve()) if Path(pdf).is_dir() else pdf, download=True))
    )
    frames = []
    for entry, index, values in zip(
        entries, rows, _predictions(study, entries, rows, list(members.values())), strict=True
    ):
        keys = pd.MultiIndex.from_product(
            [[entry.dataset], index.tolist(), list(members)], names=["dataset", "index", "member"]
        )
        frames.append(pd.DataFrame({"prediction": values.T.ravel()}, keys).reset_index())
    made_from = hashing.digest([theory, plan.METHOD, *map(hashing.file_hash, pdfs.with_info(list(members.values())))])
    output.write(out, pd.concat(frames, ignore_index=True), made_from)


def _predictions(
    study: Study, entries: list[DatasetInput], rows: list[IntArray], members: list[Path]
) -> Iterator[FloatArray]:
    if study.theory == "builtin":
        from multiclosure.theory.builtin import tables

        theory, values = tables.load(entry.dataset for entry in entries), lhapdf.read(members)
        yield from (theory[entry.dataset].at(index).predict(values) for entry, index in zip(entries, rows, strict=True))
        return
    # Real tables take every parton at their own nodes, with no detour over the fit's grid. They are read twice,
    # so that the set is read once, and no more than one dataset's tables are in memory.
    folder, nodes = locations.theory_folder(study.theory), set[float]()
    for entry in track(entries, "Reading the FK tables"):
        found = fktables.read(entry, folder)
        nodes.update(*(piece.x for _, piece in found.numerator + found.denominator))
    x = np.array(sorted(nodes))
    partons = lhapdf.read_partons(members, fktables.ALL_PARTONS, x)
    for entry, index in zip(track(entries, "Predicting"), rows, strict=True):
        yield fktables.read(entry, folder).predict(lambda own: partons[..., np.searchsorted(x, own)], index)
