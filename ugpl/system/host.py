"""These checks read what a host has installed. They load no framework, since that may be broken."""

import os
import platform
import re
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

PACKAGES = ("ugpl", "torch", "mindspore", "numpy", "opencv-python-headless", "av", "onnxruntime")
MINDSPORE = "2.10"
CANN = ("8.2", "8.3", "8.5", "9.0", "9.1")  # what that MindSpore checks for
ASCEND_DRIVER = Path("/usr/local/Ascend/driver/version.info")
SET_ENV = "source /usr/local/Ascend/ascend-toolkit/set_env.sh, or CANN's set_env.sh wherever it is"
# What CANN's install guide lists for its Python side, and what its `te` compiler requires.
CANN_PACKAGES = (
    "absl-py", "attrs", "cffi", "cloudpickle", "cython", "decorator", "ml-dtypes", "pathlib2",
    "protobuf", "psutil", "pyyaml", "requests", "scipy", "sympy", "tornado",
)  # fmt: skip
ASCEND_EXTRA = "In ugpl's source folder, run: pip install -e '.[ascend]'"
ISA_CAP = "ONEDNN_MAX_CPU_ISA"


@dataclass(frozen=True)
class Check:
    topic: str
    text: str
    remedy: str = ""  # a problem has one

    def __str__(self) -> str:
        remedy = f"\n{'':<9}Remedy: {self.remedy}" if self.remedy else ""
        return f"{'PROBLEM' if self.remedy else 'ok':<9}{self.topic}: {self.text}{remedy}"


def installed(packages: Iterable[str] = PACKAGES) -> dict[str, str]:
    return {name: found.version for name in packages for found in metadata.distributions(name=name)}


def software(versions: Mapping[str, str]) -> Iterator[Check]:
    system = f"{platform.system()} {platform.release()} on {platform.machine()}"
    yield Check("host", f"{system}, {os.cpu_count()} cores, Python {platform.python_version()}")
    yield Check("packages", ", ".join(f"{name} {x}" for name, x in versions.items()))
    if not versions.keys() & {"torch", "mindspore"}:
        yield Check(
            "frameworks",
            "neither PyTorch nor MindSpore is installed",
            "In ugpl's source folder, run: pip install '.[torch]', or '.[ascend]' for an NPU",
        )
    if "mindspore" not in versions:
        return
    if _release(versions["mindspore"]) != MINDSPORE:
        yield Check(
            "MindSpore",
            f"ugpl is made for {MINDSPORE}, not {versions['mindspore']}",
            f"Run: pip install 'mindspore=={MINDSPORE}.*'",
        )
    if not versions.get("numpy", "").startswith("1."):
        yield Check(
            "NumPy",
            "MindSpore's wheel allows NumPy 2, but fails under it",
            "Run: pip install 'numpy<2' 'opencv-python-headless<4.12'",
        )


def onednn(versions: Mapping[str, str], environ: Mapping[str, str], flags: str) -> Iterator[Check]:
    """`flags` are the CPU's, as /proc/cpuinfo lists them."""
    cap = environ.get(ISA_CAP, "").upper()
    remedy = f"Run: unset {ISA_CAP}. ugpl sets it where MindSpore needs it."
    if "avx512f" not in flags:
        yield Check("oneDNN", "this CPU has no AVX-512, and so none of its traps")
    elif not cap:
        yield Check("oneDNN", "on this CPU, ugpl caps MindSpore to AVX2, where it is far faster")
    elif cap.startswith(("AVX512", "AVX10", "ALL", "DEFAULT")):
        if "mindspore" in versions:
            yield Check("oneDNN", f"{ISA_CAP}={cap} slows MindSpore about 100 times", remedy)
    elif "torch" in versions:
        yield Check("oneDNN", f"{ISA_CAP}={cap} keeps PyTorch from using AVX-512", remedy)


def cpu_flags() -> str:
    return _field(Path("/proc/cpuinfo"), "flags") or ""


def has_bfloat16() -> bool:
    return "_bf16" in cpu_flags()  # AVX-512's or AMX's


def has_int8() -> bool:
    """Say whether 8-bit matrix products are known to be quicker than float32's."""
    return "avx2" in cpu_flags() or has_vnni()


def has_vnni() -> bool:
    """Say whether the CPU multiplies 8-bit integers and sums them in 32 bits."""
    return "vnni" in cpu_flags()


def ascend(
    versions: Mapping[str, str], environ: Mapping[str, str], wanted: bool, driver: Path
) -> Iterator[Check]:
    """`driver` is its version file. A host without one needs nothing, unless Ascend is wanted."""
    if driver.exists():
        yield Check("Ascend driver", _field(driver, "Version") or "its version is not stated")
    elif wanted:
        yield Check(
            "Ascend driver",
            f"{driver} is absent",
            "Install the driver and firmware until `npu-smi info` lists the devices. "
            "In a container, mount the driver's folder.",
        )
    else:
        yield Check("Ascend driver", "none")
        return
    present = {*versions, *installed(CANN_PACKAGES)}
    if missing := [name for name in ("mindspore", *CANN_PACKAGES) if name not in present]:
        yield Check("Ascend", f"these packages are missing: {', '.join(missing)}", ASCEND_EXTRA)
    if not (home := environ.get("ASCEND_HOME_PATH")):
        yield Check("CANN", "ASCEND_HOME_PATH is not set", f"Install CANN, then {SET_ENV}.")
        return
    version = _field(Path(home, "compiler/version.info"), "Version")
    if version and _release(version) not in CANN:
        expected = f"Install CANN {', '.join(CANN[:-1])} or {CANN[-1]}."
        yield Check("CANN", f"{version} does not suit MindSpore {MINDSPORE}", expected)
    else:
        yield Check("CANN", f"{version or 'of unknown version'} in {home}")
    # What MindSpore's own check looks for.
    needs = {
        "PYTHONPATH": "op_impl/ai_core/tbe",
        "LD_LIBRARY_PATH": "/lib64",
        "ASCEND_OPP_PATH": "/opp",
    }
    if lacking := [name for name, part in needs.items() if part not in environ.get(name, "")]:
        yield Check("CANN", f"its folders are not in {', '.join(lacking)}", f"Run: {SET_ENV}.")


def nvidia_driver() -> Check | None:
    if not shutil.which("nvidia-smi"):
        return None
    query = ["nvidia-smi", "--query-gpu=driver_version,name,memory.total", "--format=csv,noheader"]
    done = subprocess.run(query, capture_output=True, text=True)
    answer = "; ".join(dict.fromkeys((done.stdout + done.stderr).strip().splitlines()))
    return Check("NVIDIA driver", answer, "Install it again, and reboot." * bool(done.returncode))


def _release(version: str) -> str:
    return ".".join(version.split(".")[:2])


def _field(path: Path, name: str) -> str | None:
    text = path.read_text(errors="replace") if path.is_file() else ""
    found = re.search(rf"^{name}\s*[=:]\s*(.+?)\s*$", text, re.MULTILINE)
    return found[1] if found else None
