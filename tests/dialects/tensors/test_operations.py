"""Each line runs on torch and on the dialect: values, types, shared memory and draws must agree."""

# ruff: noqa: E501, SIM905

import inspect
import itertools
import operator
import sys

import numpy as np
import pytest
import torch

from tests.dialects.tensors.against_torch import PINNED_TORCH, assert_same, check, run
from unisample.dialects.torch import tensors

EXACT = """
torch.tensor([1, 2]), torch.tensor([1, 2.5]), torch.tensor([True]), torch.tensor(3), torch.tensor([])
torch.tensor([[], []]), torch.tensor(range(3)), torch.tensor([True, 2]), torch.tensor((0.1, 2**40))
torch.tensor(np.float64(1)), torch.tensor([np.float64(1), 2.0]), torch.tensor([np.int8(1), 2.0])
torch.tensor([np.ones(2), np.ones(2)]), torch.tensor([np.uint8(1), np.int8(2)]), torch.tensor(x)
torch.tensor([d[0], d[1]]), torch.tensor([i[:1], i[1:2]]), torch.tensor([x[0, 0], 1]), torch.tensor(x.T)
torch.tensor([1.7, -1.7], dtype=torch.long), torch.tensor([2, 0], dtype=torch.bool)
torch.tensor([-1], dtype=torch.uint8), torch.tensor([1], dtype=float), torch.tensor([2.5], dtype=int)
torch.tensor(x.numpy(), dtype=torch.half, device="cpu"), torch.tensor([0.1], dtype=torch.bfloat16)
torch.as_tensor(x.numpy()), torch.as_tensor(x) is x, torch.as_tensor(x, dtype=torch.double)
torch.as_tensor([1, 2], dtype=torch.float32), torch.as_tensor(d.numpy(), dtype=torch.float64)
a = np.arange(4); t = torch.from_numpy(a); a.resize((2, 2), refcheck=False); b = t.numpy(); b.resize((4, 1)); t
torch.Tensor([1, 2]), torch.Tensor(2, 3).shape, torch.Tensor(), torch.Tensor(d.numpy()), torch.Tensor(x)
torch.Tensor(x.shape).shape, torch.Tensor(x.numpy()), torch.LongTensor(n.numpy()), torch.Tensor(n)
torch.LongTensor([1.5, 2]), torch.FloatTensor([[1]]), torch.LongTensor(3).shape, torch.BoolTensor([1, 0])
torch.ByteTensor([1]), torch.IntTensor(range(2)), torch.DoubleTensor((1, 2)), torch.LongTensor(np.int64(2)).shape
[isinstance(t, kind) for t in (x, n, 1) for kind in (torch.Tensor, torch.FloatTensor, torch.LongTensor)]
torch.zeros(2, 3), torch.ones((2,), dtype=torch.int8), torch.zeros(size=(1, 2)), torch.zeros(()), torch.zeros(i[0])
torch.empty(2, 0), torch.zeros([i[0], 1]), torch.zeros(x.shape[1:] + (2,)), torch.ones((1,) + x.shape)
torch.full((2,), 1), torch.full([2], 1.5), torch.full((1,), True), torch.full((2,), 3.9, dtype=torch.long)
torch.zeros_like(n), torch.ones_like(x.T, dtype=torch.bool), torch.full_like(n, 2.5), torch.empty_like(x).shape
n.new_zeros(2), n.new_ones((1, 2)), d.new_full((2,), 3), image.new_tensor([1]), x.new([1]), n.new(2, 3).shape
torch.arange(4), torch.arange(1, 9, 3), torch.arange(3.0), torch.arange(5, 0, -2), torch.arange(end=2)
torch.arange(0, 1, 0.25), torch.arange(i[0]), torch.arange(3, dtype=torch.float), torch.arange(2, 2)
[torch.linspace(0, last, steps) for last in (1, 29, 299, 1000.5) for steps in (0, 1, 2, 8, 33, 100)]
[torch.linspace(0, last, steps, dtype=torch.long) for last in (9, 29, 299) for steps in (4, 8, 34)]
torch.eye(2), torch.eye(2, 3, dtype=torch.long), torch.frombuffer(bytearray(range(8)), dtype=torch.int16, offset=2)
x.long(), x.int(), n.float(), x.double(), x.half(), x.bool(), n.byte(), n.char(), n.short(), x.bfloat16()
x.float() is x, x.to("cpu") is x, x.to(torch.long), x.to(torch.device("cpu"), torch.half), x.to(d), x.cpu()
x.to(dtype=torch.float, copy=True), x.to(x.device, non_blocking=True), x.to(float), x.type_as(n)
x.type(), n.type(torch.FloatTensor), x.type("torch.LongTensor"), x.type(torch.uint8), n.type(torch.Tensor)
x.clone(), x.detach(), x.data, x.contiguous() is x, x.T.contiguous(), x.T.clone().is_contiguous()
x.dtype == torch.float, n.dtype, str(x.dtype), x.is_floating_point(), torch.is_tensor(x), torch.is_tensor([1])
x.size(), x.size(-1), x.dim(), x.ndim, x.numel(), x.nelement(), len(x), x.shape.numel(), str(x.shape)
x.tolist(), i[0].item(), int(x[0, 0]), float(i[:1]), bool(i[1]), "abc"[i[0]], f"{d[0]:.2f} {i[0]}", list(x)
str(i), str(i[0]), 2 in i, 7 in i, reversed(i), len({i[0], i[0]}), x.device.type, str(x.device), x.requires_grad
torch.finfo(torch.float32).eps, torch.finfo(torch.half).min, torch.iinfo(torch.int16).max, torch.pi
np.asarray(x), np.array([i[0], i[1]]), np.array([x, y]), np.arange(9)[i], np.stack([x, y]), np.array(x, np.float64)
x + np.ones(4), n * np.ones(4, np.float32), n / np.arange(1, 5), np.float64(2) * x, x * np.int64(2), np.abs(x)
x == x.numpy(), x == None, x != "a"
x + y, x - 1, 2 - x, x * d, x / 3, 3 / x, 7 / n, n / 2, n // 2, n % 3, -n, abs(n), ~m, m & ~m, m | m, n ^ 1
image / 255, image + 200, image * 1.5, image - 1, image.float().div(255).sub(0.5).mul(2), n << 1, n >> 1, n**2
x.add(y, alpha=2), n.div(2, rounding_mode="trunc"), n.div(2, rounding_mode="floor"), x.div(0.3, rounding_mode="trunc")
n.fmod(3), x // 0.5, x / 0, torch.maximum(x, n), torch.min(x, y), x.max(other=y), sum([x, y]), 2**i
x += 1; x *= y; x /= 2; x -= d; n //= 2; n %= 2; image += 200; m |= n > 0; x
x.add_(1).mul_(2).div_(3).sub_(y).clamp_(0, 1).neg_().abs_().round_(), y.floor_(), n.pow_(2), d.zero_()
x > 0, x <= y, n == 1, n != 1.5, x.eq(y), n.ge(i), image == 300, image > -1, torch.logical_and(n, m), n.logical_not()
torch.equal(x, x), x.equal(x[0]), torch.allclose(x, x + 1e-9), torch.isclose(x, y), odd.isnan(), odd.isinf(), odd.isfinite()
odd.round(), odd.floor(), odd.ceil(), odd.trunc(), n.round(), n.floor(), n.sign(), odd.nan_to_num(), x.relu(), odd.sign()
x.clamp(0, 1), n.clamp(min=0), n.clamp(max=0.5), x.clip(y, y + 1), odd.clamp(0, 1), image.clamp(0, 255), n.clamp_min(1)
x.tril(), torch.triu(m, 1), n @ n.T, torch.outer(i, i), i.dot(i), n.square()
n.sum(), image.sum(0), m.sum(dim=1, keepdim=True), n.sum((0, 1)), n.sum(axis=1), n.sum(dtype=torch.float), i[0].sum(0)
n.prod(1), m.cumsum(1), image.cumsum(0), x.cumsum(-1), i.cumprod(0), n.count_nonzero(), n.count_nonzero(0), n.diff()
m.any(), m.all(1), n.any(0, True), image.all(), x[:0].sum(), x[:0].all(), x[:0].mean(), x[:1].std(0)
x.max(), n.min(), n.max(0), n.min(1, keepdim=True), n.max(dim=1).indices, odd.max(), odd.min(0), cube.amax((0, 2))
n.argmax(), n.argmin(0), n.argmax(dim=1, keepdim=True), odd.argmax(), m.max(1), i[0].max(0), x.T.argmax()
n.sort(), n.sort(0, True), odd.sort(), odd.sort(descending=True), x.argsort(dim=0), i[0].sort(), m.sort()
ties.sort(), ties.sort(descending=True), ties.float().argsort(), ties.argsort(stable=True), ties.repeat(200).argsort()
x.topk(2), x.topk(1, 0, largest=False), n.topk(3).values, x.median(), n.median(1), ties.median(0), odd.median()
n.unique(), n.unique(return_counts=True), torch.unique(n, True, True, True), m.unique(dim=1, return_inverse=True)
i.bincount(), torch.bincount(i, minlength=5), i.bincount(d), torch.isin(n, i), torch.isin(n, 1)
torch.searchsorted(torch.arange(4), n), torch.bucketize(x, torch.tensor([0.0, 1.0]), right=True)
torch.searchsorted(torch.tensor([0.1, 0.7]), 0.7), torch.searchsorted(torch.arange(4), 2, side="right")
x.view(-1), x.view(2, 6), x.reshape((4, 3)), x.T.reshape(-1), x[:, :2].view(3, 2, 1), x.view(torch.int32), x.view_as(y.T)
cube.flatten(), cube.flatten(1), cube.flatten(0, 1), i[0].flatten(), torch.reshape(x, shape=(-1,)), x[:0].flatten()
x[None].squeeze(), x[:1].squeeze(0), x.squeeze(1), x.unsqueeze(-1), x.unsqueeze(1), i[0].unsqueeze(0), i[:1].squeeze()
x.unsqueeze_(0), y[:1].squeeze_(), n.t_(), cube.transpose_(0, 2), i[0].squeeze(0), d.unsqueeze(axis=0)
image.permute(2, 0, 1), torch.permute(cube, (1, 0, 2)), cube.transpose(0, -1), x.t(), cube.mT, cube.movedim(0, -1)
i.expand(2, -1), x[:, :1].expand_as(y), i.expand(2, 4).float(), i.expand(2, 4).clone(), i.expand(2, 4) + 0.5
i.expand(1, 4).contiguous().add_(1), torch.zeros_like(d.expand(3, 4)), torch.broadcast_to(d, (2, 4))
x.narrow(1, 1, 2), x.narrow(0, -2, 2), x.select(1, -1), ties.unfold(0, 5, 3), cube.unfold(1, 2, 1)
torch.meshgrid(i, i[:2], indexing="ij"), torch.meshgrid([d, d[:2]], indexing="xy")
torch.stack([x, y]), torch.stack((x, y), -1), torch.stack([n, x], dim=1), torch.stack([i[0], d[0]]), torch.stack([x.T, y.T])
torch.cat([x, y]), torch.cat((x, n), 1), torch.cat([torch.tensor([]), n]), torch.cat([x.T, y.T], axis=1), torch.cat([d[:0]])
torch.hstack([i, i]), torch.hstack([x, y]), torch.vstack([i, n]), torch.dstack([x, y]), torch.column_stack([i, x.T])
torch.stack([d, d, d], 0, out=x), torch.cat([x[0], x[1]], out=None)
x.split(3, 1), x.split([1, 2]), torch.split(i, 9), ties.chunk(7), x.chunk(3, dim=1), x.unbind(1), ties.tensor_split(7)
x[:0].split(2), x[:0].chunk(2), i.tensor_split([1, 3]), i.unbind()
i.repeat(2), x.repeat(2, 1, 2), x.tile((2,)), i.repeat_interleave(2), x.repeat_interleave(i, dim=1), torch.repeat_interleave(i), x.repeat(1, 1)
x.flip(0), cube.flip(-1, 0), torch.flip(x, dims=[1]), x.fliplr(), x.flipud(), x.rot90(), cube.rot90(2, (1, 2)), x.roll(1), x.roll((1, -1), (0, 1))
x[1], x[1, 2], x[-1, 1:], x[:, ::2], x[..., 0], x[None, :, None], x[i[0]], x[: i[0]], x[np.int64(1)], i[0][None], i[0][...]
x[i], x[:, i], x[[0, 2]], x[i, i], x[m], x[m[:, 0]], x[:, m[0]], x[[]], x[i.numpy()], x[[True, False, True]], x[range(2)]
cube[0, :, i], cube[:, 1, [0, 1]], cube[[0, 1], :, [1, 2]], cube[..., i], cube[:, m], cube[1, m], cube[None, 0, i], cube[i[1], :, i]
x[m.byte()], x[i.int()], x[i.view(2, 2)], x[True], x[m[0, 0]], x[[i[0], i[2]]], x[[[0, 1], [1, 2]]], x[:, [i[0], i[1]]], x[np.uint8(1)]
cube[:, [0, 1], ..., [1, 2]], x[(0, 1), (1, 2)], x[:, (0, 1)], cube[[1], None, [2]]
x[0] = 1; x[1, 1:] = y[0, :3]; x[:, 0] = i[:3]; n[m] = -100; n[0, 0] = 2.7; y[i[:3], i[:3]] = torch.ones(3); image[0] = -1; x
cube[0, :, i[:3]] = y[:, :3]; cube[1][m] = 0; x[1:] += 1; n[i[:3]] *= 2; d[1:3] = torch.ones(1, 1, 2); m[0] = 2; i[[0, 1]] = 7; x
x.fill_(2), y.copy_(i), n.masked_fill_(m, 9), d.masked_fill(m, float("-inf")), cube[0].masked_select(m[0]), cube[1].fill_diagonal_(0)
n.nonzero(), m.nonzero(as_tuple=True), torch.where(m), torch.argwhere(i), i[0].nonzero(), x[:0].nonzero()
torch.where(m, x, y), torch.where(m, 1, 0), torch.where(m, n, 0.5), torch.where(m, d, n), x.where(m, 0), torch.where(m, 1.0, 0)
x.index_select(1, i), x.index_select(0, i[0]), x.take(i), x.gather(0, i[None]), x.gather(1, i.view(2, 2)), x.index_fill(1, i, 3)
x.scatter(1, i[:3, None], 1), y.scatter_(0, i[None], x), torch.zeros(3).scatter_add_(0, i, torch.ones(4)), n.scatter(1, i[:3, None], value=2)
F.pad(x, (1, 2)), F.pad(n, [0, 1, 2, 0], value=-1), F.pad(x, (-1, 2, 1, -1)), F.pad(m, (1, 1), value=True), F.pad(x, (0, 0)), F.pad(i, (0, i[0]))
[F.pad(cube, widths, mode) for mode in ("reflect", "replicate", "circular") for widths in [(2, 1), (1, 0, 2, 1)]]
F.one_hot(i), F.one_hot(i.view(2, 2), 5), F.one_hot(i[0], num_classes=4)
pad_sequence([i, i[:2]]), pad_sequence([x[:1], y], True, -1.5), pad_sequence((i[:0], i), batch_first=True, padding_value=9, padding_side="left")
[F.interpolate(image.float()[None], size, mode=mode) for size in (3, (6, 3), (13, 7), (12, 6)) for mode in ("nearest", "nearest-exact")]
[F.interpolate(ties.float()[None, None], scale_factor=factor) for factor in (0.3, 0.5, 1.7, 2)], F.interpolate(image[None], (4, 4))
torch.rand(1), torch.rand(2, 3), torch.rand(()), torch.rand(size=(40,), generator=g), torch.rand(3, dtype=torch.double), torch.rand(0)
torch.rand_like(x), torch.rand_like(x.T)
x.uniform_(-2, 3), y[:, 1:3].uniform_(), cube.permute(2, 0, 1).uniform_(0.1, 0.2, generator=g), torch.FloatTensor(1).uniform_(to=4)
torch.randint(10, (3,)), torch.randint(-5, 5, size=(2, 2)), torch.randint(high=2**40, size=[2]), torch.randint(i[0], ())
torch.randint(0, 256, (4,), dtype=torch.uint8), torch.randint(9, (2,), dtype=torch.float, generator=g), torch.randint(2, (9,), dtype=torch.bool)
torch.randint_like(n, 9), torch.randint_like(x, 2, 9), torch.randint_like(n, high=4), n.random_(5), x.T.random_(3, 9), i.random_()
torch.randperm(9), torch.randperm(500, generator=g), torch.randperm(4, dtype=torch.int32), torch.randperm(0), torch.randperm(i[0])
torch.multinomial(x.abs(), 2), d.abs().multinomial(9, True), torch.multinomial(d.abs(), 1, generator=g)
torch.bernoulli(torch.full((5, 9), 0.3)), d.sigmoid().bernoulli(generator=g), torch.bernoulli(x.T.sigmoid())
p = image.permute(2, 0, 1).float(); c = p.contiguous(); [torch.rand_like(t) for t in (p.flip(-1), p.rot90(1, (1, 2)), p + c, c + p, p - c[:, :1, :1], (p > c).float(), p.sort(1)[0])]
p = image.permute(2, 0, 1).float(); [torch.rand_like(t) for t in (torch.where(p > 9, p, 0), p[[2, 1, 0]], p[:, 1:4] / 2, p.clamp(0, 1), p.tril(), p.diff(), F.pad(p, (1, 1)))]
s = torch.get_rng_state(); a = torch.rand(2); torch.set_rng_state(s); a, torch.rand(2)
torch.repeat_interleave(torch.randperm(4, generator=g), 2), x[torch.randperm(3)], torch.randperm(4).sort()[0].tolist()
torch.range(0, 3), torch.range(1, 2, 0.25), torch.range(5, 0, -2, dtype=torch.long), n.mv(i), torch.ger(i, i)
x.ravel(), x.T.ravel(), n.clone().resize_(2, 2), i.clone().resize_((2, 3)).view(-1)[:4], y.resize_(4, 3)
V = torch.autograd.Variable; V(x), V(n, requires_grad=False), isinstance(x, V), isinstance(1, V), torch.cuda.is_available()
torch.diag(i), n.diag(1), torch.cross(n, n.flip(1)), n.T.cross(n.T + 1, dim=1), torch.einsum("ab,cb->ac", n, n), torch.einsum("ab->ba", [n]).clone()
n.T.index_add_(0, i, n.T.clone()), torch.index_add(x, 1, i, y), x.index_copy_(1, i[:2], y[:, :2])
""".strip().splitlines()

ROUNDED = """
[getattr(torch, name)(t) for name in "exp expm1 log log1p log2 log10 sqrt rsqrt reciprocal".split() for t in (x, i, d, x.half())]
[getattr(t, name)() for name in "sin cos tan asin acos atan tanh sigmoid deg2rad rad2deg".split() for t in (x, i, d)]
x**2, x.abs() ** 0.5, 2**x, i**0.5, x.pow(n), x.atan2(y), x % 0.7, x.round(decimals=2), x @ y.T, torch.bmm(cube, cube.mT)
x.sum(), x.mean(), cube.mean((1, 2), keepdim=True), n.mean(dtype=torch.float), x.prod(0), x.half().sum(), x.bfloat16().mean(0)
x.std(), x.var(0), x.std(False), x.var(1, unbiased=False), cube.std(dim=(0, 2), keepdim=True), x.var(correction=2)
x.norm(), x.norm(1, 0), torch.norm(x, dim=1, keepdim=True), x.norm(float("inf")), x.softmax(1), F.softmax(d, dim=0), F.normalize(x)
torch.arange(0, 1, 0.1), torch.arange(-1, 2.05, 0.05, dtype=torch.double), torch.linspace(-1, 1, 7, dtype=torch.double)
torch.randn(1), torch.randn(3), torch.rand(1), torch.randn(15), torch.randn(4, 4), torch.randn(37, generator=g), torch.randn(())
torch.randn(20, dtype=torch.double), torch.randn_like(cube), torch.randn_like(cube.mT), cube[:, :, :3].normal_(1, 2), x.normal_(std=0.1)
torch.normal(1, 2, (3,)), torch.normal(0.0, 1.0, size=(20,)), torch.normal(cube, 0.5), torch.normal(1.0, x.abs()), torch.normal(mean=x, std=y.abs())
[F.interpolate(cube[None], size, mode="bilinear", align_corners=a) for size in (1, (3, 9), (7, 2)) for a in (False, True)]
F.interpolate(cube, scale_factor=1.7, mode="linear"), F.interpolate(cube[None, None], 5, mode="trilinear")
F.interpolate(cube[None].double(), scale_factor=1.7, mode="bilinear", recompute_scale_factor=True)
[F.interpolate(cube[None].double(), size, mode="bicubic", align_corners=a) for size in (1, (3, 9), (7, 2)) for a in (False, True)]
F.interpolate(cube[None] + 9, scale_factor=1.2, mode="bicubic"), F.interpolate(cube + 9, 3, mode="area"), F.interpolate(cube[None], (5, 2), mode="area")
a = x[:, :3] + 5 * torch.eye(3); a.inverse(), torch.linalg.inv(a.double()), torch.cdist(x, y), torch.cdist(cube, y, 1)
torch.linalg.norm(cube), torch.linalg.norm(x, dim=1, keepdim=True), torch.linalg.norm(x, 1), torch.linalg.norm(cube, 2, [1, 2])
[torch.hann_window(size, periodic, dtype=torch.double) for size in (0, 1, 2, 7) for periodic in (True, False)], torch.hann_window(4)
torch.stft(cube.view(2, 12), 8, 2, 5, torch.hann_window(5), return_complex=False), torch.stft(cube.view(-1).double(), 8, center=False, normalized=True, onesided=False, return_complex=False)
""".strip().splitlines()

FAILING = """
x.inverse() -> RuntimeError
torch.zeros(2, 2).inverse() -> RuntimeError
torch.cross(d, d) -> RuntimeError
torch.tensor([[1], [1, 2]]) -> ValueError
torch.tensor(["a"]) -> Exception
torch.tensor(None) -> Exception
torch.tensor([300], dtype=torch.uint8) -> RuntimeError
torch.tensor([2**70]) -> Exception
torch.from_numpy([1]) -> TypeError
torch.from_numpy(np.array(["a"])) -> TypeError
torch.zeros(2, dtype=np.float32) -> TypeError
torch.zeros(2.0) -> TypeError
torch.full((1,), 300, dtype=torch.uint8) -> RuntimeError
torch.arange(3, 0) -> RuntimeError
x + i[:3] -> RuntimeError
x == i[:3] -> RuntimeError
x + "a" -> TypeError
n.div_(2) -> RuntimeError
n.add_(0.5) -> RuntimeError
n.sqrt_() -> RuntimeError
d.add_(x) -> RuntimeError
n // 0 -> RuntimeError
n.mean() -> RuntimeError
x @ n.T -> RuntimeError
bool(x) -> RuntimeError
x.item() -> RuntimeError
len(i[0]) -> TypeError
list(i[0]) -> TypeError
[1, 2][x[0, 0]] -> TypeError
x.T.view(-1) -> RuntimeError
x.reshape(5) -> RuntimeError
x.expand(3, 5) -> RuntimeError
x.sum(2) -> IndexError
x.unsqueeze(3) -> IndexError
x[3] -> IndexError
x[::-1] -> ValueError
x[d] -> IndexError
x[1.0] -> IndexError
x[0, 0, 0] -> IndexError
x[0] = d[:3]; x -> RuntimeError
x.masked_fill(n, 0) -> RuntimeError
x.gather(0, -i[None]) -> Exception
torch.stack([x, d]) -> RuntimeError
torch.stack([]) -> RuntimeError
torch.stack(x) -> TypeError
torch.stack([[1], [2]]) -> TypeError
torch.cat([x, d]) -> RuntimeError
torch.cat([i[0], i[1]]) -> RuntimeError
x.split([1, 1]) -> RuntimeError
x.repeat(2) -> RuntimeError
x.topk(5) -> RuntimeError
F.one_hot(i, 2) -> RuntimeError
F.pad(cube, (4, 0), "reflect") -> RuntimeError
n.uniform_() -> RuntimeError
x.uniform_(1, 0) -> RuntimeError
torch.bernoulli(x) -> RuntimeError
""".strip().splitlines()


@pytest.mark.parametrize("code", EXACT)
def test_gives_what_torch_gives(code):
    check(code, exact=True)


@PINNED_TORCH
def test_half_precision_draws_are_torchs():
    check("torch.rand_like(n, dtype=torch.half), torch.rand(9, dtype=torch.bfloat16)", exact=True)


@pytest.mark.parametrize("code", ROUNDED)
def test_gives_what_torch_gives_to_within_rounding(code):
    check(code)


@pytest.mark.parametrize("line", FAILING)
@pytest.mark.parametrize("module", [torch, tensors], ids=["torch", "ours"])
def test_fails_where_torch_fails(line, module):
    code, error = line.split(" -> ")
    with pytest.raises(eval(error)):
        run(code, module)


TYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64".split()
OPERATORS = ["add", "sub", "mul", "truediv", "floordiv", "mod", "lt", "eq", "and_", "iadd", "imul"]


def operands(module):
    typed = [module.tensor([5, 3, 100], dtype=getattr(module, name)) for name in TYPES]
    return [*typed, *[tensor[1].clone() for tensor in typed], True, 7, 2.5]


@pytest.mark.parametrize("name", OPERATORS)
def test_types_mix_as_in_torch(name):
    function = getattr(operator, name)
    pairs = [itertools.product(operands(module), repeat=2) for module in (tensors, torch)]
    for ours, theirs in zip(*pairs, strict=True):
        if not any(map(torch.is_tensor, theirs)):
            continue
        ours, theirs = (
            [one.clone() if tensors.is_tensor(one) else one for one in pair]
            for pair in (ours, theirs)
        )
        try:
            expected = function(*theirs)
        except (RuntimeError, TypeError):
            continue
        try:
            assert_same(function(*ours), expected)
        except AssertionError as error:
            error.add_note(f"operands: {theirs}")
            raise


@pytest.mark.skipif(sys.platform != "linux", reason="other C++ libraries order ties otherwise")
@pytest.mark.parametrize("size", [1, 2, 16, 17, 40, 64, 333, 2000])
def test_equal_values_come_in_torchs_order(size):
    rng = np.random.default_rng(size)
    organ_pipe = np.minimum(np.arange(size), np.arange(size)[::-1])  # quicksort gives up on it
    lines = [rng.integers(0, high, size) for high in (1, 2, 7, size, 10**6)]
    whole = np.stack([*lines, organ_pipe, organ_pipe // 3])
    for array in (whole, np.where(whole == 1, np.nan, whole).astype(np.float32)):
        pair = tensors.from_numpy(array), torch.from_numpy(array)
        for up in (False, True):
            assert_same(*[one.sort(descending=up) for one in pair])
            assert_same(*[one.T.argsort(0, up) for one in pair])
            for k, in_order in itertools.product(
                {0, 1, size // 64, size // 2, size}, (True, False)
            ):
                assert_same(*[one.topk(k, 1, up, in_order) for one in pair])


def test_every_name_is_torchs():
    elsewhere = {"default_collate", "default_convert", "pad_sequence"}
    assert {name for name in tensors.__all__ if not hasattr(torch, name)} == elsewhere
    public = {name for name in dir(tensors.Tensor) if not name.startswith("_")}
    assert public <= set(dir(torch.Tensor))
    assert set(tensors.functional.__all__) <= set(dir(torch.nn.functional))


def test_signatures_name_the_keywords():
    assert {"dim", "axis", "keepdim", "dtype"} <= set(inspect.signature(tensors.sum).parameters)
    assert "min" in inspect.signature(tensors.Tensor.clamp_).parameters
    assert "generator" in inspect.signature(tensors.rand).parameters


@pytest.mark.parametrize(
    ("code", "error", "words"),
    [
        ("torch.fft", AttributeError, r"torch\.fft is not among.*in NumPy"),
        ("x.backward()", AttributeError, r"Tensor\.backward is not among"),
        ("F.conv2d", AttributeError, r"functional\.conv2d is not among"),
        ("torch.device('cuda')", ValueError, "pass device= to the DataLoader"),
        ("x.type('torch.cuda.FloatTensor')", ValueError, "device must be 'cpu'"),
        ("torch.ones(1, requires_grad=True)", ValueError, "requires_grad must be False"),
        ("x.requires_grad = True; x", ValueError, "requires_grad must be False"),
        ("type('Mine', (torch.Tensor,), {})", TypeError, "cannot derive"),
        ("torch.from_numpy(np.ones(1, complex))", TypeError, "booleans, integers or floats"),
    ],
)
def test_what_is_left_out_is_a_clear_error(code, error, words, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(error, match=words):
        run(code, tensors)


def test_a_device_is_torchs_where_that_is_loaded_and_else_left_to_the_loader(monkeypatch):
    ones = tensors.ones(2)
    assert ones.to("meta").is_meta
    assert tensors.zeros(1, device=torch.device("meta")).is_meta
    monkeypatch.setitem(sys.modules, "torch", None)
    assert ones.to("cuda:0") is ones.cuda() is ones
    assert tensors.zeros(1, device=0).tolist() == [0]
