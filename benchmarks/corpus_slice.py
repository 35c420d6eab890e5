"""A pytest plugin for corpus.py, which runs a fixed slice of a suite and writes down what happened.

A failed test is noted and then let pass, since the benchmark compares outcomes and judges none.
"""

import importlib.metadata
import json
import os
import random
import signal
import sys
import zlib

import pytest

TESTS = 20
SECONDS_EACH = 20
noted = {"collected": [], "outcomes": {}}


class TooSlowError(BaseException):
    pass


def pytest_collection_modifyitems(items):
    noted["collected"] = sorted(item.nodeid for item in items)
    chosen = set(sorted(items, key=lambda item: zlib.crc32(item.nodeid.encode()))[:TESTS])
    items[:] = [item for item in items if item in chosen]


def too_slow(*_):
    raise TooSlowError


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_protocol():
    random.seed(0)
    if torch := sys.modules.get("torch"):
        torch.manual_seed(0)
    if numpy := sys.modules.get("numpy"):
        numpy.random.seed(0)
    signal.signal(signal.SIGPROF, too_slow)
    signal.setitimer(signal.ITIMER_PROF, SECONDS_EACH)
    yield
    signal.setitimer(signal.ITIMER_PROF, 0)


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport(call):
    report = (yield).get_result()
    if report.when == "call" or not report.passed:
        is_slow = call.excinfo and call.excinfo.errisinstance(TooSlowError)
        noted["outcomes"][report.nodeid] = "too slow" if is_slow else report.outcome
    if report.failed:
        report.outcome = "passed"


def pytest_sessionfinish():
    noted["packages"] = {each.name: each.version for each in importlib.metadata.distributions()}
    with open(os.environ["CORPUS_NOTES"], "w") as file:
        json.dump(noted, file)
