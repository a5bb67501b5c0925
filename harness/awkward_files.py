"""Picture files as people have them: with colour profiles, transparency, orientation and painted masks."""

import struct
from io import BytesIO
from itertools import product
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageCms, ImageDraw

GREEN, RED, BLUE, YELLOW, HIDDEN = (40, 150, 90), (200, 60, 50), (50, 90, 190), (255, 215, 50), (0, 255, 0)
P3_PRIMARIES = ((0.5151, 0.2412, -0.0011), (0.2920, 0.6922, 0.0419), (0.1571, 0.0666, 0.7841))  # as XYZ under D50


def saved(image: Image.Image, kind: str = "PNG", **options: Any) -> bytes:
    image.save(content := BytesIO(), kind, **options)
    return content.getvalue()


def yardstick() -> Image.Image:
    """A green ground, with a red square at the top left and a blue disc on the right."""
    pen = ImageDraw.Draw(image := Image.new("RGB", (192, 128), GREEN))
    pen.rectangle((0, 0, 63, 63), RED)
    pen.ellipse((96, 32, 176, 112), BLUE)
    return image


def stripes() -> Image.Image:
    columns = np.where(np.arange(128)[:, None] // 16 % 2, RED, YELLOW).astype(np.uint8)
    return Image.fromarray(np.tile(columns, (128, 1, 1)))


def with_margin(picture: Image.Image, hidden: tuple[int, int, int], margin: int = 64) -> Image.Image:
    framed = Image.new("RGBA", (picture.width + 2 * margin, picture.height + 2 * margin), (*hidden, 0))
    framed.paste(picture, (margin, margin))
    return framed


def files() -> dict[str, bytes]:
    plain, srgb = yardstick(), ImageCms.createProfile("sRGB")
    p3, cmyk = _p3_profile(), _cmyk_profile()
    in_p3 = ImageCms.profileToProfile(plain, srgb, BytesIO(p3))
    assert in_p3
    screenshot, holed = plain.convert("RGBA"), plain.convert("RGBA")
    for corner in product((0, 191), (0, 127)):
        screenshot.putpixel(corner, (*screenshot.getpixel(corner)[:3], 254))  # type: ignore[index]
    holed.paste((*RED, 0), (0, 0, 64, 64))
    mirrored = Image.Exif()
    mirrored[ExifTags.Base.Orientation] = 2
    icon = Image.new("RGBA", (128, 128), (0, 0, 0, 0))
    ImageDraw.Draw(icon).polygon([(64, 16), (112, 100), (16, 100)], "black")
    halves = Image.new("RGB", (256, 128), BLUE)
    halves.paste(stripes())
    red, green, blue, black = plain.convert("CMYK").split()
    return {
        "srgb.png": saved(plain, icc_profile=ImageCms.ImageCmsProfile(srgb).tobytes()),
        "display-p3.jpg": saved(in_p3, "JPEG", quality=98, subsampling=0, icc_profile=p3),
        "cmyk.jpg": saved(Image.merge("CMYK", (blue, green, red, black)), "JPEG", quality=98, icc_profile=cmyk),
        "screenshot.png": saved(screenshot),
        "mirrored-alpha.png": saved(holed.transpose(Image.Transpose.FLIP_LEFT_RIGHT), exif=mirrored),
        "hidden-green.png": saved(with_margin(stripes(), HIDDEN)),
        "black-icon.png": saved(icon),
        "two-halves.png": saved(with_margin(halves, (0, 0, 0))),
    }


def _fixed(*values: float) -> bytes:
    return struct.pack(f">{len(values)}i", *(round(value * 65536) for value in values))


def _profile(kind: bytes, tags: dict[bytes, bytes]) -> bytes:
    """An ICC profile. `kind` is its class, its colour space and its connection space."""
    white = _fixed(0.9642, 1, 0.8249)
    tags = tags | {b"wtpt": b"XYZ \0\0\0\0" + white}
    table, body = struct.pack(">I", len(tags)), b""
    for name, content in tags.items():
        table += name + struct.pack(">II", 132 + 12 * len(tags) + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI", 128 + len(table) + len(body), 0x02100000) + kind + bytes(12) + b"acsp"
    return (header.ljust(68, b"\0") + white).ljust(128, b"\0") + table + body


def _p3_profile() -> bytes:
    curve = b"para\0\0\0\0\0\3\0\0" + _fixed(2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045)
    tags = {
        name + b"XYZ": b"XYZ \0\0\0\0" + _fixed(*xyz)
        for name, xyz in zip((b"r", b"g", b"b"), P3_PRIMARIES, strict=True)
    }
    return _profile(b"mntrRGB XYZ ", tags | dict.fromkeys((b"rTRC", b"gTRC", b"bTRC"), curve))


def _cmyk_profile(steps: int = 9) -> bytes:
    """Of a press whose first and third inks are swapped, so that a reader which ignores it is plainly wrong."""
    inks = np.array([*product(np.linspace(1, 0, steps), repeat=4)])
    shown = Image.fromarray((inks[None, :, 2::-1] * inks[None, :, 3:] * 255).round().astype(np.uint8))
    lab = ImageCms.buildTransform(ImageCms.createProfile("sRGB"), ImageCms.createProfile("LAB"), "RGB", "LAB").apply(
        shown
    )
    table = np.stack([np.array(band) for band in lab.split()], -1).tobytes()
    head = b"mft1\0\0\0\0" + bytes((4, 3, steps, 0)) + _fixed(1, 0, 0, 0, 1, 0, 0, 0, 1)
    return _profile(b"prtrCMYKLab ", {b"A2B0": head + bytes(range(256)) * 4 + table + bytes(range(256)) * 3})
