"""`torchvision.datasets`."""

from unisample.dialects.torchvision.datasets import (
    cifar,
    coco,
    fakedata,
    folder,
    mnist,
    utils,
    vision,
)
from unisample.dialects.torchvision.datasets.cifar import CIFAR10, CIFAR100
from unisample.dialects.torchvision.datasets.coco import CocoCaptions, CocoDetection
from unisample.dialects.torchvision.datasets.fakedata import FakeData
from unisample.dialects.torchvision.datasets.folder import DatasetFolder, ImageFolder
from unisample.dialects.torchvision.datasets.mnist import EMNIST, KMNIST, MNIST, FashionMNIST
from unisample.dialects.torchvision.datasets.vision import VisionDataset

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "EMNIST",
    "KMNIST",
    "MNIST",
    "CocoCaptions",
    "CocoDetection",
    "DatasetFolder",
    "FakeData",
    "FashionMNIST",
    "ImageFolder",
    "VisionDataset",
    "cifar",
    "coco",
    "fakedata",
    "folder",
    "mnist",
    "utils",
    "vision",
]
