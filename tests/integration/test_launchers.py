"""Two real processes under each launcher, on 127.0.0.1 only."""

import json
import os
import socket
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
import pytest
import torch

import unisample as us
from tests.reading import flat, items

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parents[1] / "programs"
BIN = Path(sys.executable).parent
HOST = "127.0.0.1"
ENVIRONMENT = {
    "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",  # msrun starts whichever `python` comes first
    "PYTHONPATH": str(Path(__file__).parents[2]),
    "GLOO_SOCKET_IFNAME": "lo",
    "MS_WORKER_IP": HOST,
    "JAX_NUM_CPU_DEVICES": "2",
    "OMP_NUM_THREADS": "1",
    "CUDA_VISIBLE_DEVICES": "",
}


def free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


def stop(process):
    with suppress(psutil.NoSuchProcess):
        for member in (
            [*process.children(recursive=True), process] if process.poll() is None else []
        ):
            member.kill()


def launch(folder, *commands, succeeds=True):
    """Run the commands side by side, and return what the two ranks wrote."""
    with ExitStack() as stack:
        log = stack.enter_context((folder / "log").open("w"))
        processes = []
        for command in commands:
            options = {"cwd": folder, "env": os.environ | ENVIRONMENT, "stdout": log, "stderr": log}
            processes.append(psutil.Popen(list(map(str, command)), **options))
            stack.callback(stop, processes[-1])
        codes = [process.wait(180) for process in processes]
    assert (not any(codes)) == succeeds, (folder / "log").read_text()[-6000:]
    return [json.loads((folder / f"rank{rank}.json").read_text()) for rank in range(2)]


def torchrun(folder, program, **options):
    command = sys.executable, PROGRAMS / "loopback_torchrun.py", "--nproc-per-node=2"
    return launch(folder, [*command, PROGRAMS / program, folder], **options)


def joined(first, second):
    """The two ranks' batches in the global order. Their step counts must be equal."""
    return flat([list(step) for step in zip(first, second, strict=True)])


def orders(size, count=2, seed=0):
    sampler = us.RandomSampler(size, seed=seed)
    return [list(sampler) for _ in range(count)]


def epochs(ranks, key="epochs"):
    return list(map(joined, ranks[0][key], ranks[1][key]))


def test_torchrun_with_ddp(tmp_path):
    ranks = torchrun(tmp_path, "torch_ddp.py")
    assert epochs(ranks) == orders(21)
    assert ranks[0]["state"] == ranks[1]["state"]
    for found in ranks:
        assert (found["totals"], found["own_group"]) == ([210, 21], 1)
        assert "must include this process" in found["other_group"]


def test_ranks_that_meet_other_rows_in_a_stream_are_told(tmp_path):
    ranks = torchrun(tmp_path, "torch_streams.py")
    assert [(found["whole"], found["another"]) for found in ranks] == [(500, 50)] * 2
    for case in "sharded", "short", "filtered":
        assert sum("must not shard itself" in str(found[case]) for found in ranks) == 1


def test_a_killed_torch_run_resumes_as_one_jax_process(tmp_path):
    ranks = torchrun(tmp_path, "torch_killed.py", succeeds=False)
    assert "SIGKILL" in (tmp_path / "log").read_text()
    checkpoint = torch.load(tmp_path / "checkpoint.pt")
    assert (checkpoint["step"], len(ranks[0])) == (12, 14)
    seen = joined(ranks[0][:12], ranks[1][:12])
    loader = us.Loader(range(50), 7, shuffle=True, seed=5, backend="jax")
    loader.load_state_dict(checkpoint["loader"])
    for _ in range(loader.epoch, 3):
        seen += flat(items(loader))
    assert seen == flat(orders(50, 3, seed=5))


def test_jax_distributed(tmp_path):
    command = [sys.executable, PROGRAMS / "jax_global.py", tmp_path, f"{HOST}:{free_port()}"]
    ranks = launch(tmp_path, [*command, 0], [*command, 1])
    assert [found["dialect"] for found in ranks] == [[0, 2, None], [1, 2, None]]
    assert [found["whole stream"] for found in ranks] == ["not refused"] * 2
    assert any("must not shard itself" in found["sharded stream"] for found in ranks)
    assert ranks[0]["state"] == ranks[1]["state"]
    for found in ranks:
        assert list(map(flat, found["epochs"])) == orders(21)
        assert found["unsharded"] == found["epochs"][0]
        assert (found["within"][0], flat(found["within"][1])) == (1, orders(21)[0])
        assert "last_batch='pad'" in found["tail"]
        assert all("processes differ" in found[key] for key in ("batch_size", "seed", "width"))
        assert "different shapes" in found["ragged"]
        assert "ranks [0, 0]" in found["same_rank"]


def test_msrun(tmp_path):
    cluster = (
        "--worker_num=2",
        "--local_worker_num=2",
        f"--master_addr={HOST}",
        f"--master_port={free_port()}",
    )
    command = [BIN / "msrun", *cluster, "--join=True", PROGRAMS / "mindspore_train.py", tmp_path]
    ranks = launch(tmp_path, command)
    assert epochs(ranks) == orders(21)
    assert ranks[0]["state"] == ranks[1]["state"]
    assert all("communication.init" in found["early"] for found in ranks)


def test_accelerate(tmp_path):
    ranks = torchrun(tmp_path, "with_accelerate.py")
    assert epochs(ranks) == epochs(ranks, "resumed") == orders(21)
    for first, second in zip(ranks[0]["unsharded"], ranks[1]["unsharded"], strict=True):
        assert list(map(joined, first, second)) == orders(16)
    assert all("already sharded" in message for found in ranks for message in found["twice"])
    for found in ranks:
        for steps in found["gathered"]:
            assert [flat(list(way)) for way in zip(*steps, strict=True)] == [list(range(21))] * 2
        assert all(ours == torchs for ours, torchs in found["dialect"])
    for (first, _), (second, _) in zip(ranks[0]["dialect"], ranks[1]["dialect"], strict=True):
        assert sorted(joined(first[0], second[0])) == list(range(16))


@pytest.fixture(scope="module")
def lightning(tmp_path_factory):
    return torchrun(tmp_path_factory.mktemp("lightning"), "with_lightning.py")


def test_lightning_with_our_dataloader(lightning):
    assert epochs(lightning) == epochs(lightning, "unsharded") == orders(21)
    assert joined(*(found["predicted"] for found in lightning)) == list(range(21))
    assert epochs(lightning, "varying") == [list(range(7))] * 2


@pytest.mark.parametrize("trainer", ["lightning", "fabric"])
def test_the_dialect_is_sharded_as_torchs_loader_is(lightning, trainer):
    for found in lightning:
        ours, torchs = found["dialect"][trainer]
        assert ours == torchs
        assert list(map(len, ours)) == [4, 4]


def test_the_dialect_resumes_on_every_rank(lightning):
    for found in lightning:
        first, second = found["dialect"]["lightning"][0]
        assert found["dialect resumed"] == [[first[2:], second], [second]]


@pytest.mark.parametrize(
    ("name", "done"), [("step=1", 1), ("step=6", 6), ("step=8", 8), ("epoch=0", 6)]
)
def test_lightning_resumes_from_its_own_checkpoints(lightning, name, done):
    for found in lightning:
        unbroken = [batch for epoch in found["epochs"] for batch in epoch]
        assert [batch for epoch in found["resumed"][name] for batch in epoch] == unbroken[done:]


def test_lightning_with_a_stock_dataloader(lightning):
    for first, second in zip(lightning[0]["stock"], lightning[1]["stock"], strict=True):
        seen = list(map(joined, first, second))
        assert seen[0] != seen[1]
        assert sorted(seen[0]) == sorted(seen[1]) == list(range(16))
    assert all("inject" in found["batch_sampler"] for found in lightning)


def test_lightning_resumes_after_an_epoch_that_it_cut_short(lightning):
    for found in lightning:
        unbroken, resumed = found["limited"]
        assert resumed == unbroken[1:]
