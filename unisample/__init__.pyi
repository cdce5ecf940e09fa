# The public names. `__init__.py` imports each from its module when it is first used.

from . import backends, init, tables, vision
from .backends import Backend, Converter
from .comparing import compare
from .datasets.arrays import ArrayDataset
from .datasets.base import RandomAccessDataset, wrap
from .datasets.chunks.dataset import ChunkDataset
from .datasets.collate.batchifiers import Pad
from .datasets.collate.packing import Pack
from .datasets.formats.arrow import ArrowReader
from .datasets.formats.cifar import CIFAR10, CIFAR100
from .datasets.formats.mnist import MNIST, FashionMNIST
from .datasets.formats.npy import NumpyReader
from .datasets.formats.parquet import ParquetReader
from .datasets.formats.stored.reading import read
from .datasets.formats.stored.writing import write
from .datasets.formats.tar.dataset import TarDataset
from .datasets.formats.text.csv import CsvDataset
from .datasets.formats.text.jsonl import JsonlDataset
from .datasets.formats.text.plain import TextDataset
from .datasets.formats.tokens import TokenDataset
from .datasets.streams.dataset import StreamDataset
from .loading.engine import BatchInfo
from .loading.loader import Loader
from .loading.skipped import SkippedRow
from .loading.stats import LoaderStats
from .samplers.balanced import ClassBalancedSampler, PKSampler
from .samplers.base import BatchSampler, Sampler
from .samplers.basic import (
    RandomSampler,
    SequentialSampler,
    SubsetRandomSampler,
    SubsetSampler,
)
from .samplers.bucketed import BucketSampler, TokenBudgetSampler
from .samplers.distributed import DistributedRandomSampler, DistributedSequentialSampler
from .samplers.mixture import MixtureSampler
from .samplers.packing import PackingSampler
from .samplers.weighted import WeightedRandomSampler
from .tables import lookup, translate
from .vision.folder import ImageFolder

__version__: str

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "MNIST",
    "ArrayDataset",
    "ArrowReader",
    "Backend",
    "BatchInfo",
    "BatchSampler",
    "BucketSampler",
    "ChunkDataset",
    "ClassBalancedSampler",
    "Converter",
    "CsvDataset",
    "DistributedRandomSampler",
    "DistributedSequentialSampler",
    "FashionMNIST",
    "ImageFolder",
    "JsonlDataset",
    "Loader",
    "LoaderStats",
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
    "SkippedRow",
    "StreamDataset",
    "SubsetRandomSampler",
    "SubsetSampler",
    "TarDataset",
    "TextDataset",
    "TokenBudgetSampler",
    "TokenDataset",
    "WeightedRandomSampler",
    "backends",
    "compare",
    "init",
    "lookup",
    "read",
    "tables",
    "translate",
    "vision",
    "wrap",
    "write",
]
