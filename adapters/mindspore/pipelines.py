"""Giving the pipeline that is being built its `Feed`, and its iterator a `Tracker`."""

from typing import Any

from mindspore import dataset as ds

from unisample.adapters.mindspore import private_api
from unisample.adapters.mindspore.feed import Feed
from unisample.adapters.mindspore.stages import Stage, stages_of
from unisample.adapters.mindspore.tracker import Tracker, observe
from unisample.samplers.base import Sampler
from unisample.samplers.checkpoint.progress import Point
from unisample.samplers.epochs import SamplerBase
from unisample.samplers.steps import UNKNOWN


def connect(stream: SamplerBase[Any, Any], sampler: Any = None) -> Feed:
    """`sampler` is what MindSpore was given, if any. A probe reads the current epoch for free."""
    pipeline = private_api.pipeline_being_built()
    if pipeline is None:
        feed = Feed(stream, (), is_probe=True)
        feed.start_at(Point(stream.epoch))
        return feed
    is_own = pipeline.sampler is sampler
    if is_own and sampler is not None and pipeline.takes_batches == isinstance(stream, Sampler):
        raise TypeError(
            "pass a sampler of indices as sampler=, and one of batches as batch_sampler="
        )
    stages = stages_of(pipeline.operations, several_passes=pipeline.num_epochs != 1)
    if not is_own or ds.config.get_error_samples_mode() == ds.config.ErrorSamplesMode.SKIP:
        stages = (Stage("opaque"), *stages)
    feed, init_step = Feed(stream, stages, is_probe=False), pipeline.init_step

    passes_done, spare = private_api.initial_epoch(pipeline.dataset), private_api.spare_passes()
    if passes_done and stream.epoch_cursor.untouched and not init_step:
        stream.set_epoch(_epoch_after(feed, 0, passes_done))
    if spare and feed.stages.one_for_one and not (feed.stages.repeats or init_step):
        feed.passes_wanted = pipeline.num_epochs - spare

    if pipeline.iterator is None:
        _begin_unobserved(feed, max(pipeline.num_epochs, 1))
    else:
        steps_per_pass = pipeline.dataset.get_dataset_size() if init_step else 0
        observe(pipeline.iterator, Tracker(feed, init_step, steps_per_pass, sampler is not None))
    return feed


def _epoch_after(feed: Feed, epoch: int, passes: int) -> int:
    """Where so many whole passes from this epoch leave off."""
    stages = feed.foreseen
    if stages.endless:
        return epoch + passes
    if stages.may_drop_epochs and feed.stream.plan(Point(epoch)).count == UNKNOWN:
        raise ValueError(
            f"only reading would tell how many epochs {passes} passes of this pipeline take, as "
            "the Loader has no length; load its state, or leave out what follows .repeat"
        )
    for _ in range(passes):
        epoch = stages.next_start(epoch)
    return epoch


def _begin_unobserved(feed: Feed, passes: int) -> None:
    """Use up the epochs of a device queue: no Python code sees what it delivers."""
    cursor = feed.stream.epoch_cursor
    start = cursor.certain_start()
    feed.start_at(start)
    current = cursor.begin(feed.plans.at)
    current.counted, current.yielded = False, 2  # more than a peek
    current.epochs = _epoch_after(feed, start.epoch, passes) - start.epoch
