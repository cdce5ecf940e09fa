"""The torchvision-shaped dialect for MindSpore programs. Rows hold NumPy-backed tensors."""

from unisample.dialects.torchvision.binding import mirror

mirror("mindspore", __name__)
