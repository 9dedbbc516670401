from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from multiclosure.closure.scenarios import Scenario
from multiclosure.storage.blocks import Block, cover

sizes = st.tuples(st.integers(1, 9), st.integers(1, 12), st.integers(1, 30))


@settings(derandomize=True, database=None, deadline=None)
@given(st.lists(sizes, min_size=1, max_size=4), st.randoms())
def test_any_history_of_sizes_fits_each_replica_once(history, random):
    finished = []
    for fits, replicas, per_job in history:
        needed, new = cover(finished, fits, replicas, per_job)
        wanted = set(Block(range(fits), range(replicas)))
        had = {cell for block in finished for cell in block}
        assert Counter(cell for block in new for cell in block) == Counter(wanted - had)
        assert wanted & had <= {cell for block in needed for cell in block}
        assert all(len(block) <= per_job for block in new)
        finished += [block for block in new if random.random() < 0.7]  # the other jobs are killed


def test_an_interrupted_run_plans_the_same_blocks_again():
    _, blocks = cover([], 11, 20, 60)
    assert cover(blocks[1::2], 11, 20, 60) == (blocks[1::2], blocks[::2])


def test_names_round_trip():
    assert Block.parse("f0-4_r10-99") == Block(range(5), range(10, 100))
    for scenario in Scenario(1e-5), Scenario(0.0, "HERA_CC_318GEV_EP-SIGMARED"), Scenario(1.0, kind="level0"):
        assert Scenario.parse(str(scenario)) == scenario
    for scenario in (
        Scenario(1.0, name, kind) for name in ("w-A", "null", "plain") for kind in ("", "null", "without", "abc")
    ):
        assert Scenario.parse(str(scenario)) == scenario
