"""`torchvision.datasets`."""

from unisample.dialects.torchvision.datasets import (
    celeba,
    cifar,
    coco,
    fakedata,
    folder,
    mnist,
    stl10,
    svhn,
    utils,
    vision,
    voc,
)
from unisample.dialects.torchvision.datasets.celeba import CelebA
from unisample.dialects.torchvision.datasets.cifar import CIFAR10, CIFAR100
from unisample.dialects.torchvision.datasets.coco import CocoCaptions, CocoDetection
from unisample.dialects.torchvision.datasets.fakedata import FakeData
from unisample.dialects.torchvision.datasets.folder import DatasetFolder, ImageFolder
from unisample.dialects.torchvision.datasets.mnist import EMNIST, KMNIST, MNIST, FashionMNIST
from unisample.dialects.torchvision.datasets.stl10 import STL10
from unisample.dialects.torchvision.datasets.svhn import SVHN
from unisample.dialects.torchvision.datasets.vision import VisionDataset
from unisample.dialects.torchvision.datasets.voc import VOCDetection, VOCSegmentation

__all__ = [
    "CIFAR10",
    "CIFAR100",
    "EMNIST",
    "KMNIST",
    "MNIST",
    "STL10",
    "SVHN",
    "CelebA",
    "CocoCaptions",
    "CocoDetection",
    "DatasetFolder",
    "FakeData",
    "FashionMNIST",
    "ImageFolder",
    "VOCDetection",
    "VOCSegmentation",
    "VisionDataset",
    "celeba",
    "cifar",
    "coco",
    "fakedata",
    "folder",
    "mnist",
    "stl10",
    "svhn",
    "utils",
    "vision",
    "voc",
]
