"""The torchvision-shaped dialect for NumPy programs. Rows hold NumPy-backed tensors."""

from unisample.dialects.torchvision.binding import mirror

mirror("numpy", __name__)
