import re
import subprocess
import sys

import pytest

from benchmarks.host import for_sharing, learnt
from tests.support import ROOT, call
from ugpl.cli import doctor
from ugpl.system import host

BOTH = {"torch": "2.13.0", "mindspore": "2.10.0", "numpy": "1.26.4"}


def remedies(checks):
    return " ".join(check.remedy for check in checks).strip()


@pytest.mark.slow
def test_a_step_in_each_framework(monkeypatch):
    monkeypatch.delenv(host.ISA_CAP, raising=False)  # which MindSpore may have set in this process
    code, out, _ = call(["doctor", "--device", "CPU"])
    losses = re.findall(r"^ok +training step: (\w+) on cpu, in fp32: loss (\S+),", out, re.M | re.I)
    assert [name for name, _ in losses] == ["torch", "mindspore"]
    assert float(losses[0][1]) == pytest.approx(float(losses[1][1]), abs=1e-4)
    assert (code, out.splitlines()[-1]) == (0, "No problems.")


@pytest.mark.slow
def test_an_absent_device():
    code, out, err = call(["doctor", "--device", "Ascend:99"])
    assert code == 1
    assert "cannot use the device Ascend:99" in out
    assert out.count("PROBLEM") == out.count("Remedy: ")
    assert len(err.splitlines()) == 1


def test_a_framework_that_crashes(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("import os; os.abort()")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    code, out, _ = call(["doctor", "--backend", "torch"])
    assert code == 1
    assert "PROBLEM  torch: It crashed with status -6" in out


def test_each_device_is_tried_and_one_that_disagrees_is_named(monkeypatch):
    def probe(name, device=None):
        loss = {None: 0, "cpu": 2.0, "cuda:0": 2.001, "cuda:1": 2.5}[device]
        return {"accelerators": ["cuda:0", "cuda:1"], "on": device, "loss": loss, "seconds": 1}

    monkeypatch.setattr(doctor, "_probe", probe)
    steps = [x for x in call(["doctor", "--backend", "torch"])[1].splitlines() if "step:" in x]
    assert [x.split()[0] for x in steps] == ["ok", "ok", "PROBLEM"]


@pytest.mark.parametrize(
    ("versions", "remedy"),
    [
        (BOTH, "^$"),
        ({"torch": "2.13.0", "numpy": "2.3.0"}, "^$"),
        (BOTH | {"numpy": "2.3.0"}, "numpy<2"),
        (BOTH | {"mindspore": "2.1.0"}, "mindspore==2.10"),
        ({"numpy": "2.3.0"}, "pip install"),
    ],
)
def test_versions(versions, remedy):
    assert re.search(remedy, remedies(host.software(versions)))


@pytest.mark.parametrize(
    ("frameworks", "cap", "flags", "is_problem"),
    [
        (BOTH, "", "avx2 avx512f", False),
        (BOTH, "avx512_core", "avx2 avx512f", True),
        (BOTH, "AVX2", "avx2 avx512f", True),
        ({"mindspore": "2.10.0"}, "AVX2", "avx2 avx512f", False),
        ({"torch": "2.13.0"}, "ALL", "avx2 avx512f", False),
        (BOTH, "ALL", "avx2", False),
    ],
)
def test_onednn(frameworks, cap, flags, is_problem):
    assert bool(remedies(host.onednn(frameworks, {host.ISA_CAP: cap}, flags))) == is_problem


def test_each_package_that_cann_lacks_is_named_and_is_in_the_extra(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "installed", lambda names: set(names) - {"attrs", "tornado"})
    checks = host.ascend({"torch": "2.13.0"}, {}, True, tmp_path / "absent")
    (check,) = (x for x in checks if x.topic == "Ascend")
    assert check.text.endswith("missing: mindspore, attrs, tornado")
    assert "'.[ascend]'" in check.remedy
    extra = re.search(r"^ascend = \[(.*?)\]$", (ROOT / "pyproject.toml").read_text(), re.M | re.S)[
        1
    ]
    listed = set(re.findall(r'"([a-z][\w-]*)', extra))
    assert listed == {"mindspore", "numpy", "opencv-python-headless", *host.CANN_PACKAGES}


def test_on_aarch64_the_scorer_is_loaded_before_the_framework():
    script = """if True:
        import platform, sys
        from ugpl.backends.opening import open_backend
        platform.machine = lambda: "aarch64"
        order = []
        sys.addaudithook(lambda event, args: event == "import" and order.append(args[0]))
        open_backend("mindspore", "cpu")
        first = [next(i for i, x in enumerate(order) if x.startswith(y)) for y in sys.argv[1:]]
        sys.exit(first != sorted(first))
    """
    assert subprocess.run([sys.executable, "-c", script, "sklearn", "mindspore"]).returncode == 0


def test_cann_and_the_driver(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "installed", set)
    driver, compiler = tmp_path / "driver.info", tmp_path / "compiler/version.info"
    environ = {
        "ASCEND_HOME_PATH": str(tmp_path),
        "PYTHONPATH": "/cann/opp/built-in/op_impl/ai_core/tbe",
        "LD_LIBRARY_PATH": "/cann/lib64",
        "ASCEND_OPP_PATH": "/cann/opp",
    }
    assert remedies(host.ascend(BOTH, {}, False, driver)) == ""
    assert "npu-smi" in remedies(host.ascend(BOTH, environ, True, driver))
    driver.write_text("Version=25.2.0\r\nascendhal_version=7.35\r\n")
    compiler.parent.mkdir()
    compiler.write_text("Version=8.3.0.1.200\n")
    found = list(host.ascend(BOTH, environ, False, driver))
    assert ([x.text.split()[0] for x in found], remedies(found)) == (["25.2.0", "8.3.0.1.200"], "")
    assert "set_env.sh" in remedies(host.ascend(BOTH, {}, False, driver))
    assert "set_env.sh" in remedies(host.ascend(BOTH, environ | {"PYTHONPATH": ""}, False, driver))
    compiler.write_text("Version=7.1.0\n")
    assert "Install CANN 8.2" in remedies(host.ascend(BOTH, environ, False, driver))


@pytest.mark.slow
def test_the_host_report_of_a_device_that_is_absent(tmp_path):
    report = tmp_path / "report.txt"
    command = [sys.executable, "-m", "benchmarks.host", "--device", "cuda:99", "--out", report]
    assert subprocess.run(command, cwd=ROOT, capture_output=True).returncode == 1
    text = report.read_text()
    assert re.findall(r"^(\w+) +FAILED", text, re.M) == ["doctor", "parity", "demo", "speed"]
    assert text.count("finds no device cuda:99") >= 4
    assert (
        "exists already" in subprocess.run(command, cwd=ROOT, capture_output=True, text=True).stderr
    )


def test_the_host_report_judges_the_demo_and_names_no_private_folder():
    assert learnt("Pseudo labels: S 0.915  max F 0.9\nSaliency maps: S 0.894  max F 0.9")
    assert not learnt("Pseudo labels: S 0.915  max F 0.9\nSaliency maps: S 0.594  max F 0.9")
    assert not learnt("")
    assert for_sharing(f"{ROOT}/ugpl/api.py /scratch/demo", "/scratch") == "./ugpl/api.py TEMP/demo"


@pytest.mark.parametrize("place", [(), ("--device", "cuda:0")])
def test_the_cpu_is_the_measure_in_its_own_precision(monkeypatch, place):
    def probe(name, device=None, precision="fp32"):
        on, loss = f"{device} in {precision}", 2.0 if device == "cpu" else 2.5
        return {"accelerators": ["cuda:0"], "on": on, "loss": loss, "seconds": 1}

    monkeypatch.setattr(doctor, "_probe", probe)
    out = call(["doctor", "--backend", "torch", "--precision", "tf32", *place])[1]
    steps = re.findall(r"^(\w+) +training step: (.+): loss", out, re.M)
    assert steps == [("ok", "cpu in fp32"), ("PROBLEM", "cuda:0 in tf32")]
