"""This has the options of `pytest parity`, opens the two sides, and writes the report."""

import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

import pytest

from parity.cases.faults import FAULTS, planted
from parity.cases.rows import MODES
from parity.cases.table import CASES
from parity.checks.report import Report
from parity.recording import COMMITTED, Recording
from parity.references.live import PRECISIONS, LiveReference
from parity.sides.side import ROUNDING, open_side
from ugpl.backends.opening import MIRRORS
from ugpl.errors import UgplError

REPORT = pytest.StashKey[Report]()


def pytest_addoption(parser):
    add = parser.getgroup("parity").addoption
    add("--port-backend", type=str.lower, choices=MIRRORS, help="default: mindspore, if installed")
    add("--port-device", default="cpu", help="cpu (the default), Ascend, cuda, or one with :N")
    add("--port-precision", type=str.lower, choices=ROUNDING, default="fp32")
    add("--reference-device", help="where PyTorch runs the reference (default: cpu)")
    add("--reference-precision", type=str.lower, choices=PRECISIONS, help="default: fp64")
    add("--recording", type=Path, metavar="FILE", help="replay this in place of the reference")
    add("--all-modes", action="store_true", help="run every case both eager and compiled")
    add(
        "--plant",
        choices=FAULTS,
        metavar="FAULT",
        help="run with a fault of parity/cases/faults.py",
    )
    add("--report", type=Path, metavar="DIR", help="default: runs/parity/<time>")


def _port_backend(config):
    default = "torch" if find_spec("torch") and not find_spec("mindspore") else "mindspore"
    return config.option.port_backend or default


def _marks(case):
    is_quick = case.level not in ("step", "full") or case.name == "objectives.stream:paper"
    return () if is_quick else pytest.mark.slow


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The reference's results are kept in memory, so parity stays in one of xdist's processes."""
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("parity"))


def pytest_generate_tests(metafunc):
    if "mode" not in metafunc.fixturenames:
        return
    config = metafunc.config
    # Users run the PyTorch mirror eagerly.
    usual = MODES if _port_backend(config) == "mindspore" else ()
    rows = [
        pytest.param(case, mode, id=f"{case.level}-{case.name}-{mode}", marks=_marks(case))
        for case in CASES.values()
        for mode in (MODES if config.option.all_modes else case.modes if usual else MODES[:1])
    ]
    metafunc.parametrize(("case", "mode"), rows)


@pytest.fixture(scope="session")
def sides(pytestconfig):
    """Open the port and the reference. What cannot be had ends the run at once, as a failure."""
    option = pytestconfig.option
    live = option.reference_device or option.reference_precision
    try:
        if option.report and any(option.report.glob("report.*")):
            raise UgplError(f"{option.report} holds a report already. Choose another --report.")
        if live and option.recording:
            raise UgplError("A recording has its own device and precision. Drop --reference-...")
        port = open_side(_port_backend(pytestconfig), option.port_device, option.port_precision)
        if option.plant and port.framework != "mindspore":
            raise UgplError("Faults are planted in the MindSpore mirror, which is not the port.")
        if live or (find_spec("torch") and not option.recording):
            reference = LiveReference(
                option.reference_device or "cpu", option.reference_precision or PRECISIONS[0]
            )
        else:
            reference = Recording(option.recording or COMMITTED)
    except UgplError as error:
        pytest.exit(str(error), returncode=pytest.ExitCode.TESTS_FAILED)
    described = port.describe() | {"precision": port.precision}
    described |= {"planted fault": option.plant} if option.plant else {}
    pytestconfig.stash[REPORT] = Report({"reference": reference.description, "port": described})
    return port, reference


@pytest.fixture(scope="session")
def sound_port(sides):
    return sides[0]


@pytest.fixture(scope="session")
def port(sound_port, pytestconfig):
    with ExitStack() as stack:
        fault = FAULTS.get(pytestconfig.option.plant)
        yield stack.enter_context(planted(fault, sound_port)) if fault else sound_port


@pytest.fixture(scope="session")
def reference(sides):
    return sides[1]


@pytest.fixture(scope="session")
def report(sides, pytestconfig):
    return pytestconfig.stash[REPORT]


def pytest_terminal_summary(terminalreporter, config):
    if not (report := config.stash.get(REPORT, None)):
        return
    outcomes = terminalreporter.stats.get("failed", []) + terminalreporter.stats.get("error", [])
    report.failed_tests = [x.nodeid for x in outcomes if x.nodeid.startswith("parity/")]
    ran = {verdict.case for verdict in report.verdicts if verdict.level != "oracle"}
    report.cases_left_out = len(CASES.keys() - ran)
    folder = config.option.report or config.rootpath / "runs/parity" / time.strftime("%F-%H%M%S")
    report.write(folder)
    terminalreporter.section("parity")
    for line in (*report.lines(), f"The report is {folder / 'report.html'}, beside report.json."):
        terminalreporter.line(line)
