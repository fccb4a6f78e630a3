"""Adds each pytest run's counts to the total that tests/run prints."""

import os


def pytest_terminal_summary(terminalreporter):
    def count(*outcomes):
        return sum(len(terminalreporter.stats.get(outcome, [])) for outcome in outcomes)

    if "CT_TALLY" in os.environ:
        with open(os.environ["CT_TALLY"], "a") as tally:
            print(count("passed"), count("failed", "error"), count("skipped"), file=tally)
