"""Jobs of several ranks, on this host's CPU under the frameworks' own launchers."""

import os
import pickle
import socket
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from parity.checks.ascend_operators import objections
from tests.support import ROOT, refused, relative_l2, results, rows, train_command
from ugpl.backends.ranks import LAUNCHERS, ProcessGroup
from ugpl.models.registry import preset


def launch(framework, folder, *script):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    options = {
        "torch": ["--nproc_per_node=2"],
        "mindspore": ["--worker_num=2", "--local_worker_num=2", "--join=True"],
    }[framework]
    programs = Path(sys.executable).parent
    command = [programs / LAUNCHERS[framework], "--master_addr=127.0.0.1", f"--master_port={port}"]
    environment = {"PATH": f"{programs}:{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
    return subprocess.run(
        [*command, *options, *map(str, script)],
        cwd=folder,
        env=os.environ | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
    )


@pytest.fixture(scope="module", params=LAUNCHERS)
def job(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ranks")
    done = launch(request.param, folder, ROOT / "tests/one_rank.py", folder)
    assert len(list(folder.glob("*.pickle"))) == 2, done.stdout
    ranks = [pickle.loads((folder / f"{rank}.pickle").read_bytes()) for rank in (0, 1)]
    return SimpleNamespace(framework=request.param, folder=folder, done=done, ranks=ranks)


def joined(tensors, part=""):
    return np.concatenate([x.ravel() for name, x in tensors.items() if part in name])


@pytest.mark.slow
def test_the_ranks_stay_identical(job):
    np.testing.assert_equal(job.ranks[0]["fifth"], job.ranks[1]["fifth"])
    first, fifth = (joined(job.ranks[0][x]["weights"]["saliency"]) for x in ("first", "fifth"))
    assert not np.array_equal(first, fifth)


@pytest.mark.parametrize(
    ("kind", "network", "part"),
    [
        ("optimizer", "saliency", "momentum."),  # after one step, these slots hold the gradients
        ("optimizer", "discriminator", "mean."),
        ("weights", "saliency", "running_"),
    ],
)
@pytest.mark.slow
def test_a_step_takes_the_mean_of_the_halves(job, kind, network, part):
    halves = [joined(rank["alone"][kind][network], part) for rank in job.ranks]
    together = joined(job.ranks[0]["first"][kind][network], part)
    assert relative_l2(together, np.mean(halves, 0)) < 1e-5
    assert relative_l2(together, halves[0]) > 1e-3


@pytest.mark.slow
def test_a_step_exchanges_no_statistics(job):
    for rank in job.ranks:
        own, found = (
            joined(rank[x]["weights"]["saliency"], "running_") for x in ("alone", "unshared")
        )
        assert relative_l2(found, own) < 1e-5


@pytest.mark.slow
def test_an_overflow_on_one_rank_is_skipped_on_all(job):
    assert [rank["skipped"] for rank in job.ranks] == [1, 1]


@pytest.mark.slow
def test_a_dead_rank_ends_the_job(job):
    assert job.done.returncode != 0
    assert not (job.folder / "went on").exists()


@pytest.mark.parametrize("job", ["mindspore"], indirect=True)
@pytest.mark.slow
def test_the_graphs_suit_ascend(job):
    assert "AllReduce" in {node.primitive for node in job.ranks[0]["nodes"]}
    assert objections(job.ranks[0]["nodes"]) == []


@pytest.mark.slow
def test_every_stage_on_two_ranks(clips, trained, tmp_path):
    options = train_command(clips, tmp_path / "run", "--labeler.batch", 3)[1:]
    done = launch("torch", tmp_path, ROOT / "torch_ref/train.py", *options)
    assert done.returncode == 0, done.stdout
    assert done.stdout.count("the batch of 3 is rounded up to 4") == 1
    assert done.stdout.count("Saliency maps: S") == 1
    assert "labels: 7/7" in done.stdout, "rank 0 labels one of the two clips"
    assert results(tmp_path / "run").keys() == results(trained).keys()
    # The same images, normalised in two halves.
    assert rows(tmp_path / "run")[0]["loss"] == pytest.approx(rows(trained)[0]["loss"], abs=0.01)
    assert len(rows(tmp_path / "run")) == len(rows(trained))


@pytest.mark.parametrize(
    ("options", "cause"),
    [(("--backend", "mindspore"), "Use msrun"), (("--device", "cuda:1"), "Drop the number")],
)
def test_options_that_a_launcher_rules_out(clips, tmp_path, monkeypatch, options, cause):
    monkeypatch.setenv("LOCAL_RANK", "0")
    monkeypatch.setenv("WORLD_SIZE", "2")
    assert cause in refused(*train_command(clips, tmp_path, *options))


@pytest.mark.parametrize("recipe", ["paper", "released"])
def test_the_papers_batches_on_eight_devices(recipe):
    config = preset("full", recipe)
    for schedule in (config.pretrain, config.labeler, config.saliency):
        assert ProcessGroup(0, 8).whole_batch(schedule.batch) == 16


@given(st.integers(2, 70), st.integers(1, 16))
def test_the_ranks_share_the_least_batch_that_will_do(asked, size):
    batch = ProcessGroup(0, size).whole_batch(asked)
    shares = [ProcessGroup(rank, size).positions(batch) for rank in range(size)]
    assert [position for share in shares for position in share] == list(range(batch))
    assert {len(share) for share in shares} == {batch // size}
    assert max(asked, 2 * size) <= batch < max(asked, 2 * size) + size


@given(st.lists(st.integers(1, 500), max_size=30), st.integers(1, 9))
def test_each_clip_goes_to_one_rank_and_loads_are_even(lengths, size):
    clips = [SimpleNamespace(index=index, length=x) for index, x in enumerate(lengths)]
    shares = [ProcessGroup(rank, size).share(clips) for rank in range(size)]
    assert sorted(clip.index for share in shares for clip in share) == list(range(len(clips)))
    loads = [sum(clip.length for clip in share) for share in shares]
    assert max(loads) - min(loads) <= max(lengths, default=0)
