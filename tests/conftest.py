import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

from tests.little import save_tracker, save_trunk
from tests.support import run, train_command
from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.data import generated

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


# These files take longest, so they start first, and neither process is left to finish alone.
LONGEST = ("test_train.py", "test_ranks.py", "test_resume.py")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A file's tests share their fixtures, so they stay in one of xdist's processes."""
    own = [item for item in items if item.path.is_relative_to(Path(__file__).parent)]
    for item in own:
        item.add_marker(pytest.mark.xdist_group(item.path.stem))
    later = {item for item in own if item.path.name not in LONGEST}
    items.sort(key=lambda item: item in later)


def pytest_collection_finish():
    gc.freeze()  # or each stage's collection would walk through both frameworks' modules


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    """Exported networks go here, and not into the user's cache."""
    os.environ["UGPL_CACHE"] = str(tmp_path_factory.mktemp("exports"))


@pytest.fixture(scope="session")
def reference():
    """The folder with real data in `data/`, and values from the authors' code in `released/`."""
    if not os.environ.get("UGPL_REFERENCE"):
        pytest.skip("UGPL_REFERENCE is not set")
    return Path(os.environ["UGPL_REFERENCE"])


@pytest.fixture(scope="session", params=list(MIRRORS))
def backend(request):
    return open_backend(request.param, "cpu")


@pytest.fixture(scope="session")
def clips(tmp_path_factory):
    """A small dataset, which no test may change."""
    root = tmp_path_factory.mktemp("clips")
    generated.generate(root, clips={"train": 2, "val": 1}, frames=7, stills=3)
    return root


@pytest.fixture(scope="session")
def trained(clips, tmp_path_factory):
    """A finished run of a few steps on `clips`, which no test may change."""
    out = tmp_path_factory.mktemp("trained") / "run"
    run(*train_command(clips, out))
    return out


@pytest.fixture(scope="session")
def trunk(tmp_path_factory):
    return save_trunk(tmp_path_factory.mktemp("trunk") / "model.safetensors")


@pytest.fixture(scope="session")
def tracker(trunk, tmp_path_factory):
    """The options that make `ugpl label` carry masks by flow, with no download."""
    weights = save_tracker(tmp_path_factory.mktemp("tracker") / "labeler.safetensors")
    return "--weights", weights, "--trunk", trunk, "--backend", "torch", "--precision", "fp32"
