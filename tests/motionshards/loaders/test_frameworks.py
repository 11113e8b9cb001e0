"""The streams under the real Lightning and Accelerate."""

import json
import multiprocessing
import os
import pickle

import lightning
import pytest
import torch
from accelerate import Accelerator, DataLoaderConfiguration
from torch.utils.data import DataLoader
from torchdata.stateful_dataloader import StatefulDataLoader

from motionshards.errors import UsageError
from motionshards.loaders import EvalStream, TrainStream, collate
from tests.made_datasets import episodes, numbered, write_dataset

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_dataset(tmp_path_factory.mktemp("data"), numbered(8))


def order(data, epoch):
    stream = TrainStream(data, epoch_samples=8)
    stream.set_epoch(epoch)
    return episodes(stream)


class Recorder(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(1)), {}

    def training_step(self, batch):
        self.seen.setdefault(self.current_epoch, []).extend(meta["episode"] for meta in batch["meta"])
        return self.weight * batch["tracks"].mean()

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0)


def fit(loader, checkpoint=None, model=None, **options):
    quiet = {"logger": False, "enable_progress_bar": False, "enable_model_summary": False}
    options = {"max_epochs": 3, "enable_checkpointing": "callbacks" in options} | options
    model = model or Recorder()
    lightning.Trainer(accelerator="cpu", **quiet, **options).fit(model, loader, ckpt_path=checkpoint)
    return model.seen


def loader_of(data, kind=DataLoader, start=0, **options):
    stream = TrainStream(data, epoch_samples=8, batch_size=2, start=start)
    return kind(stream, batch_size=2, collate_fn=collate, **options)


@pytest.mark.parametrize("options", [{}, {"num_workers": 2}, {"num_workers": 2, "persistent_workers": True}])
def test_lightning_gives_each_epoch_its_own_order_even_if_it_cuts_epochs_short(data, options):
    assert fit(loader_of(data, **options), limit_train_batches=3) == {n: order(data, n)[:6] for n in range(3)}


def test_a_stream_that_is_pickled_for_a_spawned_worker_takes_the_epoch_along(data):
    class Pickler(Recorder):
        def on_train_batch_start(self, batch, number):
            if number == 0:
                self.pickled = pickle.dumps(self.trainer.train_dataloader.dataset)

    fit(loader_of(data), model=(model := Pickler()))
    loader = DataLoader(pickle.loads(model.pickled), batch_size=None, num_workers=1)
    assert episodes(loader) == order(data, 2)


def test_under_lightning_start_shortens_only_the_first_epoch(data):
    assert fit(loader_of(data, start=4), max_epochs=2) == {0: order(data, 0)[4:], 1: order(data, 1)}


@pytest.mark.parametrize(
    ("kind", "when", "name", "done"),
    [
        (DataLoader, {}, "epoch=0-step=4", 8),
        (DataLoader, {"every_n_train_steps": 4}, "epoch=0-step=4", 8),
        (StatefulDataLoader, {"every_n_train_steps": 3}, "epoch=1-step=6", 12),
    ],
)
def test_a_lightning_checkpoint_resumes_the_order(data, tmp_path, kind, when, name, done):
    saving = lightning.pytorch.callbacks.ModelCheckpoint(tmp_path, save_top_k=-1, **when)
    whole = fit(loader_of(data, kind), callbacks=[saving])
    resumed = fit(loader_of(data, kind), checkpoint=tmp_path / f"{name}.ckpt")
    assert [each for seen in resumed.values() for each in seen] == [each for n in whole for each in whole[n]][done:]


def prepared(stream, dispatch):
    accelerator = Accelerator(cpu=True, dataloader_config=DataLoaderConfiguration(dispatch_batches=dispatch))

    def numbers(samples):
        return torch.tensor([int(name[1:]) for name in episodes(samples)])

    loader = accelerator.prepare(DataLoader(stream, batch_size=2, collate_fn=numbers))
    try:
        return [[f"e{n}" for batch in loader for n in batch.tolist()] for _ in range(2)]
    except UsageError as error:
        return str(error)


def one_rank(rank, data, folder):
    early = TrainStream(data, epoch_samples=4)
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank), WORLD_SIZE="2", LOCAL_WORLD_SIZE="2")
    os.environ.update(MASTER_ADDR="127.0.0.1", GLOO_SOCKET_IFNAME="lo0" if os.uname().sysname == "Darwin" else "lo")
    torch.distributed.init_process_group("gloo", f"file://{folder}/meeting", rank=rank, world_size=2)
    whole = {"epoch_samples": 8, "batch_size": 2, "rank": 0, "world_size": 1}
    found = {
        "early": episodes(early),
        "refused": [prepared(each, dispatch) for each in (early, EvalStream(data)) for dispatch in (True, False)],
        "whole": [prepared(TrainStream(data, **whole), dispatch) for dispatch in (True, False)],
    }
    (folder / f"{rank}.json").write_text(json.dumps(found))
    torch.distributed.barrier()


def test_two_ranks_never_lose_or_double_a_sample(data, tmp_path):
    ranks = [multiprocessing.get_context("fork").Process(target=one_rank, args=(n, data, tmp_path)) for n in range(2)]
    for process in ranks:
        process.start()
    for process in ranks:
        process.join(300)
        process.kill()
    found = [json.loads((tmp_path / f"{rank}.json").read_text()) for rank in range(2)]
    for rank, each in enumerate(found):
        assert each["early"] == order(data, 0)[rank::2]
        assert all("Accelerate's `prepare`" in message for message in each["refused"])
        own = [0, 1, 4, 5] if rank == 0 else [2, 3, 6, 7]
        assert each["whole"] == [[[order(data, epoch)[n] for n in own] for epoch in range(2)]] * 2
