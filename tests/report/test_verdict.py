import pytest

from multiclosure.report.verdict import Verdict


@pytest.mark.parametrize(
    ("value", "error", "faithful", "spread", "kind"),
    [
        (1.2, 0.04, 1.0, 0.02, "too small"),
        (1.2, 0.04, 1.18, 0.02, "faithful"),  # the same R_b, from a smaller study
        (1.2, 0.01, 1.0, 0.15, "faithful"),  # a bootstrap that is narrower than chance allows
        (0.85, 0.04, 1.0, 0.02, "cautious"),
        (1.5, 0.5, 1.2, 0.3, "undecided"),
    ],
)
def test_the_verdict_allows_for_the_studys_size(value, error, faithful, spread, kind):
    assert Verdict(1.0, value, error, faithful, spread).kind == kind
