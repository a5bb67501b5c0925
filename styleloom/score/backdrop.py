"""Drawn pictures of no particular style, on which a vision model shows what its features usually are."""

import colorsys
import math
import random

import torch
from PIL import Image, ImageDraw, ImageFilter
from torch import Tensor

from ..pixels import from_image

COUNT, SIDE = 16, 224  # one batch of the vision model's input


def pictures() -> list[Tensor]:
    """Always the same: shapes and strokes of all sizes, dull to vivid, sharp to blurred and smooth to grainy."""
    return [_picture(random.Random(number)) for number in range(COUNT)]


def _picture(dice: random.Random) -> Tensor:
    hue, hues, saturation, lightness, lines = (dice.random() for _ in range(5))

    def colour() -> tuple[int, ...]:
        light = min(max(dice.gauss(0.15 + 0.7 * lightness, 0.25), 0), 1)
        rgb = colorsys.hls_to_rgb(dice.gauss(hue, hues / 3) % 1, light, saturation * dice.random())
        return tuple(round(255 * value) for value in rgb)

    image = Image.new("RGB", (2 * SIDE, 2 * SIDE), colour())
    pen = ImageDraw.Draw(image)
    for number in range(round(30 * 40 ** dice.random())):
        x, y, radius = dice.uniform(0, 2 * SIDE), dice.uniform(0, 2 * SIDE), 1.5 * SIDE / math.sqrt(number + 1)
        points = [(dice.gauss(x, radius / 2), dice.gauss(y, radius / 2)) for _ in range(dice.randint(3, 6))]
        if dice.random() < lines**2:
            pen.line(points, colour(), dice.randint(1, 6), "curve")
        elif dice.random() < 0.5:
            pen.polygon(points, colour())
        else:
            pen.ellipse((x, y, x + radius * dice.random(), y + radius * dice.random()), colour())
    sharp, soft = (_pixels(image.filter(ImageFilter.GaussianBlur(radius)).reduce(2)) for radius in (0.5, 12))
    grain = torch.randn(SIDE, SIDE, 1, generator=torch.Generator().manual_seed(dice.getrandbits(32)))
    return (torch.lerp(sharp, soft, 0.8 * dice.random()) + 0.04 * dice.random() ** 2 * grain).clamp(0, 1)


def _pixels(image: Image.Image) -> Tensor:
    return from_image(image)
