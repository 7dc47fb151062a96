"""The peak of CPU tensors while Python's PyTorch trains a model of LargeSteps.java: peaks.py mlp|resnet|transformer BATCH"""

import itertools
import sys

import torch
from torch import Tensor, nn
from torch.profiler import profile
from torch.utils.checkpoint import checkpoint


class Unit(nn.Module):
    """As in DJL's ResNetV1, which always has bottlenecks, and a convolution on the shortcut of each stage's first unit."""

    def __init__(self, inputs: int, outputs: int, stride: int, first: bool) -> None:
        super().__init__()
        neck = outputs // 4
        self.body = nn.Sequential(
            convolve(inputs, neck, 1, stride), nn.ReLU(), convolve(neck, neck, 3, 1), nn.ReLU(), convolve(neck, outputs, 1, 1)
        )
        self.shortcut = convolve(inputs, outputs, 1, stride) if first else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.body(x) + self.shortcut(x))


def convolve(inputs: int, outputs: int, size: int, stride: int) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False), nn.BatchNorm2d(outputs))


class Encoder(nn.Module):
    """As DJL's TransformerEncoderBlock, which spells attention out and normalises by batch."""

    def __init__(self, width: int = 384, heads: int = 6) -> None:
        super().__init__()
        self.heads = heads
        self.keys, self.queries, self.values, self.result = (nn.Linear(width, width) for _ in range(4))
        self.norms = nn.ModuleList(nn.BatchNorm1d(width) for _ in range(2))
        self.dense = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.drop = nn.Dropout(0.1)

    def attend(self, x: Tensor) -> Tensor:
        keys, queries, values = (
            part(x).unflatten(2, (self.heads, -1)).transpose(1, 2) for part in (self.keys, self.queries, self.values)
        )
        weights = self.drop((queries @ keys.mT * keys.shape[3] ** -0.5).softmax(3))
        return self.result((weights @ values).transpose(1, 2).flatten(2))

    def forward(self, x: Tensor) -> Tensor:
        attended = self.norms[0]((self.drop(self.attend(x)) + x).mT).mT
        return self.norms[1]((self.drop(self.dense(attended)) + x).mT).mT


def parts_and_sample(name: str) -> tuple[list[nn.Module], tuple[int, ...]]:
    if name == "transformer":
        return [Encoder() for _ in range(4)], (192, 384)
    if name == "mlp":
        hidden = [nn.Sequential(nn.Linear(*pair), nn.ReLU()) for pair in itertools.pairwise([3072, 4096, 2048, 4096])]
        return [*hidden, nn.Linear(4096, 100)], (3072,)
    parts: list[nn.Module] = [nn.Sequential(convolve(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1))]
    for inputs, outputs, units in [(64, 64, 3), (64, 128, 4), (128, 256, 6), (256, 512, 3)]:
        parts.append(Unit(inputs, outputs, outputs // inputs, first=True))
        parts.extend(Unit(outputs, outputs, 1, first=False) for _ in range(units - 1))
    return [*parts, nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 100))], (3, 128, 128)


def peak(name: str, batch: int, checkpointed: bool) -> int:
    with profile(profile_memory=True) as recording:
        parts, sample = parts_and_sample(name)
        optimizer = torch.optim.Adam(nn.ModuleList(parts).parameters())
        for _ in range(2):
            x = torch.randn(batch, *sample)
            for part in parts:
                x = checkpoint(part, x, use_reentrant=False) if checkpointed else part(x)
            x.square().mean().backward()
            optimizer.step()
            optimizer.zero_grad(set_to_none=False)  # DJL keeps its gradients too.
    events = [event for event in recording.profiler.kineto_results.events() if event.name() == "[memory]"]
    return max(itertools.accumulate(event.nbytes() for event in sorted(events, key=lambda event: event.start_ns())))


if __name__ == "__main__":
    for label, checkpointed in [("plain", False), ("torch.utils.checkpoint", True)]:
        print(f"  Python, {label:29} {peak(sys.argv[1], int(sys.argv[2]), checkpointed) >> 20}")
