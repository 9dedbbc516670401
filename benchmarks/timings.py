"""`make timings`: time every feature, on small and large inputs, and profile a job and an epoch.

python benchmarks/timings.py [features] [profiles] [replicas] [--against COMMIT] [--only WORD]
"""

import argparse
import os

from multiclosure.workflow.workers import ONE_THREAD

PARTS = "features", "profiles", "replicas"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", choices=PARTS, help="the default is all")
    parser.add_argument("--against", metavar="COMMIT", help="also time the finished replicas of this commit")
    parser.add_argument("--only", metavar="WORD", default="", help="time only the features whose input has this name")
    options = parser.parse_args()
    parts = options.parts or PARTS
    os.environ.update(ONE_THREAD)  # before the numerical libraries are imported

    import features
    import jobs

    import profiles
    from multiclosure import provenance

    print(f"{provenance.processor()}, {os.cpu_count()} cores")
    if "features" in parts:
        features.time_all(options.only)
    for card in "dis", "jets":
        if "profiles" in parts:
            profiles.show(card)
        if "replicas" in parts:
            jobs.compare(card, options.against)


if __name__ == "__main__":
    main()
