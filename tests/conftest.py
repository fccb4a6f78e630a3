"""What tests/run needs from pytest: the mark of heavy tests, and each run's counts."""

import os


def pytest_configure(config):
    config.addinivalue_line("markers", "heavy: slow, or needs more than Debian and PyPI have")


def pytest_terminal_summary(terminalreporter):
    def count(*outcomes):
        return sum(len(terminalreporter.stats.get(outcome, [])) for outcome in outcomes)

    if "CT_TALLY" in os.environ:
        with open(os.environ["CT_TALLY"], "a") as tally:
            print(count("passed"), count("failed", "error"), count("skipped"), file=tally)
