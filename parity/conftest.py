"""This chooses the tests of `pytest parity`, opens the two sides, and writes the report."""

import time
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path

import pytest

from parity.cases.faults import FAULTS, planted
from parity.cases.rows import MODES
from parity.cases.table import CASES
from parity.checks.report import Report
from parity.options import add_options, command_for
from parity.own.cases import VARIANTS
from parity.own.faults import CONVERSIONS, converted_wrongly
from parity.own.loading import load_model, with_weights
from parity.recording import COMMITTED, Recording, holds_model
from parity.references.live import PRECISIONS, LiveReference
from parity.sides.side import open_side
from ugpl.errors import UgplError
from ugpl.system.failures import explained

REPORT = pytest.StashKey[Report]()


def pytest_addoption(parser):
    add_options(parser.getgroup("parity").addoption)


def _has_model(option):
    return bool(option.weights or (option.recording and holds_model(option.recording)))


def _port_backend(config):
    default = "torch" if find_spec("torch") and not find_spec("mindspore") else "mindspore"
    return config.option.port_backend or default


def _marks(case):
    is_quick = case.level not in ("step", "full") or case.name == "objectives.stream:paper"
    return () if is_quick else pytest.mark.slow


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    """With a user's model, only its tests run. The reference's results are kept in memory, so
    parity stays in one of xdist's processes.
    """
    option, own = config.option, _has_model(config.option)
    wanted = {
        "test_own": own,
        "test_own_ranges": own and option.port_precision == "fp16",
        "test_own_fault": own and option.all_faults,
    }
    items[:] = [item for item in items if wanted.get(item.originalname, not own)]
    for item in items:
        if item.path.is_relative_to(Path(__file__).parent):
            item.add_marker(pytest.mark.xdist_group("parity"))


def pytest_generate_tests(metafunc):
    if "mode" not in metafunc.fixturenames:
        return
    config = metafunc.config
    # Users run the PyTorch mirror eagerly.
    compiles = _port_backend(config) == "mindspore" or config.option.all_modes
    if "variant" in metafunc.fixturenames:
        own = [
            (k, x) for k, (_, modes) in VARIANTS.items() for x in modes[: None if compiles else 1]
        ]
        metafunc.parametrize(("variant", "mode"), own)
        return
    rows = [
        pytest.param(case, mode, id=f"{case.level}-{case.name}-{mode}", marks=_marks(case))
        for case in CASES.values()
        for mode in (MODES if config.option.all_modes else case.modes if compiles else MODES[:1])
    ]
    metafunc.parametrize(("case", "mode"), rows)


@contextmanager
def _ending_the_run():
    """What cannot be had ends the run at once, as a failure."""
    try:
        yield
    except Exception as error:
        if not (message := explained(error)):
            raise
        pytest.exit(message, returncode=pytest.ExitCode.TESTS_FAILED)


def _require_fitting(option, backend):
    live = option.reference_device or option.reference_precision
    of_model = option.port_weights or option.all_faults or option.plant in CONVERSIONS
    for is_wrong, message in (
        (
            option.report and any(option.report.glob("report.*")),
            f"{option.report} holds a report already. Choose another --report.",
        ),
        (
            live and option.recording,
            "A recording has its own device and precision. Drop --reference-...",
        ),
        (
            option.recording and (option.weights or option.data or option.trunk),
            "A recording carries its own weights and frames. Drop --weights, --data and --trunk.",
        ),
        (
            bool(option.weights) != bool(option.data) or (option.trunk and not option.weights),
            "--weights and --data go together, and --trunk is for them. Give both.",
        ),
        (
            option.weights and not find_spec("torch"),
            "--weights needs PyTorch, for the reference. On a host that has it, run: "
            "python -m parity.recording FILE --weights ... --data ... Then give --recording=FILE.",
        ),
        (
            of_model and not _has_model(option),
            "--port-weights, --all-faults and the faults of a conversion need --weights and "
            "--data, or a recording of them.",
        ),
        (
            (option.plant in FAULTS or option.all_faults) and backend != "mindspore",
            "Faults are planted in the MindSpore mirror, which is not the port.",
        ),
        (
            option.all_faults and option.port_precision != "fp32",
            "The subtle faults are below this precision. Drop --all-faults, or take fp32.",
        ),
    ):
        if is_wrong:
            raise UgplError(message)


@pytest.fixture(scope="session")
def sides(pytestconfig):
    """Open the port and the reference."""
    option = pytestconfig.option
    live = option.reference_device or option.reference_precision
    with _ending_the_run():
        _require_fitting(option, _port_backend(pytestconfig))
        port = open_side(_port_backend(pytestconfig), option.port_device, option.port_precision)
        if live or (find_spec("torch") and not option.recording):
            reference = LiveReference(
                option.reference_device or "cpu", option.reference_precision or PRECISIONS[0]
            )
        else:
            reference = Recording(option.recording or COMMITTED)
    described = port.describe() | {"precision": port.precision}
    described |= {"planted fault": option.plant} if option.plant else {}
    described |= {"weights": option.port_weights.name} if option.port_weights else {}
    pytestconfig.stash[REPORT] = Report({"reference": reference.description, "port": described})
    return port, reference


@pytest.fixture(scope="session")
def model(reference, report, pytestconfig):
    """This is the user's checkpoint, with its real inputs."""
    option = pytestconfig.option
    with _ending_the_run():
        if option.weights:
            found = load_model(option.weights, option.data, option.trunk, reference.side.backend)
        else:
            found = reference.model
    report.sides["model"] = found.describe()
    return found


@pytest.fixture(scope="session")
def ported(model, sound_port, pytestconfig):
    """This is the model as the port gets it."""
    option = pytestconfig.option
    with _ending_the_run():
        if option.port_weights:
            model = with_weights(model, option.port_weights, sound_port.backend)
        return converted_wrongly(model, option.plant) if option.plant in CONVERSIONS else model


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
    failed = [x.nodeid.removesuffix("@parity") for x in outcomes if x.nodeid.startswith("parity/")]
    report.failed_tests = {
        x: command_for(config.cwd_relative_nodeid(x), config.option) for x in failed
    }
    ran = {verdict.case for verdict in report.verdicts if verdict.level != "oracle"}
    is_own = _has_model(config.option)
    report.cases_left_out = (
        len(VARIANTS) - len(ran) - report.empty_cases if is_own else len(CASES.keys() - ran)
    )
    folder = config.option.report or config.rootpath / "runs/parity" / time.strftime("%F-%H%M%S")
    report.write(folder)
    terminalreporter.section("parity")
    for line in (*report.lines(), f"The report is {folder / 'report.html'}, beside report.json."):
        terminalreporter.line(line)
