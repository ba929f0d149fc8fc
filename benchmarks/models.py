"""GPT-2, a Llama-style decoder and ResNet-18 in plain PyTorch. Each takes inputs and targets, and gives its loss."""

import torch
import torch.nn.functional as F
from torch import nn


def widened(x):
    return x.to(torch.promote_types(x.dtype, torch.float32))


def split_heads(x, heads):
    return x.unflatten(-1, (heads, -1)).transpose(1, 2)


class Gpt2Block(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.before_attention, self.before_mlp = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU("tanh"), nn.Linear(4 * width, width))

    def forward(self, x):
        q, k, v = (split_heads(part, self.heads) for part in self.qkv(self.before_attention(x)).chunk(3, -1))
        x = x + self.project(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        return x + self.mlp(self.before_mlp(x))


class Gpt2(nn.Module):
    def __init__(self, layers=12, width=768, heads=12, vocabulary=50257):
        super().__init__()
        self.vocabulary = vocabulary
        self.tokens, self.positions = nn.Embedding(vocabulary, width), nn.Embedding(1024, width)
        self.blocks = nn.Sequential(*(Gpt2Block(width, heads) for _ in range(layers)), nn.LayerNorm(width))
        for table in self.tokens, self.positions:
            nn.init.normal_(table.weight, std=0.02)

    def forward(self, tokens, targets):
        x = self.blocks(self.tokens(tokens) + self.positions(torch.arange(tokens.shape[1], device=tokens.device)))
        return F.cross_entropy(widened(F.linear(x, self.tokens.weight).flatten(0, 1)), targets.flatten())


class Rotary(nn.Module):
    """Position embedding from tables, as in Llama's reference code."""

    def __init__(self, features):
        super().__init__()
        angles = torch.arange(2048)[:, None] * 10000 ** (-torch.arange(0, features, 2) / features)
        self.cos, self.sin = nn.Buffer(angles.cos()), nn.Buffer(angles.sin())

    def forward(self, x):
        cos, sin = self.cos[: x.shape[-2]], self.sin[: x.shape[-2]]
        first, second = x.chunk(2, -1)
        return torch.cat([first * cos - second * sin, second * cos + first * sin], -1)


class RmsNorm(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(width))

    def forward(self, x):
        return x * torch.rsqrt(widened(x).square().mean(-1, keepdim=True) + 1e-5).to(x.dtype) * self.weight


class LlamaBlock(nn.Module):
    GROUP = 4
    """Query heads that share their keys and values."""

    def __init__(self, width, heads):
        super().__init__()
        self.heads = heads
        self.before_attention, self.before_mlp = RmsNorm(width), RmsNorm(width)
        self.rotate = Rotary(width // heads)
        self.q, self.project = (nn.Linear(width, width, bias=False) for _ in range(2))
        self.k, self.v = (nn.Linear(width, width // self.GROUP, bias=False) for _ in range(2))
        self.gate, self.up = (nn.Linear(width, width * 11 // 4, bias=False) for _ in range(2))
        self.down = nn.Linear(width * 11 // 4, width, bias=False)

    def forward(self, x):
        y = self.before_attention(x)
        q = self.rotate(split_heads(self.q(y), self.heads))
        k, v = (split_heads(layer(y), self.heads // self.GROUP) for layer in (self.k, self.v))
        k, v = (part.repeat_interleave(self.GROUP, 1) for part in (self.rotate(k), v))
        x = x + self.project(F.scaled_dot_product_attention(q, k, v, is_causal=True).transpose(1, 2).flatten(2))
        y = self.before_mlp(x)
        return x + self.down(F.silu(self.gate(y)) * self.up(y))


class Llama(nn.Module):
    def __init__(self, layers=8, width=2048, heads=16, vocabulary=32000):
        super().__init__()
        self.vocabulary = vocabulary
        blocks = (LlamaBlock(width, heads) for _ in range(layers))
        head = nn.Linear(width, vocabulary, bias=False)
        self.layers = nn.Sequential(nn.Embedding(vocabulary, width), *blocks, RmsNorm(width), head)

    def forward(self, tokens, targets):
        return F.cross_entropy(widened(self.layers(tokens).flatten(0, 1)), targets.flatten())


def convolution(inputs, outputs, size, stride):
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Residual(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        stride = outputs // inputs
        self.body = nn.Sequential(
            convolution(inputs, outputs, 3, stride), nn.ReLU(), convolution(outputs, outputs, 3, 1)
        )
        self.shortcut = convolution(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x):
        return F.relu(self.body(x) + self.shortcut(x))


class ResNet18(nn.Module):
    def __init__(self, width=64, classes=1000):
        super().__init__()
        self.classes = classes
        widths = [width * factor for factor in (1, 1, 1, 2, 2, 4, 4, 8, 8)]
        stem = convolution(3, width, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)
        head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(widths[-1], classes)
        self.layers = nn.Sequential(*stem, *map(Residual, widths, widths[1:]), *head)

    def forward(self, images, targets):
        return F.cross_entropy(widened(self.layers(images)), targets)


def random_batch(model, batch, size):
    """`size` is the number of tokens, or the side of an image."""
    if isinstance(model, ResNet18):
        return torch.randn(batch, 3, size, size), torch.randint(model.classes, (batch,))
    return tuple(torch.randint(model.vocabulary, (2, batch, size)))
