"""Every figure and summary of the report, declared once, in the order of the page.

To add one, write its function in `figures/` or `summaries/`, and give it an entry in `CONTENTS`. Planning loads this
module, so it names those functions in text, and imports neither matplotlib nor pandas.
"""

from collections.abc import Collection
from typing import TYPE_CHECKING

from multiclosure.report.entries import Figure, Section, Summary

if TYPE_CHECKING:
    from multiclosure.card.card import Card

VERDICTS = Section("verdicts", "Where the uncertainties hold")
REPAIR = Section("repair", "The repair")
RESIDUALS = Section(
    "residuals",
    """{% if card.truth.measured %}The data{% else %}Universe {{ card.report.fit }} at
    λ = {{ "%g" % (card.lambdas | min) }}{% endif %} against the fit""",
)
SETUP = Section("setup", "What was done to the data")
ESTIMATORS = Section("estimators", "The estimators against λ")
DATASETS = Section("datasets", "Each dataset")
MODEL = Section("model", "The fitted {{ 'PDFs' if has_pdfs else 'parameters' }}")
RANKING = Section("ranking", "The datasets, from the most suspect")
BLAME = Section("blame", "Which dataset is to blame?")
SIZES = Section("sizes", "What is missing, and what it changes")
LHC = Section("lhc", "What it means at the LHC")
THEORY = Section("theory", "Errors of the theory")
FITS = Section("fits", "The state of the fits")

SECTIONS = (VERDICTS, RANKING, REPAIR, LHC, SETUP, THEORY, ESTIMATORS, DATASETS, MODEL, RESIDUALS, BLAME, SIZES, FITS)
"""The page has those in which the study has something to show."""

CONTENTS: tuple[Figure | Summary, ...] = (
    Summary(
        name="faithfulness",
        function="summaries.closure:faithfulness",
        needs=("verdicts", "checks"),
        optional=("parameters",),
        section=VERDICTS,
        title="The verdicts",
        caption="""A ratio is the true error over the quoted uncertainty. A verdict rests on the total R<sub>b</sub>, on
        each dataset's R<sub>b</sub> and R<sub>bv</sub>, and on the pull of each
        {{ "flavour and luminosity in each region that the data constrain" if has_pdfs else "parameter" }}.
        They are set against
        simulated studies with exact uncertainties, of which at most one in twenty fails. A single dataset or
        {{ "region" if has_pdfs else "parameter" }} must also be off by much, with a ratio above 1.25 or below 2/3.""",
    ),
    Figure(
        name="pulls",
        function="figures.pdfs:pulls",
        needs=("pulls",),
        only_with=("pdfs",),
        section=VERDICTS,
        title="Pull and coverage against x, over all universes",
        caption="""Above, the mean distance of the fits from the truth, with thin lines at its scatter between
        universes. For faithful uncertainties the mean is near zero, and the thin lines follow the edges of the grey
        band. Below, the share of universes whose 1σ band holds the truth, which should be 68%. Lines are faint where
        the data do not constrain the flavour, and nothing is judged there.""",
    ),
    Summary(
        name="repaired_verdicts",
        function="summaries.repair:verdicts",
        needs=("verdicts", "repaired_verdicts", "estimators", "repaired_estimators", "points"),
        section=REPAIR,
        title="The plain and the repaired fits",
        caption="""Each universe is fitted again, with the uncertainties that its own first fit shows to be missing. The
        truth plays no part in that. A ratio is the total true error over the uncertainty. The last two columns are the
        repaired fits' over the plain fits', for all data but ratios, in units of their true covariance.""",
    ),
    Figure(
        name="repair",
        function="figures.repair:repair",
        needs=("verdicts", "repaired_verdicts", "estimators", "repaired_estimators", "points"),
        section=REPAIR,
        title="What the repair does",
        caption="""On the left, faithful uncertainties lie at 1. On the right is the price: at λ = 1 the data need no
        repair, and any widening there is its cost.""",
    ),
    Summary(
        name="repaired_forms",
        function="summaries.repair:forms",
        needs=("repairs",),
        only_with=("repaired_verdicts",),
        section=REPAIR,
        title="What was found to be missing",
        caption="""The significant terms that occur in most universes. Every dataset and experiment may also get a
        smooth source that is too small to be significant.""",
    ),
    Summary(
        name="terms",
        function="summaries.repair:terms",
        needs=("repairs",),
        only_with=("repaired_diagnosis",),
        section=REPAIR,
        title="What was added",
        caption="""All sizes are fitted together. A bold gain is significant, and explains an excess. The other terms
        are allowances for errors that the fit may have absorbed. <span class="file">repaired.yaml</span> is the card
        with all of them as remedies.""",
    ),
    Summary(
        name="retest",
        function="summaries.repair:retest",
        needs=("repaired_diagnosis",),
        section=REPAIR,
        title="The repaired data, tested again",
        caption="""Both p-values are corrected for the number of datasets. The repair was found with the joint
        likelihood's own forms, so χ² in the new fit is the more independent check. Weighted refits are not repeated:
        for those, diagnose <span class="file">repaired.yaml</span>.""",
    ),
    Summary(
        name="coupling",
        function="summaries.lhc:coupling",
        needs=("measurements",),
        optional=("repaired_measurements",),
        section=LHC,
        title="The strong coupling",
        caption="""At the Z mass, fitted together with the PDFs.
        {% if not card.truth.measured %}A pull is a universe's distance from the truth, in its quoted error. A faithful
        error gives an rms pull of 1, and covers the truth in 68% of the universes.{% endif %}""",
    ),
    Figure(
        name="coupling",
        function="figures.lhc:coupling",
        needs=("measurements",),
        optional=("repaired_measurements",),
        condition=lambda card: not card.truth.measured,
        section=LHC,
        title="α_s in each universe",
        caption="""On the left, each dot is one universe, and a bar is their mean with the error that one of them
        quotes. The black lines are the truth, and what faithful errors give.""",
    ),
    Summary(
        name="higgs",
        function="summaries.lhc:higgs",
        needs=("luminosities",),
        optional=("repaired_luminosities",),
        condition=lambda card: not card.truth.measured and card.report.sqrt_s > 400,
        section=LHC,
        title="The gluon-gluon luminosity at the Higgs mass",
        caption="""The Higgs boson's main cross section is proportional to it. The bias is the mean over universes. A
        pull is one universe's distance from the truth, in its own uncertainty.""",
    ),
    Figure(
        name="luminosities",
        function="figures.lhc:luminosities",
        report_keys=("sqrt_s",),
        needs=("luminosities", "luminosity_pulls"),
        optional=("repaired_luminosities", "repaired_luminosity_pulls"),
        section=LHC,
        title="Parton luminosities, over all universes",
        caption="""Above, the fits' mean and the uncertainty that one fit quotes. Below, the rms distance from the truth
        in units of that uncertainty, and the share of universes whose 1σ band holds the truth. The black lines are
        what faithful uncertainties give. Only the masses that the data constrain are drawn, and the verdict judges
        those.""",
    ),
    Figure(
        name="fitted_luminosities",
        function="figures.lhc:fitted_luminosities",
        report_keys=("sqrt_s",),
        needs=("luminosities",),
        optional=("repaired_luminosities",),
        condition=lambda card: card.truth.measured,
        section=LHC,
        title="Parton luminosities",
        caption="The mean and the standard deviation of the replicas.",
    ),
    Figure(
        name="evolved_pdfs",
        function="figures.lhc:evolved_pdfs",
        report_keys=("fit", "Q"),
        needs=("evolved_pdfs",),
        section=LHC,
        title="The PDFs at a high scale",
        caption="""The mean and the standard deviation of the replicas
        {{ "of the plain fit" if card.truth.measured else "of fit %d" % card.report.fit }}. No ratio is drawn where a
        parton is within two standard deviations of zero.""",
    ),
    Summary(
        name="absorbed",
        function="summaries.lhc:absorbed",
        needs=("absorbed",),
        section=THEORY,
        title="What the fits absorb",
        caption="""The data lie off the fit's theory by the displacement, in their own standard deviations. A share of 1
        means that the fits follow all of it, so that no test can see it. With a share of 0 they ignore it.""",
    ),
    Summary(
        name="theory_errors",
        function="summaries.lhc:theory_errors",
        needs=("theory_errors",),
        section=THEORY,
        title="The theory uncertainty",
        caption="Medians over each dataset's points. One with <em>none</em> is fitted as if its theory were exact.",
    ),
    Figure(
        name="theory_errors",
        function="figures.theory:theory_errors",
        needs=("theory_errors",),
        section=THEORY,
        title="The theory uncertainty at each point",
        caption="""The root of the theory covariance's diagonal. If the true values come from another theory, the dots
        show the error that it is meant to cover. At most {{ max_panels }} datasets are drawn.""",
    ),
    Summary(
        name="chi2",
        function="summaries.residuals:chi2",
        report_keys=("fit",),
        needs=("chi2",),
        optional=("repaired_chi2",),
        section=RESIDUALS,
        title="χ² by dataset and experiment",
        caption="""That of the replicas' mean prediction, under the covariance that the fit was given, with
        n<sub>σ</sub> = (χ² − N)/√(2N). Datasets that share systematics do not add up to their experiment.""",
    ),
    Figure(
        name="residuals",
        function="figures.residuals:data_and_theory",
        report_keys=("fit", "datasets"),
        needs=("residuals", "chi2"),
        section=RESIDUALS,
        title="Data against theory",
        caption="""{{ "The card's datasets" if card.report.datasets else "The datasets with the worst χ²" }}, in the
        plain fit. Error bars are the uncorrelated uncertainty. The shifted theory has every correlated systematic
        at its most likely value. A pull is in units of the whole uncertainty before those shifts, and of the
        uncorrelated one after them.""",
    ),
    Figure(
        name="pull_map",
        function="figures.residuals:pull_map",
        report_keys=("fit", "datasets"),
        needs=("residuals", "chi2"),
        only_with=("pdfs",),
        section=RESIDUALS,
        title="Pulls in the kinematic plane",
        caption="""A patch of one colour is a missing systematic or a theory error. Strong colours that alternate are
        missing scatter. A hadronic point is at the smaller of its two x.""",
    ),
    Figure(
        name="bins",
        function="figures.residuals:bins",
        report_keys=("fit", "datasets"),
        needs=("bins", "chi2"),
        optional=("repaired_bins",),
        section=RESIDUALS,
        title="Where the excess lies",
        caption="""n<sub>σ</sub> of the squared pulls in each bin, after the shifts. Consistent data lie in or near
        the grey band. The experiment with the worst χ² comes first, if any has several datasets.""",
    ),
    Figure(
        name="nuisances",
        function="figures.residuals:nuisances",
        report_keys=("fit",),
        needs=("nuisances",),
        section=RESIDUALS,
        title="The systematics that shift most",
        caption="""In the plain fit. A bar is what the data leave of the systematic's width, with the theory held fixed.
        Among hundreds of systematics, a few reach 2.5 by chance.""",
    ),
    Figure(
        name="fitted_pdfs",
        function="figures.residuals:fitted_pdfs",
        report_keys=("fit",),
        needs=("pdfs",),
        optional=("repaired_pdfs",),
        section=RESIDUALS,
        title="The fitted PDFs",
        caption="The mean and the standard deviation of the replicas, in the evolution basis.",
    ),
    Summary(
        name="fitted_parameters",
        function="summaries.residuals:parameters",
        needs=("parameters",),
        optional=("repaired_parameters",),
        condition=lambda card: card.truth.measured,
        section=MODEL,
        title="The parameters",
        caption="The mean and the standard deviation of the replicas, for up to 200 parameters.",
    ),
    Summary(
        name="setup",
        function="summaries.closure:setup",
        needs=("faults",),
        section=SETUP,
        title="The datasets",
        caption="""A dataset is inconsistent if its pseudodata are not distributed as the fit is told. Only for such a
        dataset does a flag count as a detection.
        {{ "The shares that train are those which the card states for the fits that made the sets." if card.sets }}""",
    ),
    Figure(
        name="estimators",
        function="figures.estimators:estimators",
        needs=("estimators",),
        optional=("forecast",),
        section=ESTIMATORS,
        title="All data together",
        caption="""The inconsistency grows to the right. Uncertainties are too small where R<sub>b</sub> is above the
        grey band, and ξ<sub>1σ</sub> below it. Few replicas raise R<sub>b</sub>, which is why the band is not at 1.
        Training on a part of the points widens the replicas, which lowers R<sub>b</sub>.
        {% if "forecast" in table_names %}
        The forecast is that of a linear fit of all points, with {{ descriptions.prior }}.
        {% endif %}""",
    ),
    Summary(
        name="totals",
        function="summaries.closure:totals",
        needs=("estimators",),
        section=ESTIMATORS,
        title="The totals",
        caption="""R<sub>bv</sub> is the root of bias over variance, which are per point and in units of the true
        covariance. ξ<sub>1σ</sub> of data is in that covariance's eigenbasis, beside the value that R<sub>bv</sub>
        predicts. Δχ² is χ²/N of the central prediction minus that of the truth.""",
    ),
    Figure(
        name="deltas",
        function="figures.distributions:deltas",
        needs=("deltas",),
        section=ESTIMATORS,
        title="Distances from the truth",
        caption="""δ for every fit and every principal component of the predictions that is kept. Faithful uncertainties
        give the unit normal, and a wider histogram means that they are too small. The end bins hold all values beyond
        them.""",
    ),
    Figure(
        name="bias_variance",
        function="figures.distributions:bias_variance",
        needs=("universes", "variances"),
        section=ESTIMATORS,
        title="Bias and variance",
        caption="""The lines are the means, whose ratio is R<sub>bv</sub>². For faithful uncertainties the two
        histograms agree.""",
    ),
    Summary(
        name="bias",
        function="summaries.closure:bias",
        needs=("estimators", "faults"),
        optional=("checks",),
        section=DATASETS,
        title="The normalised bias",
        caption="""* marks the datasets that are made inconsistent. Bold values are those for which the verdict finds
        the uncertainties too small. They show where the <em>predictions'</em> uncertainties fail, and not which data
        are to blame.""",
    ),
    Figure(
        name="datasets",
        function="figures.estimators:datasets",
        needs=("estimators", "faults"),
        optional=("forecast",),
        section=DATASETS,
        title="The normalised bias against λ",
        caption="""Inconsistent datasets come first, then those with the largest R<sub>b</sub>, up to {{ max_panels }}
        in all.""",
    ),
    Summary(
        name="quantiles",
        function="summaries.closure:quantiles",
        needs=("estimators", "faults"),
        section=DATASETS,
        title="The share within one sigma",
        caption="ξ<sub>1σ</sub> over the principal components. It is 0.68 for faithful uncertainties in a large study.",
    ),
    Figure(
        name="coverage",
        function="figures.data:coverage",
        needs=("points", "faults"),
        only_with=("pdfs",),
        section=DATASETS,
        title="Kinematic coverage",
        caption="By leading-order kinematics. A hadronic point appears at the x of each hadron.",
    ),
    Figure(
        name="points",
        function="figures.data:points",
        report_keys=("datasets",),
        needs=("points", "estimators", "faults"),
        only_with=("pdfs",),
        section=DATASETS,
        title="The normalised bias of single points",
        caption="""The rms over fits of the distance from the truth, over the point's uncertainty. Light points are
        those whose uncertainty is most underestimated.""",
    ),
    Figure(
        name="ellipses",
        function="figures.data:ellipses",
        needs=("ellipses",),
        section=DATASETS,
        title="What λ does to two points",
        caption="""A dataset's two most correlated points in each universe. An outline that holds too few of them
        understates the noise.""",
    ),
    Figure(
        name="parameters",
        function="figures.places:parameters",
        needs=("parameters",),
        only_with=("estimators",),
        section=MODEL,
        title="Pulls",
        caption="""For faithful uncertainties each bar spans the grey band. A wider bar means too small an uncertainty,
        and a displaced one a bias. At most {{ max_parameters }} parameters are drawn.""",
    ),
    Figure(
        name="samples",
        function="figures.pdfs:samples",
        needs=("samples", "pdfs"),
        section=MODEL,
        title="The truth among the replicas",
        caption="Fit 0, at the λ nearest to 1. The truth should look like one of the replicas.",
    ),
    Figure(
        name="pdfs",
        function="figures.pdfs:evolution_basis",
        needs=("pdfs",),
        only_with=("estimators",),
        section=MODEL,
        title="Ratios to the truth, in the evolution basis",
        caption="""The mean and standard deviation of the replicas of fit 0, which has the same level-1 data at every λ.
        This is one universe, so even a faithful band misses 1 about a third of the time. No ratio is drawn where the
        truth is below 5% of its peak.""",
    ),
    Figure(
        name="flavours",
        function="figures.pdfs:flavour_basis",
        needs=("pdfs",),
        only_with=("estimators",),
        section=MODEL,
        title="The same in the flavour basis",
        caption="Charm equals anticharm.",
    ),
    Figure(
        name="distances",
        function="figures.pdfs:distances",
        needs=("pdfs",),
        condition=lambda card: len(card.lambdas) > 1,
        section=MODEL,
        title="Distances between fits of the same data",
        caption="""The difference of two means over its statistical error. A shift of one standard deviation is a
        distance of {{ number(distance_of_one_sigma(card.replicas), 1) }}. Replicas are paired, so equivalent fits lie
        below 1. The figure's table has fit 0 alone as well.""",
    ),
    Figure(
        name="correlations",
        function="figures.data:correlations",
        needs=("correlations",),
        section=MODEL,
        title="Correlations of predictions with the PDFs",
        caption="""At 1.65 GeV and the λ nearest to 1: for the points of a dataset's fullest bin, and averaged over each
        bin. An inconsistency reaches the PDFs where |ρ| is large.""",
    ),
    Figure(
        name="levels",
        function="figures.places:levels",
        needs=("levels",),
        section=MODEL,
        title="The three components of the uncertainty",
        caption="""The spread of replicas that are fitted to noiseless data, to one universe's data, and to their own.
        Where the curves meet, the data's noise does not limit the fit.""",
    ),
    Summary(
        name="ranking",
        function="summaries.diagnosis:ranking",
        needs=("diagnosis",),
        section=RANKING,
        title="p-values",
        caption="""The corrected one allows for all datasets and tests, and alone decides the flag. The joint
        likelihood tests each dataset given what the flagged ones above it lack, and names the form that fits best.
        {% if card.refitted %}C3 weighs the dataset in a refit.{% endif %}
        n<sub>σ</sub> = (χ² − N)/√(2N).""",
        followed_by="meaning_of_a_flag.html",
    ),
    Figure(
        name="significance",
        function="figures.likelihood:significance",
        needs=("diagnosis", "flags", "nulls"),
        section=RANKING,
        title="The tests beside their null universes",
        caption="""A dataset stands out where its dot lies to the right of all the marks. The tests of a scale and of a
        missing source have no say in the flags.""",
    ),
    Summary(
        name="verdicts",
        function="summaries.flagging:verdicts",
        needs=("flags", "faults"),
        section=BLAME,
        title="Calibrated verdicts",
        caption="""The number of universes in which a dataset is flagged by any test, after the correction for all
        datasets and tests, and that in which the joint likelihood alone flags it. The last three columns are of C3
        alone, uncorrected. Its threshold is the Z that gives false alarms at the rate α.""",
        followed_by="meaning_of_a_flag.html",
    ),
    Figure(
        name="n_sigma",
        function="figures.distributions:n_sigma",
        needs=("universes", "faults"),
        section=BLAME,
        title="n_σ in the plain fits",
        caption="""n<sub>σ</sub> = (χ² − N)/√(2N) of each universe's central prediction. A fit follows the data that it
        is given, so even an inconsistent dataset need not stand out.""",
    ),
    Figure(
        name="power",
        function="figures.flagging:power",
        needs=("power",),
        section=BLAME,
        title="Size and power",
        caption="""The share of universes with p ≤ α, with 68% intervals: detections for inconsistent data, and false
        alarms for the rest. The joint likelihood, C3 and the flag come from the fits, and the other tests from
        2000 toys. The oracle is
        the Neyman-Pearson bound: it knows the systematics that the fit was denied, and no test can beat it. At most
        {{ max_panels }} panels are drawn.""",
    ),
    Figure(
        name="roc",
        function="figures.flagging:roc",
        needs=("roc",),
        section=BLAME,
        title="ROC curves",
        caption="""The same against α. The further above the diagonal, the better a test finds an inconsistent dataset.
        A consistent one above it is in tension with another.""",
    ),
    Summary(
        name="detection",
        function="summaries.flagging:detection",
        needs=("sensitivity",),
        section=BLAME,
        title="The weakest inconsistency that is found",
        caption="""Interpolated between the λ of the study. A dash means that the smallest λ does not give nine
        detections in ten.""",
    ),
    Summary(
        name="sizes",
        function="summaries.diagnosis:sizes",
        needs=("diagnosis",),
        only_with=("likelihood",),
        section=SIZES,
        title="Sizes, tensions and effects",
        caption="""Each dataset is taken here as if all others were right, so these sizes are no remedy.
        Intervals are Neyman's, at 68%. A dataset is in tension with those whose n<sub>σ</sub> rises, when it
        is weighted, by more than in all but α of the null universes; that list is not corrected for its many pairs. The
        last column is the largest move of the fit without the dataset, in the standard deviations of the fit without
        it.""",
    ),
    Figure(
        name="limits",
        function="figures.likelihood:limits",
        needs=("likelihood", "expected"),
        section=BLAME,
        section_in_diagnosis=SIZES,
        title="The size of what is missing",
        caption="""{{ "In the measured data" if card.truth.measured else "In universe 0, at the smallest flagged λ" }}.
        On the left, s multiplies a dataset's or a group's correlated systematics; it is undefined where the fit was
        given none. On the right, τ multiplies a template of smooth shapes, and is a relative uncertainty unless the
        card gives the template. The bands show where the limit falls if nothing is missing: a limit to their right
        means an excess. The likelihood is that of the linearised model, with {{ descriptions.prior }}.""",
    ),
    Figure(
        name="abc",
        function="figures.likelihood:abc",
        needs=("abc", "likelihood"),
        section=BLAME,
        section_in_diagnosis=SIZES,
        title="Approximate Bayesian computation",
        caption="""The median and 68% interval of the posterior, from fits of simulated universes and a uniform prior,
        beside the likelihood's result. They differ where the prior's ends matter.""",
    ),
    Figure(
        name="removals",
        function="figures.places:removals",
        needs=("removals", "diagnosis"),
        section=SIZES,
        title="The fit without each dataset",
        caption="""Within the grey band, leaving the dataset out moves the fit by less than the uncertainty that is then
        left. A large move shows influence, and not a fault. At most {{ max_panels }} datasets are drawn.""",
    ),
    Figure(
        name="flag_rates",
        function="figures.flagging:flag_rates",
        needs=("flag_rates",),
        section=BLAME,
        title="Rates at a fixed threshold",
        caption="""A dataset is refitted with the weight N<sub>data</sub>/N<sub>i</sub>. S1: its n<sub>σ</sub> exceeds Z
        in the plain fit. S2: it does so in the weighted fit. S3: the weight raises n<sub>σ</sub> of any other dataset
        by more than Z. Higher is better in every panel. The band is the 68% interval of C3.""",
    ),
    Summary(
        name="criteria",
        function="summaries.flagging:criteria",
        needs=("flags", "faults"),
        only_with=("flag_rates",),
        section=BLAME,
        title="The fits that meet each condition",
        caption="""At Z = {{ card.flagging.threshold }}. A fixed Z is no verdict: its false-alarm rate differs from one
        dataset to the next, and can be well over a half.""",
    ),
    Summary(
        name="training",
        function="summaries.training:training",
        needs=("replicas",),
        optional=("other_replicas",),
        section=FITS,
        title="The replicas",
        caption="""Medians over those that pass the vetoes, with the covariance that each fit was given. For consistent
        data at level 2, expect χ²/N near 2 in training and validation, which see two layers of noise, and near 1
        against the universe's own data.""",
    ),
    Figure(
        name="fits",
        function="figures.training:stopping",
        needs=("replicas",),
        only_with=("history",),
        section=FITS,
        title="Where training stopped",
        caption="""The replicas of the plain fits. Training lasts at most {{ descriptions.epochs }} epochs; a pile at
        that end means that more would help.""",
    ),
    Figure(
        name="history",
        function="figures.training:history",
        needs=("history",),
        section=FITS,
        title="χ² against epoch",
        caption="""The median and the 68% band over replicas. One that has stopped keeps its last value. At level 0
        there is no noise, so χ² falls as far as the method can take it.""",
    ),
    Figure(
        name="spreads",
        function="figures.distributions:spreads",
        needs=("deltas",),
        optional=("pdfs", "parameters"),
        section=FITS,
        title="Does each fit have the mean covariance?",
        caption="""R<sub>b</sub> assumes so. If it holds, a fit's variance along each principal component scatters only
        as its finite number of replicas makes it.""",
    ),
    Figure(
        name="conditioning",
        function="figures.estimators:conditioning",
        report_keys=("datasets",),
        needs=("conditioning", "estimators", "faults"),
        section=FITS,
        title="Why few components are kept",
        caption="""The ratio of the largest variance to the smallest that is kept. Beyond the cut, the components are
        too poorly known to divide by.""",
    ),
)

FIGURES = {entry.name: entry for entry in CONTENTS if isinstance(entry, Figure)}
SUMMARIES = {entry.name: entry for entry in CONTENTS if isinstance(entry, Summary)}


def figures(card: Card, tables: Collection[str]) -> list[str]:
    """The names of the figures that a study has, given its `card` and the names of its `tables`."""
    return [name for name, entry in FIGURES.items() if entry.is_available(card, tables)]


def summaries(card: Card, tables: Collection[str]) -> list[str]:
    """The names of the summaries that a study has, given its `card` and the names of its `tables`."""
    return [name for name, entry in SUMMARIES.items() if entry.is_available(card, tables)]
