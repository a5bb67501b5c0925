"""Picture files on their way from a loader to a reference, through a real server."""

import json

import numpy as np
import pytest
import torch
from PIL import Image

from harness.awkward_files import BLUE, GREEN, RED, files, saved, stripes, with_margin, yardstick
from harness.graph import Graph
from harness.server import JobError
from harness.session import NODES
from harness.studio import as_pixels
from pack.styleloom.pixels import as_image
from pack.styleloom.style.style_file import read
from toy.world import scenes

FILES = files()
WAYS = ["straight", "ImageScaleBy", "JoinImageWithAlpha", *({"ResizeImageMaskNode"} & set(NODES))]
each_wiring = pytest.mark.parametrize(("way", "wire_mask"), [(way, wired) for way in WAYS for wired in (False, True)])


def uploaded(server, name, picture=None, **saving):
    kind = Image.registered_extensions()["." + name.rpartition(".")[2]]
    return server.upload(name, FILES[name] if picture is None else saved(picture, kind, **saving))


def wired(graph, name, way):
    """The loader, and the picture after the node on its way."""
    loader = graph.add("", "LoadImage", image=name)
    if way == "straight":
        return loader, loader[0]
    inputs = {
        "JoinImageWithAlpha": {"image": loader[0], "alpha": loader[1]},
        "ResizeImageMaskNode": {
            "input": loader[0],
            "resize_type": "scale by multiplier",
            "resize_type.multiplier": 0.5,
        },
        "ImageScaleBy": {"image": loader[0], "scale_by": 2.0},
        "ImageFlip": {"image": loader[0], "flip_method": "x-axis: vertically"},
    }
    return loader, graph.add("", way, **inputs[way])[0]


def kept(server, graph, references):
    """The references, read back from a saved style."""
    graph.add("", "StyleloomSaveStyle", references=references, name="learnt", overwrite=True)
    server.run(graph.api())
    return read(server.base / "models" / "styleloom_styles" / "learnt.safetensors").references


def learnt(server, name, way="straight", wire_mask=False, mask_elsewhere=False):
    graph = Graph("")
    loader, image = wired(graph, name, way)
    if mask_elsewhere:
        graph.add("", "MaskPreview", mask=loader[1])
    reference = graph.add("", "StyleloomReference", image=image, **({"mask": loader[1]} if wire_mask else {}))
    (found,) = kept(server, graph, reference[0])
    return found.source


def colour_at(picture, y, x):
    return (picture.pixels[int(y * len(picture.pixels)), int(x * picture.pixels.shape[1])] * 255).tolist()


def share_near(picture, colour):
    pixels = picture.pixels.flatten(0, 1) if picture.mask is None else picture.pixels[picture.mask]
    return float(((pixels * 255 - torch.tensor(colour)).abs().amax(1) < 40).float().mean())


def painted_on(server, name, box):
    """As the mask editor saves it: the server joins the file's colours with its alpha less what was painted."""
    with Image.open(server.base / "input" / name) as original:
        mask = original.convert("RGBA")
    mask.paste((0, 0, 0, 0), box)
    fields = {"original_ref": json.dumps({"filename": name, "type": "input"}), "subfolder": "clipspace"}
    file = (f"clipspace-painted-masked-{sum(box)}{len(name)}.png", saved(mask))
    return f"clipspace/{server.call('POST', '/upload/mask', files={'image': file}, data=fields).json()['name']} [input]"


@each_wiring
def test_colour_profiles_and_soft_corners_give_the_yardstick(server, way, wire_mask):
    for name in ("srgb.png", "display-p3.jpg", "cmyk.jpg", "screenshot.png"):
        found = learnt(server, uploaded(server, name), way, wire_mask)
        assert found.mask is None
        for place, colour in (((0.9, 0.1), GREEN), ((0.2, 0.1), RED), ((0.55, 0.7), BLUE)):
            assert colour_at(found, *place) == pytest.approx(colour, abs=6), name


@each_wiring
def test_what_transparency_hides_is_never_learnt(server, way, wire_mask):
    names = ("mirrored-alpha.png", "hidden-green.png", "black-icon.png")
    holed, framed, icon = (learnt(server, uploaded(server, name), way, wire_mask) for name in names)
    assert holed.mask is framed.mask is icon.mask is None
    assert colour_at(holed, 0.2, 0.1) == pytest.approx([255] * 3, abs=1)
    assert colour_at(holed, 0.55, 0.7) == pytest.approx(BLUE, abs=1)
    assert share_near(framed, (0, 255, 0)) == 0
    assert share_near(framed, (255, 255, 255)) < 0.04
    assert (colour_at(icon, 0.5, 0.5), colour_at(icon, 0.97, 0.03)) == ([0] * 3, [255] * 3)


@each_wiring
def test_a_painted_mask_needs_no_wire_and_leaves_out_what_was_transparent(server, way, wire_mask):
    name = painted_on(server, uploaded(server, "two-halves.png"), (192, 0, 384, 256))
    if way == "JoinImageWithAlpha" and not wire_mask:
        with pytest.raises(JobError, match="hides the part that was painted"):
            learnt(server, name, way)
        return
    found = learnt(server, name, way, wire_mask)
    assert share_near(found, BLUE) > 0.96
    assert share_near(found, (0, 0, 0)) == 0


def test_a_painted_mask_that_serves_another_node_is_not_the_reference_s(server):
    name = painted_on(server, uploaded(server, "srgb.png"), (0, 0, 64, 64))
    assert share_near(learnt(server, name), RED) == 1
    assert learnt(server, name, mask_elsewhere=True).mask is None
    with pytest.raises(JobError, match="painted mask is lost"):
        learnt(server, name, "ImageFlip")


def test_a_flat_margin_under_a_mask_is_ambiguous_only_without_its_original(server):
    opaque = with_margin(stripes(), (7, 7, 7), 8).convert("RGB")
    name = painted_on(server, uploaded(server, "matted.png", opaque), (0, 0, 144, 144))
    assert share_near(learnt(server, name), (7, 7, 7)) > 0.1
    (server.base / "input" / "matted.png").unlink()
    with pytest.raises(JobError, match="may have been transparent"):
        learnt(server, name, "ImageScaleBy")


@pytest.mark.parametrize(("wire_mask", "mask_elsewhere"), [(False, False), (True, False), (False, True)])
def test_through_other_nodes_what_is_lost_is_named_and_the_rest_is_right(server, wire_mask, mask_elsewhere):
    def flipped(name):
        return learnt(server, uploaded(server, name), "ImageFlip", wire_mask, mask_elsewhere)

    for name, lost in (("hidden-green.png", "transparency"), ("cmyk.jpg", "colour profile")):
        with pytest.raises(JobError, match=f"comes from {name}.* {lost} is lost"):
            flipped(name)
    for name in ("display-p3.jpg", "screenshot.png"):
        assert colour_at(flipped(name), 0.1, 0.1) == pytest.approx(GREEN, abs=6)


def test_caption_sees_an_icon_on_white(server):
    graph = Graph("")
    caption = graph.add("", "StyleloomCaption", image=wired(graph, uploaded(server, "black-icon.png"), "straight")[1])
    assert "triangle" in server.run(graph.api())[str(caption.number)]["text"][0]


def variants():
    picture = as_image(scenes(1, seed=12)[1][0, :192])
    grey, rotated = picture.convert("L"), Image.Exif()
    rotated[0x0112] = 6
    deep = Image.fromarray(np.array(grey).astype(np.uint16) * 257)
    yield (
        "rotated.jpg",
        picture.transpose(Image.Transpose.ROTATE_90),
        picture,
        {"exif": rotated, "quality": 98, "subsampling": 0},
    )
    yield "rotated.png", picture.transpose(Image.Transpose.ROTATE_90), picture, {"exif": rotated}
    yield "cmyk.jpg", picture.convert("CMYK"), picture, {"quality": 98, "subsampling": 0}
    yield "grey.png", grey, grey, {}
    yield "palette.png", picture.quantize(), picture, {}
    yield "sixteen.png", deep, grey, {}
    yield "sixteen.tiff", deep, grey, {}
    yield "plain.webp", picture, picture, {"lossless": True}
    yield "opaque.png", picture.convert("RGBA"), picture, {}


@pytest.mark.parametrize(
    ("name", "picture", "wanted", "saving"), variants(), ids=[variant[0] for variant in variants()]
)
def test_references_as_people_save_them(server, name, picture, wanted, saving):
    found = learnt(server, uploaded(server, name, picture, **saving)).pixels
    assert found.shape == as_pixels(wanted).shape
    assert (found - as_pixels(wanted)).abs().mean() < 0.02


@pytest.mark.parametrize(("name", "mode"), [("icon.webp", "RGBA"), ("palette-icon.png", "P"), ("grey-icon.png", "LA")])
def test_transparency_in_any_format_and_a_flat_figure_keeps_its_ground(server, name, mode):
    icon = with_margin(Image.new("RGB", (32, 32), (90, 90, 90)), (255, 0, 255))
    saving = {"lossless": True, "exact": True} if name.endswith("webp") else {}
    found = learnt(server, uploaded(server, name, icon.quantize() if mode == "P" else icon.convert(mode), **saving))
    assert found.pixels.shape == (48, 48, 3)
    assert found.pixels[:8].min() == 1
    assert found.pixels[8:40, 8:40].flatten().tolist() == pytest.approx([90 / 255] * 32 * 32 * 3, abs=0.01)


@pytest.fixture
def folder(server, request):
    """A folder in the input folder, with the awkward files."""
    (path := server.base / "input" / request.node.originalname).mkdir(exist_ok=True)
    for name, content in FILES.items():
        (path / name).write_bytes(content)
    return path


def on_board(server, **inputs):
    graph = Graph("")
    return kept(server, graph, graph.add("", "StyleloomMoodboard", **inputs)[0])


def test_a_moodboard_reads_a_folder_as_load_image_would_and_notices_changes(server, folder):
    (folder / "notes.txt").write_text("no picture")
    (folder / "._srgb.png").write_bytes(b"\0\5\x16\7")
    for one, name in zip(on_board(server, folder=folder.name), sorted(FILES), strict=True):
        torch.testing.assert_close(one.source.pixels, learnt(server, uploaded(server, name)).pixels)
    before = on_board(server, folder=folder.name)[-1].source.digest
    (folder / "two-halves.png").write_bytes(saved(yardstick().rotate(180)))
    assert on_board(server, folder=folder.name)[-1].source.digest != before
    (folder / "two-halves.png").unlink()
    assert len(on_board(server, folder=folder.name)) == len(FILES) - 1


@pytest.mark.parametrize("node", ["StyleloomReference", "StyleloomMoodboard"])
def test_no_list_loses_references(server, node):
    graph = Graph("")
    first = graph.add("", "StyleloomReference", image=graph.add("", "EmptyImage", width=64, height=64)[0])
    noise = graph.add("", "ImageAddNoise", image=graph.add("", "EmptyImage", width=64, height=64, batch_size=12)[0])
    listed = graph.add("", "RebatchImages", images=noise[0], batch_size=1)[0]
    name = "image" if node == "StyleloomReference" else "images"
    found = kept(server, graph, graph.add("", node, **{name: listed}, weight=3.0, references=first[0])[0])
    assert [one.weight for one in found] == pytest.approx([1] + [0.25] * 12)
    assert len({one.source.digest for one in found}) == 13


@pytest.mark.skipif("LoadImageDataSetFromFolder" not in NODES, reason="this host has no folder loader")
def test_the_host_s_folder_loader_gives_the_same_pictures(server, folder):
    (turned := Image.Exif())[0x0112] = 6  # which that loader ignores
    (folder / "sideways.jpg").write_bytes(saved(yardstick(), "JPEG", exif=turned))
    graph = Graph("")
    listed = graph.add("", "LoadImageDataSetFromFolder", folder=folder.name)[0]
    found = kept(server, graph, graph.add("", "StyleloomReference", image=listed)[0])
    assert {one.source.digest for one in found} == {one.source.digest for one in on_board(server, folder=folder.name)}


def test_a_style_that_was_moved_away_is_saved_again(server):
    file = server.base / "models" / "styleloom_styles" / "learnt.safetensors"
    for _ in range(3):
        file.unlink(missing_ok=True)
        assert learnt(server, uploaded(server, "srgb.png")).pixels.shape == (128, 192, 3)


def test_previews_stay_in_their_folders(server):
    (server.base / "secret.png").write_bytes(FILES["srgb.png"])
    for route, asked in (
        ("thumbnail", {"file": "../secret.png"}),
        ("moodboard", {"pictures": "", "folder": ".."}),
        ("style", {"name": "../secret"}),
        ("style", []),
    ):
        assert list(server.call("POST", f"/styleloom/{route}", json=asked).json()) == ["error"]
