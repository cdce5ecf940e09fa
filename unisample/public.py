"""The public names, which `unisample` imports from here when one is first used."""

from unisample import init
from unisample.backends import Backend, Converter
from unisample.comparing import compare
from unisample.datasets.arrays import ArrayDataset
from unisample.datasets.base import RandomAccessDataset, wrap
from unisample.datasets.batchifiers import Pad
from unisample.datasets.chunks.dataset import ChunkDataset
from unisample.datasets.packing import Pack
from unisample.datasets.readers.arrow import ArrowReader, ParquetReader
from unisample.datasets.readers.npy import NumpyReader
from unisample.loading.loader import BatchInfo, Loader
from unisample.samplers.balanced import ClassBalancedSampler, PKSampler
from unisample.samplers.base import BatchSampler, Sampler
from unisample.samplers.basic import (
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    SubsetSampler,
)
from unisample.samplers.bucketed import BucketSampler, TokenBudgetSampler
from unisample.samplers.distributed import DistributedRandomSampler, DistributedSequentialSampler
from unisample.samplers.mixture import MixtureSampler
from unisample.samplers.packing import PackingSampler
from unisample.samplers.weighted import WeightedRandomSampler
from unisample.tables import lookup, translate

__all__ = [
    "ArrayDataset",
    "ArrowReader",
    "Backend",
    "BatchInfo",
    "BatchSampler",
    "BucketSampler",
    "ChunkDataset",
    "ClassBalancedSampler",
    "Converter",
    "DistributedRandomSampler",
    "DistributedSequentialSampler",
    "Loader",
    "MixtureSampler",
    "NumpyReader",
    "PKSampler",
    "Pack",
    "PackingSampler",
    "Pad",
    "ParquetReader",
    "RandomAccessDataset",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TokenBudgetSampler",
    "WeightedRandomSampler",
    "compare",
    "init",
    "lookup",
    "translate",
    "wrap",
]
