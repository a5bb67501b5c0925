"""Reads a picture's subject, pattern and four colours back, so that style transfer can be scored."""

from dataclasses import dataclass

import torch
from torch import nn

from .world import PATTERNS, SUBJECTS

HEADS = [len(SUBJECTS) + 1, len(PATTERNS), 4 * 3]  # the extra subject is NO_SUBJECT


@dataclass
class Reading:
    subject_logits: torch.Tensor
    pattern_logits: torch.Tensor
    colours: torch.Tensor


class Judge(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        layers: list[nn.Module] = [nn.AvgPool2d(2)]
        for before, after, stride in (
            (3, 32, 2),
            (32, 48, 2),
            (48, 48, 1),
            (48, 64, 2),
            (64, 64, 1),
            (64, 96, 2),
            (96, 96, 1),
            (96, 128, 2),
        ):
            layers += [nn.Conv2d(before, after, 3, stride, 1, bias=False), nn.BatchNorm2d(after), nn.SiLU()]
        self.body = nn.Sequential(
            *layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(128, 256), nn.SiLU(), nn.Linear(256, sum(HEADS))
        )

    def forward(self, pictures: torch.Tensor) -> Reading:
        """`pictures` is [batch, 3, 256, 256] in 0..1."""
        subject, pattern, colours = self.body(pictures * 2 - 1).float().split(HEADS, 1)
        return Reading(subject, pattern, colours.view(-1, 4, 3) + 0.5)


def colour_error(found: torch.Tensor, wanted: torch.Tensor, pattern: torch.Tensor) -> torch.Tensor:
    """Mean RGB distance per picture. Ground and pattern may swap; a plain ground shows no pattern colour."""
    distance = (found - wanted).norm(dim=-1)
    swapped = (found[:, :2] - wanted[:, :2].flip(1)).norm(dim=-1).mean(1)
    backdrop = torch.where(pattern == 0, distance[:, 0], torch.minimum(distance[:, :2].mean(1), swapped))
    return (backdrop + distance[:, 2:].mean(1)) / 2
