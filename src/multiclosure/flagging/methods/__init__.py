"""The tests that can name an inconsistent dataset. Each is one module, and implements `interface.FlaggingTest`."""

from multiclosure.card.study import Study
from multiclosure.errors import StudyError
from multiclosure.flagging.methods.abc import AbcTest
from multiclosure.flagging.methods.interface import TESTS, FlaggingTest
from multiclosure.flagging.methods.joint import JointTest
from multiclosure.flagging.methods.likelihood import LikelihoodTest
from multiclosure.flagging.methods.refits import RefitTest

__all__ = ["TESTS", "FlaggingTest", "tests_of"]

ALWAYS_RUN: tuple[type[FlaggingTest], ...] = (JointTest, RefitTest, LikelihoodTest, AbcTest)
"""The first gives `flags` its rows, and the others add columns."""


def tests_of(study: Study) -> list[FlaggingTest]:
    """The built-in tests, and those that the card adds. Without `flagging`, none has anything to do."""
    added = [TESTS[name] for name in (study.flagging.extra_tests if study.flagging else ())]
    if built_in := [test.name for test in added if test in ALWAYS_RUN]:
        raise StudyError(f"flagging.extra_tests: '{built_in[0]}' is built in, and always runs. Leave it out.")
    return [test(study) for test in (*ALWAYS_RUN, *added)]
