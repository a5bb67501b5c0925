import json
import random

import pytest
import torch
import torch.nn.functional as F
import transformers
from PIL import Image, ImageDraw, ImageFont

from benchmarks.placing import LEFT
from benchmarks.score import copied, cropped, pasted
from harness import small_models
from harness.bootstrap import MODELS
from harness.session import run
from harness.studio import as_pixels, other_subjects, references
from pack.styleloom.host.helpers import models
from pack.styleloom.pixels import as_image
from pack.styleloom.score import backdrop, drawing, heat, table
from pack.styleloom.score.embed import BATCH, Dino
from pack.styleloom.score.metrics import Report
from toy.world import scenes

DINO = "facebook/dinov2-small"


def score(images, chain, model=DINO, **inputs):
    wms, text, contact, ranked, heat_maps, reroll = run(
        "StyleloomScore", images=images, references=chain, model=model, **inputs
    )
    report = json.loads(text, parse_constant=pytest.fail)
    assert (wms, reroll) == (report["wms"], report["reroll"])
    return report | {"sheet": contact, "ranked": ranked, "heat maps": heat_maps}


@pytest.fixture(scope="module")
def sets(toy):
    """Two references, and three other subjects drawn at each weight of the first; None is unstyled."""
    truth, pair = scenes(2, seed=12)
    subjects = [subject for subject in other_subjects(int(truth.subject[0]), 4) if subject != truth.subject[1]][:3]
    styled = {w: toy.draw(toy.styled(references(pair, [w, 1 - w])), subjects, steps=10) for w in (0.0, 0.5, 1.0)}
    return pair, styled | {None: toy.draw(toy.model, subjects, steps=10)}


@pytest.mark.parametrize("model", [lambda: DINO, small_models.vit_8], ids=["dinov2-small", "vit-8"])
def test_wms_equals_a_direct_computation(drawn, model):
    pictures = (drawn[1] * 255).round() / 255
    images, sources = pictures[:2, :200], [pictures[2, :, :150], pictures[3]]
    report = score(images, references(sources, [3, 1]), model())
    network = transformers.AutoModel.from_pretrained(MODELS / model())
    processor = transformers.ViTImageProcessor(
        image_mean=[0.485, 0.456, 0.406], image_std=[0.229, 0.224, 0.225], resample=3
    )
    with torch.no_grad():
        pixels = processor([as_image(x) for x in (*images, *sources)], return_tensors="pt")
        tokens = F.normalize(network(**pixels).last_hidden_state[:, 0], dim=1)
    cosines, weights = tokens[:2] @ tokens[2:].T, torch.tensor([0.75, 0.25])
    assert [one["wms"] for one in report["pictures"]] == pytest.approx((cosines @ weights).tolist(), abs=1e-4)
    assert report["cosines"] == pytest.approx(cosines.mean(0).tolist(), abs=1e-4)
    assert report["consistency"] == pytest.approx(float(tokens[0] @ tokens[1]), abs=1e-3)
    assert report["best_possible"] == pytest.approx(float((weights @ tokens[2:]).norm()), abs=1e-3)


def test_styled_outscores_unstyled_and_cosines_rise_with_weight(sets):
    pair, drawn = sets
    reports = [score(drawn[w], references(pair, [w, 1 - w]), unstyled=drawn[None]) for w in (0.0, 0.5, 1.0)]
    first, second = zip(*(report["cosines"] for report in reports), strict=True)
    assert first[0] < first[1] < first[2]
    assert second[0] > second[1] > second[2]
    for report in reports:
        assert report["gain"] > 0
        assert report["wms"] < report["best_possible"]
        assert report["missing"] == []
        assert not any(one["copy_of"] for one in report["pictures"])


@pytest.mark.parametrize(("weight", "missing"), [(1.0, 2), (0.0, 1)])
def test_a_collapsed_set_is_reported(sets, weight, missing):
    report = score(sets[1][weight], references(sets[0]))
    assert report["missing"] == [missing]
    assert report["mix_error"] > 0.3


def test_copies_are_flagged_and_ranked_last(sets):
    pair, drawn = sets
    crop = F.interpolate(pair[1:, 13:240, 20:251].movedim(-1, 1), 256, mode="bilinear").movedim(1, -1)
    images = torch.cat((pair[:1], pair[:1].flip(2), crop, drawn[1.0]))
    report = score(images, references(pair))
    assert [one["copy_of"] for one in report["pictures"]] == [1, 1, 2, None, None, None]
    best = max(report["pictures"][3:], key=lambda one: one["wms"])
    assert best["rank"] == 1
    assert torch.equal(report["ranked"][0], images[best["number"] - 1])
    assert sorted(one["rank"] for one in report["pictures"][:3]) == [4, 5, 6]


def test_a_style_that_had_no_part_is_missing_whatever_the_number_of_references(sets):
    pair, drawn = sets
    strangers = list(scenes(6, seed=7)[1])
    alone = score(drawn[None], references(pair[:1]))
    assert (alone["missing"], alone["reroll"]) == ([1], "")
    assert alone["mix"][0] < 0.1
    beside = score(drawn[1.0], references([pair[0], strangers[0]], [0.7, 0.3]))
    assert (beside["missing"], beside["reroll"]) == ([2], "")
    assert beside["mix"][0] > 0.95
    assert score(drawn[1.0], references([pair[0], *strangers]))["missing"] == [2, 3, 4, 5, 6, 7]


def test_references_that_take_turns_are_not_missing(drawn):
    report = score(drawn[1][:3], references(drawn[1]))
    assert report["missing"] == [4]


def test_the_heat_map_shows_which_half_follows_which_reference(sets):
    pair, drawn = sets
    halves = torch.where(LEFT[..., None] > 0, drawn[1.0][:1], drawn[0.0][:1])
    report = score(torch.cat((halves, drawn[None][:1])), references(pair[:1], region=LEFT) + references(pair[1:]))
    assert min(report["pictures"][0]["presence"]) > 0.8  # each in its own region
    tints = report["heat maps"] - report["heat maps"].mean(-1, keepdim=True)
    for index, half in enumerate(tints[0].chunk(2, 1)):
        colour = torch.tensor(heat.colour(index)) / 255
        assert F.cosine_similarity(half, colour - colour.mean(), -1).mean() > 0.7
    assert tints[1].abs().mean() < tints[0].abs().mean() / 5


def test_marks_are_looked_for_in_the_colours_that_they_took(toy, drawn):
    (chain,) = run(
        "StyleloomPalette", colours="navy, crimson, gold, white", references=references(drawn[1][:1], take="marks")
    )
    report = score(toy.draw(toy.styled(chain), [3], steps=10), chain)
    assert (report["missing"], report["reroll"]) == ([], "")
    assert report["mix"] == pytest.approx([1, 0], abs=0.05)
    assert score(drawn[1][2:3], chain)["missing"] == [1]


def test_only_what_is_inside_a_mask_counts_and_odd_pictures_are_scored(drawn):
    first, second = drawn[1][:2]
    chain = references([torch.where(LEFT[0, ..., None] > 0, first, second)], mask=LEFT)
    assert [one["no_style"] for one in score(drawn[1][:2], chain)["pictures"]] == [False, True]
    dot = torch.zeros(1, 256, 256).index_put((torch.tensor(0),) * 3, torch.tensor(1.0))
    (palette,) = run("StyleloomPalette", colours="white")
    for images in (torch.ones(1, 1, 1, 3), torch.rand(2, 5, 900, 4)):
        for odd in (references([first], mask=dot), references([torch.ones(64, 64, 3)]), palette):
            assert score(images, odd, small_models.vit_8())["heat maps"].isfinite().all()


def test_copies_are_found_at_other_places_and_scales():
    """Not all: one plain shape gives few parts to place it by."""
    caught = []
    for seed in range(8):
        dice, (reference, ground) = random.Random(seed), scenes(2, seed)[1]
        caught += [copied(x[None], reference) for x in (cropped(reference, dice), pasted(reference, ground, dice))]
        assert copied(reference[None, 70:186, 40:216], reference[:, 40:216]).all()  # a landscape of a portrait
        assert not copied(ground[None], reference).any()
    assert sum(caught) >= 14


@pytest.mark.parametrize(("margin", "fill"), [(12, None), (12, "teal"), (40, "orange")])
def test_icons_in_the_same_frame_are_no_copies(margin, fill):
    def icon(sign):
        pen = ImageDraw.Draw(image := Image.new("RGB", (256, 256), "white"))
        pen.ellipse((margin, margin, 256 - margin, 256 - margin), fill, "navy", 10)
        pen.text((128, 128), sign, "black", ImageFont.load_default(150 - 1.5 * margin), "mm", stroke_width=3)
        return as_pixels(image)

    assert copied(torch.stack([icon(sign) for sign in "K7%G"]), icon("K")).tolist() == [True, False, False, False]


def test_pictures_have_their_prompts_numbers_and_reroll_keeps_earlier_rolls(toy, sets):
    pair, drawn = sets
    lines = "\n".join("abcdef")
    prompts = run(
        "StyleloomPromptSet", clip=toy.clip, prompts=lines, only="6, 2, 4", reroll="2, 6", width=64, height=64
    )[2]
    report = score(
        torch.stack((drawn[1.0][0], drawn[None][0], pair[0])), references(pair[:1]), prompts=prompts, text_model=""
    )
    assert [(one["number"], one["position"], one["prompt"]) for one in report["pictures"]] == [
        (2, 1, "b"),
        (4, 2, "d"),
        (6, 3, "f"),
    ]
    assert report["reroll"] == "2, 4, 6x2"


def test_the_panel_of_a_large_set_shows_every_warning(sets):
    pair, drawn = sets
    images = torch.cat((drawn[1.0].repeat(5, 1, 1, 1), pair[:1]))
    _, text, *_ = run("StyleloomScore", images=images, references=references(pair[:1]), model=DINO)
    lines = table.table(Report.from_json(text)).splitlines()
    assert lines[:2] == ["COPY: 1 of 16 pictures", "reroll: 16"]
    assert any(line.startswith(" 16") and "COPY of reference 1" in line for line in lines)


def test_a_blend_is_scored_against_its_parts(toy, drawn):
    chain = references(drawn[1][:2], [3, 1])
    blend = run("StyleloomBlend", references=chain, vae=toy.vae)[0]
    plain, blended = (score(drawn[1][2:], one, small_models.vit_8()) for one in (chain, blend))
    assert blended["pictures"] == plain["pictures"]


def test_references_are_embedded_once_and_pictures_in_batches(drawn):
    chain, batches = references(drawn[1][:3].flip(1)), []
    network = (dino := models.load(Dino, small_models.vit_8())).network
    vars(dino).pop("scale", None)
    with network.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0]))):
        report = score(torch.rand(500, 16, 16, 3), chain, small_models.vit_8())
        score(drawn[1][:1], chain, small_models.vit_8())
    assert (sum(batches), max(batches)) == (backdrop.COUNT + 3 + 500 + 1, BATCH)
    assert len(report["pictures"]) == len(report["ranked"]) == len(report["heat maps"]) == 500
    assert report["sheet"].shape[1] < 4000


def test_text_alignment_equals_the_clip_model_s_own(drawn):
    prompts, folder = ["a star", 'a "boat" 🙂 猫 ' * 50], MODELS / small_models.clip()
    pictures = (drawn[1][:2] * 255).round() / 255
    report = score(
        pictures,
        references(drawn[1][2:3]),
        small_models.vit_8(),
        prompts="\r\n".join(prompts),
        text_model=small_models.clip(),
    )
    network = transformers.CLIPModel.from_pretrained(folder)
    text = transformers.CLIPTokenizerFast.from_pretrained(folder)(
        prompts, padding=True, truncation=True, max_length=77, return_tensors="pt"
    )
    with torch.no_grad():
        wanted = network(
            **text, **transformers.CLIPImageProcessor()([as_image(x) for x in pictures], return_tensors="pt")
        )
    cosines = (wanted.logits_per_image.diag() / network.logit_scale.exp()).tolist()
    assert [one["text_alignment"] for one in report["pictures"]] == pytest.approx(cosines, abs=1e-3)
    with pytest.raises(ValueError, match="`prompts` has 3 lines for 2 pictures"):
        score(pictures, references(drawn[1][2:3]), prompts="a\nb\nc")


def test_any_text_is_drawn_as_its_own_letters_and_stays_in_its_cell():
    def lettered(label):
        return drawing.draw([drawing.Section([], [drawing.Cell(torch.ones(8, 8, 3), [label])])], 2)[0]

    drawings = [lettered(label) for label in ("猫", "犬", "🙂", "🚀", "한", "é", '"', "\ue000")]
    assert len({one.numpy().tobytes() for one in drawings}) == len(drawings)
    long = lettered("a very long prompt 猫 " * 5000)
    assert len(long) == len(drawings[0]) + drawing.LINE
    assert long[:, drawing.GAP + drawing.TILE :].min() == 1 > long.min()
