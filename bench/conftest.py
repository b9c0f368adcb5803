"""`pytest bench` takes its cases as the other commands do: by a tag, and by CASES."""

from bench.selection import select


def pytest_addoption(parser):
    parser.addoption("--tag", default="bench", help="the set of cases: bench, sweep or check")


def pytest_generate_tests(metafunc):
    if "case" in metafunc.fixturenames:
        cases = select(metafunc.config.getoption("--tag", "bench"))
        metafunc.parametrize("case", cases, ids=lambda case: case.name)
