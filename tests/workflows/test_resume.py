"""Runs that are killed, run out of disk, or are shared among processes."""

import csv
import errno
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import anchorkit
from anchorkit import AnchorkitError, load_model
from anchorkit.backends.pytorch import TorchNetwork
from anchorkit.models import recipe
from anchorkit.runs import RunFolder
from anchorkit.training import checkpoint, clock
from tests.helpers import random_model, small_detector, write

HERE = Path(__file__).parent
KILLED = """
import os, sys, anchorkit
from anchorkit.training import clock
clock._SAVE_SECONDS, clock._SAVE_SHARE = 0, 0.2
kill = lambda now: now.epoch >= 2.5 and os.kill(os.getpid(), 9)
anchorkit.train(*sys.argv[1:3], model=sys.argv[3], epochs=4, device="cpu", workers=2, progress=kill)
"""


@pytest.fixture
def cfg(tmp_path):
    """With dropout and multi-scale, which have their own randomness."""
    text = small_detector(options="random=1", width=96).replace(
        "[convolutional]\nfilters=14", "[dropout]\n[convolutional]\nfilters=14"
    )
    return write(tmp_path / "a.cfg", text)


def weights(run):
    return (Path(run) / "model.weights").read_bytes()


def test_after_kill_9_a_run_ends_as_an_unbroken_one(cli, shapes, cfg, tmp_path):
    out = tmp_path / "run"
    assert subprocess.run([sys.executable, "-c", KILLED, shapes, out, cfg]).returncode == -signal.SIGKILL
    write(out / ".0123abcd.part.safeten", "half a checkpoint")
    assert "has not finished" in cli("eval", out, shapes).err
    done = cli("train", shapes, "--out", out, "--resume", "--device", "cpu")
    assert (done.code, "Resuming after step 0" in done.err, list(out.glob(".*"))) == (0, False, [])
    assert weights(out) == weights(
        anchorkit.train(shapes, tmp_path / "whole", model=cfg, epochs=4, device="cpu")
    )
    with (out / "metrics.csv").open() as file:
        assert [int(row["step"]) for row in csv.DictReader(file)] == list(range(1, 25))


def test_a_frozen_run_resumes_after_ctrl_c_and_again_when_done(shapes, trained, tmp_path):
    options = {"model": trained.folder, "freeze": 2, "epochs": 2, "device": "cpu", "resume": True}
    whole = anchorkit.train(shapes, tmp_path / "whole", **options)
    stop = lambda now: now.epoch == 1 and signal.raise_signal(signal.SIGINT)  # noqa: E731
    assert anchorkit.train(shapes, tmp_path / "run", **options, progress=stop).interrupted
    for _ in range(2):
        assert weights(anchorkit.train(shapes, tmp_path / "run", **options)) == weights(whole)
    changed = [
        not np.allclose(whole.model.weights[i].kernel, trained.model.weights[i].kernel, atol=1e-5)
        for i in range(5)
    ]
    assert changed == [False, False, True, True, True]


def test_the_regularisation_ramp_reaches_the_network_and_resumes_exactly(shapes, tmp_path, monkeypatch):
    few, small = anchorkit.read_dataset(shapes).sample(8), {"size": 64, "device": "cpu"}
    start = anchorkit.train(few, tmp_path / "start", pretrained=False, epochs=1, **small)
    chances, forward = set(), TorchNetwork.forward
    monkeypatch.setattr(recipe, "_RAMP_EPOCHS", (0, 0.04))  # two steps
    monkeypatch.setattr(
        TorchNetwork,
        "forward",
        lambda net, images, chance=0: chances.add(chance) or forward(net, images, chance),
    )
    options = {"weights": start, "epochs": 4, "resume": True, **small}
    whole = anchorkit.train(few, tmp_path / "whole", **options)
    assert sorted(chances) == pytest.approx([0, 0.075, 0.15])
    stop = lambda now: now.epoch == 2 and signal.raise_signal(signal.SIGINT)  # noqa: E731
    assert anchorkit.train(few, tmp_path / "run", **options, progress=stop).interrupted
    assert weights(anchorkit.train(few, tmp_path / "run", **options)) == weights(whole)


def test_the_command_resumes_what_python_began(cli, shapes, trained, tmp_path):
    anchorkit.train(shapes, tmp_path, model=trained, freeze=2, epochs=1)
    done = cli("train", shapes, "--out", tmp_path, "--resume", "--model", trained.folder, "--freeze", 2)
    assert (done.code, "step 6, with model small, freeze 2, epochs 1." in done.err) == (0, True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"epochs": 7}, "with epochs 120, not 7"),
        ({"split": "val"}, "other images"),
        ({"seed": 1}, "with seed 0, not 1"),
    ],
)
def test_another_run_cannot_be_resumed(shapes, trained, tmp_path, options, cause):
    with pytest.raises(AnchorkitError, match=cause):
        anchorkit.train(shapes, shutil.copytree(trained.folder, tmp_path / "run"), resume=True, **options)


@pytest.mark.parametrize("content", [b"", b"\x80\x04cos\nsystem\n."])
def test_a_damaged_checkpoint(shapes, tmp_path, content):
    with pytest.raises(AnchorkitError, match="not a whole checkpoint"):
        anchorkit.train(shapes, write(tmp_path / "checkpoint.safetensors", content).parent, resume=True)


def test_a_full_disk_leaves_the_last_checkpoint(shapes, cfg, tmp_path, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(clock, "_SAVE_SECONDS", 0)
    monkeypatch.setattr(clock, "_SAVE_SHARE", 1e9)
    fill = lambda now: now.epoch == 0.5 and monkeypatch.setattr(os, "fsync", full)  # noqa: E731
    with pytest.raises(AnchorkitError, match="No space"):
        anchorkit.train(shapes, tmp_path / "run", model=cfg, epochs=1, progress=fill)
    assert len(checkpoint.find_checkpoint(RunFolder(tmp_path / "run")).history) == 3


def test_tensorboard_mixed_precision_and_yolov3s_own_loss(shapes, small_cfg, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    run = anchorkit.train(
        shapes,
        tmp_path,
        model=small_cfg,
        epochs=8,
        loss="darknet",
        amp=True,
        tensorboard=True,
        learning_rate=0.01,
    )
    losses = [
        event.value
        for event in EventAccumulator(str(run.folder / "tensorboard")).Reload().Scalars("loss/class")
    ]
    assert (len(losses), np.mean(losses[-6:]) < 0.9 * np.mean(losses[:6])) == (48, True)


def torchrun(*command):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--rdzv-backend=c10d"]
    loopback = ["--rdzv-endpoint=127.0.0.1:0", "--local-addr=127.0.0.1"]
    environment = {
        **os.environ,
        "GLOO_SOCKET_IFNAME": "lo",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONPATH": os.pathsep.join([str(HERE.parent.parent), *sys.path]),
    }
    done = subprocess.run([*launcher, *loopback, *command], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_two_processes_give_the_gradients_of_one(shapes, tmp_path):
    from tests.references.gradients import gradients

    torchrun("-m", "tests.references.gradients", shapes, tmp_path / "two.npy")
    one = gradients(shapes)
    assert np.abs(np.load(tmp_path / "two.npy") - one).max() < 1e-5 * np.abs(one).max()


def test_training_under_torchrun(shapes, small_cfg, tmp_path):
    out = torchrun(
        "-m", "anchorkit", "train", shapes, "--model", small_cfg, "--epochs", "2", "--out", tmp_path, "--json"
    )
    assert (json.loads(out)["epochs"], load_model(tmp_path).seen) == (2, 96)


def test_resuming_keeps_the_validation_split_and_takes_numpys_numbers(shapes, small_cfg, tmp_path):
    data = shutil.copytree(shapes, tmp_path / "data")
    write(data / "data.yaml", (shapes / "data.yaml").read_text().replace("val:", "test:"))
    numbers = {"learning_rate": np.float64(0.01), "seed": np.int64(1)}
    anchorkit.train(data, tmp_path / "run", model=small_cfg, epochs=1, val_split="test", **numbers)
    assert anchorkit.train(data, tmp_path / "run", resume=True, batch=8, **numbers).metrics.images == 12


def test_a_refused_loss_writes_nothing(shapes, tmp_path):
    cfg = write(tmp_path / "a.cfg", small_detector(options="focal_loss=1"))
    with pytest.raises(AnchorkitError, match=r"a\.cfg:.*focal_loss"):
        anchorkit.train(shapes, tmp_path / "run", model=cfg, loss="darknet", epochs=1)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("first", "again", "cause"),
    [
        ("--seed 1", "--seed 0", "with seed 1, not 0"),
        ("--no-flip", "--flip", "with flip False, not True"),
        ("--amp", "--no-amp", "with amp True, not False"),
        ("", "--time 10m", "without time"),
        ("--seed 1", "", None),
        ("", "--seed 0 --no-amp --flip --batch 8 --anchors Design", None),
    ],
)
def test_resuming_holds_to_what_was_typed_even_at_its_default(
    cli, shapes, small_cfg, tmp_path, first, again, cause
):
    command = "train", shapes, "--out", tmp_path, "--device", "cpu"
    assert cli(*command, "--model", small_cfg, "--epochs", 1, *first.split()).code == 0
    done = cli(*command, "--resume", *again.split())
    assert (done.code, (cause or "has finished") in done.err) == (2 if cause else 0, True)


def test_resuming_knows_weights_by_their_content(shapes, tmp_path):
    for name, seed in (("a", 0), ("b", 1), ("moved", 0)):
        anchorkit.save_model(random_model(small_detector(), seed), tmp_path / name / "best.cfg")
    options = {"model": tmp_path / "a/best.cfg", "epochs": 1, "resume": True}
    first = anchorkit.train(shapes, tmp_path / "run", weights=tmp_path / "a/best.weights", **options)
    assert anchorkit.train(shapes, first, weights=tmp_path / "moved/best.weights", **options).epochs == 1
    with pytest.raises(AnchorkitError, match=r"other files of the name best\.weights"):
        anchorkit.train(shapes, first, weights=tmp_path / "b/best.weights", **options)
