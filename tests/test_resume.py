"""Runs that are killed, stopped or broken, and then started again."""

import errno
import os
import random
import signal
import subprocess
import sys
from contextlib import contextmanager
from itertools import count
from unittest import mock

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import kills
from tests.support import call, refused, relative_l2, results, rows, run, train_command
from ugpl.backends.opening import MIRRORS, open_backend
from ugpl.backends.ranks import ProcessGroup
from ugpl.backends.trainer import Trainer
from ugpl.formats import checkpoint
from ugpl.training import state
from ugpl.training.state import SaveClock


@contextmanager
def at_step(stage, number, action):
    """PyTorch's trainer calls `action(trainer)` before it takes this step of the stage."""
    step, taken = Trainer.step, count(1)

    def disturbed(trainer, *arguments):
        if trainer.stage == stage and next(taken) == number:
            action(trainer)
        step(trainer, *arguments)

    with mock.patch.object(Trainer, "step", disturbed):
        yield


def stopped(stage, number, command, how=signal.SIGTERM):
    with at_step(stage, number, lambda _: signal.raise_signal(how)):
        code, _, err = call(command)
    assert code == 128 + how
    return err


@pytest.fixture
def saving_every_step(monkeypatch):
    monkeypatch.setattr(state, "WORK_PER_SAVE", 0)


@pytest.mark.parametrize(
    ("number", "options"),
    [
        (3, "--pretrain.steps 20 --labeler.steps 30 --saliency.steps 20"),
        (1, "--backend mindspore --until pretrain --pretrain.steps 60"),
    ],
    ids=MIRRORS,
)
@pytest.mark.slow
def test_sigkill_changes_nothing(clips, tmp_path, number, options):
    options = [*map(str, train_command(clips, "", *options.split())[1:])]
    del options[options.index("--out") : options.index("--out") + 2]
    timeline = kills.undisturbed(options, tmp_path / "calm")
    # From when the run folder has its first rows, since a kill before that tests nothing.
    first, last = timeline[len(timeline) // 4 + 1][0], timeline[-4][0]
    moments = [random.Random(seed).uniform(first, last) for seed in range(number)]
    outcomes = list(kills.disturbed(options, tmp_path / "killed", timeline, moments))
    assert any(outcome.startswith("killed") for outcome in outcomes)
    assert kills.differences(tmp_path / "calm", tmp_path / "killed") == []
    assert list((tmp_path / "killed").rglob(".partial*")) == []


def test_signals_save_the_step_in_each_stage(clips, trained, tmp_path):
    command, handler = train_command(clips, tmp_path), signal.getsignal(signal.SIGINT)
    assert "saved step 1 of the pretrain" in stopped("pretrain", 1, command, signal.SIGINT)
    assert "pretrain: going on from step 1" in stopped("labeler", 3, command)  # at its last step
    assert "labeler: going on from step 3" in stopped("saliency", 2, command)
    assert [x.name for x in tmp_path.glob("state/*-[0-9]*")] == ["saliency-2"]
    run(
        "convert",
        tmp_path / "state/saliency-2/discriminator.optimizer.safetensors",
        tmp_path / "a.pth",
    )
    assert "saliency: going on from step 2" in run(*command)[1]
    assert kills.differences(trained, tmp_path) == []
    assert not list(tmp_path.glob("state/*-[0-9]*"))
    assert signal.getsignal(signal.SIGINT) is handler


def test_a_rank_that_is_stuck_still_ends_after_sigterm():
    script = """if True:
        import os, signal, time
        from ugpl.system.failures import ending_after_sigterm, stop_requests
        with ending_after_sigterm(0.2), stop_requests():
            os.kill(os.getpid(), signal.SIGTERM)
            time.sleep(60)
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=30)
    assert (done.returncode, b"does not answer" in done.stderr) == (143, True)


def test_the_loss_scale_goes_on_too(clips, tmp_path):
    command = train_command(clips, tmp_path, "--precision", "fp16", "--until", "pretrain")

    def lower_and_stop(trainer):
        trainer.scaler.scale.fill_(8)
        signal.raise_signal(signal.SIGTERM)

    with at_step("pretrain", 1, lower_and_stop):
        call(command)
    run(*command)
    assert rows(tmp_path)[-1]["scale"] == 8


@pytest.mark.slow
def test_a_run_goes_on_in_the_other_framework(clips, trained, tmp_path):
    command = train_command(clips, tmp_path, "--until", "pretrain")
    stopped("pretrain", 1, command)
    first = checkpoint.load(tmp_path / "state/pretrain-1/pretrain.safetensors", "pretrain").weights
    assert "going on from step 1" in run(*command, "--backend", "mindspore")[1]
    found, expected = (
        np.concatenate([(weights[x] - first[x]).ravel() for x in first if "running" not in x])
        for folder in (tmp_path, trained)
        for weights in [checkpoint.load(folder / "pretrain.safetensors", "pretrain").weights]
    )
    assert relative_l2(found, expected) < 0.05, "without its momentum, half of the step is missing"
    assert "pretrain: finished already" in run(*train_command(clips, tmp_path))[1]


def test_a_stage_keeps_its_batch_when_the_ranks_change(clips, tmp_path, monkeypatch):
    command = train_command(clips, tmp_path, "--until", "pretrain")
    stopped("pretrain", 1, command)
    backend = open_backend("torch", "cpu")
    backend.group = ProcessGroup(0, 3)
    monkeypatch.setattr("ugpl.cli.run_options.open_rank", lambda *_: backend)
    assert "batches of 8, which 3 ranks cannot share" in refused(*command)
    assert (tmp_path / "state/pretrain-1").exists()


@pytest.mark.parametrize(
    ("spoilt", "cause"),
    [
        (lambda trainer: trainer.optimizers["labeler"].weights[0], "loss is not finite at step 3"),
        (
            lambda trainer: trainer.optimizers["labeler"].state["momentum.merge.bn.bias"],
            "not finite after step 3",
        ),
    ],
)
def test_nan_names_its_step_and_keeps_the_last_good_one(
    clips, tmp_path, saving_every_step, spoilt, cause
):
    with at_step("labeler", 3, lambda trainer: spoilt(trainer).data.fill_(torch.nan)):
        message = refused(*train_command(clips, tmp_path, "--labeler.steps", 25))
    assert cause in message
    assert str(tmp_path / "state/labeler-2") in message
    kept = checkpoint.load(tmp_path / "state/labeler-2/labeler.safetensors", "labeler")
    assert all(np.isfinite(x).all() for x in kept.weights.values())
    assert not (tmp_path / "labeler.safetensors").exists()


def test_an_overflow_at_every_scale_stops_the_run(clips, tmp_path):
    with at_step("pretrain", 1, lambda trainer: trainer.scaler.scale.fill_(0.5)):
        assert "any loss scale" in refused(*train_command(clips, tmp_path, "--precision", "fp16"))


@pytest.mark.slow
def test_a_disk_that_fills_again_and_again(clips, trained, tmp_path, saving_every_step):
    for room in (1, 4, 11, 17, 23, 23):
        writes = count()

        def sync(_, writes=writes, room=room):
            if next(writes) >= room:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

        with mock.patch.object(os, "fsync", sync):
            assert "disk is full" in refused(*train_command(clips, tmp_path))
    run(*train_command(clips, tmp_path))
    assert kills.differences(trained, tmp_path) == []


@pytest.mark.slow
def test_exhausted_memory(clips, trained, tmp_path, saving_every_step):
    with at_step("saliency", 3, lambda _: torch.empty(2**50)):
        assert "out of memory" in refused(*train_command(clips, tmp_path))
    assert "going on from step 2" in run(*train_command(clips, tmp_path))[1]
    assert results(tmp_path) == results(trained)


def test_a_fault_of_ugpl_keeps_its_traceback(clips, tmp_path):
    with at_step("pretrain", 1, lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        call(train_command(clips, tmp_path))


@given(st.integers(50, 3000), st.floats(0.01, 100), st.floats(0.001, 100))
def test_a_kill_costs_little_and_so_does_saving(total, step_seconds, save_seconds):
    now, saves = [0.0], []
    clock = SaveClock(0, total, lambda: now[0])

    def write():
        now[0] += save_seconds

    for step in range(1, total + 1):
        now[0] += step_seconds
        if clock.is_due(step):
            clock.save(step, write)
            saves.append(step)
    work = total * step_seconds
    assert (len(saves) - 1) * save_seconds <= 0.0501 * work
    longest = np.diff([0, *saves, total]).max() * step_seconds
    assert longest <= max(min(0.02 * work, 600), 20 * save_seconds) + 1.01 * step_seconds
