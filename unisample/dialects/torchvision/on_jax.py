"""The torchvision-shaped dialect for JAX programs. Rows hold NumPy-backed tensors."""

from unisample.dialects.torchvision.binding import mirror

mirror("jax", __name__)
