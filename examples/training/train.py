"""Trains a small transformer to continue this file's text, with Tilework's kernels and then with PyTorch's own.

python train.py
torchrun --standalone --nproc-per-node 2 train.py    # DistributedDataParallel: NCCL on GPUs, gloo on CPUs
"""

import argparse
import os
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import kernels
import torch
import torch.distributed as distributed
import torch.nn.functional as F
from torch import nn

WIDTH, HEADS, LAYERS, LENGTH, BATCH = 96, 3, 2, 100, 8

TILEWORK = SimpleNamespace(
    attention=kernels.CausalAttention.apply, rms_norm=kernels.RmsNorm.apply, cross_entropy=kernels.CrossEntropy.apply
)
PYTORCH = SimpleNamespace(
    attention=partial(F.scaled_dot_product_attention, is_causal=True),
    rms_norm=lambda x, weight: F.rms_norm(x, weight.shape, weight, 1e-5),
    cross_entropy=F.cross_entropy,
)


class Block(nn.Module):
    def __init__(self, operations):
        super().__init__()
        self.operations = operations
        self.scales = nn.Parameter(torch.ones(2, WIDTH))
        self.qkv, self.project = nn.Linear(WIDTH, 3 * WIDTH, bias=False), nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))

    def forward(self, x):
        heads = self.qkv(self.operations.rms_norm(x, self.scales[0])).unflatten(-1, (3, HEADS, -1))
        x = x + self.project(self.operations.attention(*heads.permute(2, 0, 3, 1, 4)).transpose(1, 2).flatten(2))
        return x + self.mlp(self.operations.rms_norm(x, self.scales[1]))


class Transformer(nn.Module):
    def __init__(self, operations):
        super().__init__()
        self.operations = operations
        self.bytes, self.positions = nn.Embedding(256, WIDTH), nn.Parameter(torch.zeros(LENGTH, WIDTH))
        self.blocks = nn.Sequential(*(Block(operations) for _ in range(LAYERS)))
        self.scale, self.head = nn.Parameter(torch.ones(WIDTH)), nn.Linear(WIDTH, 256)

    def forward(self, text):
        x = self.blocks(self.bytes(text[:, :-1]) + self.positions)
        logits = self.head(self.operations.rms_norm(x, self.scale))
        return self.operations.cross_entropy(logits.flatten(0, 1), text[:, 1:].flatten())


def train(operations, steps, device, rank):
    """This rank's loss at each step."""
    torch.manual_seed(0)
    model = Transformer(operations).to(device)
    if distributed.is_initialized():
        model = nn.parallel.DistributedDataParallel(model)
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    passages = torch.tensor(list(Path(__file__).read_bytes())).unfold(0, LENGTH + 1, 1)
    choices = torch.Generator().manual_seed(rank)
    losses = []
    for _ in range(steps):
        loss = model(passages[torch.randint(len(passages), (BATCH,), generator=choices)].to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    return torch.stack(losses)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda" if torch.cuda.is_available() else "cpu")
    args = parser.parse_args()
    rank, ranks = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
    if args.device == "cuda":
        torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    if distributed.is_torchelastic_launched() or ranks > 1:
        distributed.init_process_group("nccl" if args.device == "cuda" else "gloo")

    ours, theirs = (train(operations, args.steps, args.device, rank) for operations in (TILEWORK, PYTORCH))
    if rank == 0:
        for step in range(0, args.steps, max(1, args.steps // 8)):
            print(f"step {step:4}: loss {ours[step]:.5f} with Tilework, {theirs[step]:.5f} with PyTorch")
    # On a GPU the attention's products are rounded to tf32.
    torch.testing.assert_close(ours, theirs, rtol=1e-2 if args.device == "cuda" else 1e-4, atol=0)
    # One write, so that the ranks' lines do not mix.
    sys.stdout.write(f"rank {rank} of {ranks} is right: the losses are within {(ours - theirs).abs().max():.1e}\n")
    if distributed.is_initialized():
        distributed.destroy_process_group()


if __name__ == "__main__":
    main()
