"""Which tables a study has, and the files that it publishes."""

from collections.abc import Collection, Iterable

from multiclosure.card.study import Study
from multiclosure.closure import scenarios
from multiclosure.report import catalogue
from multiclosure.theory.sources import theory_of

REPAIRED_CARD = "repaired.yaml"
"""The card of measured data with the remedies that their repair has found."""

TABLES = {
    "verdicts": "judged",
    "checks": "judged",
    "pulls": "judged",
    "faults": "closure",
    "estimators": "closure",
    "forecast": "forecast",
    "universes": "closure",
    "absorbed": "displaced",
    "variances": "closure",
    "deltas": "closure",
    "conditioning": "closure",
    "points": "closure",
    "ellipses": "closure",
    "pdfs": "pdfs",
    "evolved_pdfs": "evolves",
    "luminosities": "evolves",
    "luminosity_pulls": "evolves judged",
    "parameters": "parameters",
    "measurements": "measures",
    "theory_errors": "theory_covariance",
    "samples": "closure pdfs",
    "correlations": "closure pdfs",
    "levels": "components",
    "replicas": "",
    "other_replicas": "others",
    "history": "trained",
    "refits": "refits",
    "flags": "flagging",
    "nulls": "calibrated",
    "flag_rates": "closure refits",
    "likelihood": "intervals",
    "expected": "intervals",
    "roc": "closure flagging",
    "power": "closure flagging",
    "sensitivity": "closure flagging",
    "abc": "abc",
    "removals": "measured refits",
    "diagnosis": "measured flagging",
    "chi2": "",
    "residuals": "",
    "bins": "",
    "nuisances": "",
    "repairs": "repair",
    "repaired_verdicts": "repair closure",
    "repaired_checks": "repair closure",
    "repaired_estimators": "repair closure",
    "repaired_pdfs": "repair pdfs",
    "repaired_luminosities": "repair evolves",
    "repaired_luminosity_pulls": "repair evolves closure",
    "repaired_parameters": "repair parameters",
    "repaired_measurements": "repair measures",
    "repaired_chi2": "repair",
    "repaired_residuals": "repair",
    "repaired_bins": "repair",
    "repaired_diagnosis": "repair measured",
}
"""By table, the traits that a study must have for it, with spaces between them. See `traits`."""


def traits(study: Study) -> set[str]:
    """The words in `TABLES` that hold for this study.

    `judged` is a closure test that gets a verdict, `calibrated` has null universes, and `others` has replicas beyond
    the plain and weighted fits of its own universes. In a `displaced` study, the data lie off the fit's theory.
    """
    flagging = study.flagging
    model = study.fitted_model
    is_closure = not study.truth.measured
    is_judged = is_closure and study.level == 2
    has_offset = any(entry.fault and entry.fault.kind == "offset" for entry in study.datasets)
    holds = {
        "closure": is_closure,
        "judged": is_judged,
        "measured": not is_closure,
        "pdfs": study.fits_pdfs,
        "parameters": not study.fits_pdfs,
        "evolves": theory_of(study).evolves(),
        "displaced": has_offset or study.truth.theory or (study.truth.qcd and study.truth.qcd.order),
        "measures": study.measure,
        "theory_covariance": study.theory_covariance,
        "trained": model.is_trained,
        # Data need not determine every parameter that another model predicts, and a flat prior then has no answer.
        "forecast": is_judged and (model.is_fitted_with_prior or model.prior),
        "components": study.components,
        "flagging": flagging,
        "calibrated": flagging and flagging.null_fits,
        "abc": flagging and flagging.abc,
        "refits": study.refitted,
        "intervals": study.with_intervals,
        "repair": study.repair,
        "others": any(scenario.kind != scenarios.OWN for scenario in scenarios.sizes(study)),
    }
    return {trait for trait, value in holds.items() if value}


def tables_of(study: Study) -> list[str]:
    """The names of the study's tables."""
    present = traits(study)
    return [name for name, needs in TABLES.items() if present.issuperset(needs.split())]


def files_of(study: Study) -> list[str]:
    """The files of its tables, figures and report, relative to a view or to the study's folder."""
    tables = tables_of(study)
    return _files(tables, catalogue.figures(study, tables), catalogue.summaries(study, tables))


def files_of_any_study() -> list[str]:
    return _files(TABLES, catalogue.FIGURES, catalogue.SUMMARIES)


def _files(tables: Collection[str], figures: Iterable[str], summaries: Iterable[str]) -> list[str]:
    return [
        *(f"tables/{name}.{suffix}" for name in tables for suffix in ("parquet", "csv")),
        *(f"figures/{name}.{suffix}" for name in figures for suffix in ("png", "pdf", "csv")),
        *(f"latex/{name}.tex" for name in summaries),
        *([REPAIRED_CARD] if "repaired_diagnosis" in tables else []),
        "report.html",
    ]
