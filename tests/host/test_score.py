import json

import pytest
import torch
import torch.nn.functional as F
import transformers

from devtools import small_models
from devtools.bootstrap import MODELS
from devtools.demo import as_picture
from devtools.session import run
from devtools.studio import other_subjects, references, scenes
from pack.styleloom.host.helpers import models
from pack.styleloom.score import sheet
from pack.styleloom.score.embed import BATCH, Dino

DINO = "facebook/dinov2-small"


def score(images, chain, model=DINO, **inputs):
    wms, text, contact, ranked = run("StyleloomScore", images=images, references=chain, model=model, **inputs)
    report = json.loads(text, parse_constant=pytest.fail)
    assert wms == report["wms"]
    return report | {"sheet": contact, "ranked": ranked}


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
        pixels = processor([as_picture(x) for x in (*images, *sources)], return_tensors="pt")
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


def test_a_blend_is_scored_against_its_parts(toy, drawn):
    chain = references(drawn[1][:2], [3, 1])
    blend = run("StyleloomBlend", references=chain, vae=toy.vae)[0]
    plain, blended = (score(drawn[1][2:], one, small_models.vit_8()) for one in (chain, blend))
    assert blended["pictures"] == plain["pictures"]


def test_references_are_embedded_once_and_pictures_in_batches(drawn):
    chain, batches = references(drawn[1][:3].flip(1)), []
    network = models.load(Dino, small_models.vit_8()).network
    with network.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0]))):
        report = score(torch.rand(500, 16, 16, 3), chain, small_models.vit_8())
        score(drawn[1][:1], chain, small_models.vit_8())
    assert (sum(batches), max(batches)) == (3 + 500 + 1, BATCH)
    assert len(report["pictures"]) == len(report["ranked"]) == 500
    assert report["sheet"].shape[1] < 3500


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
            **text, **transformers.CLIPImageProcessor()([as_picture(x) for x in pictures], return_tensors="pt")
        )
    cosines = (wanted.logits_per_image.diag() / network.logit_scale.exp()).tolist()
    assert [one["text_alignment"] for one in report["pictures"]] == pytest.approx(cosines, abs=1e-3)
    with pytest.raises(ValueError, match="`prompts` has 3 lines for 2 pictures"):
        score(pictures, references(drawn[1][2:3]), prompts="a\nb\nc")


def test_any_text_is_drawn_as_its_own_letters_and_stays_in_its_cell():
    def drawing(label):
        return sheet.draw([sheet.Section([], [sheet.Cell(torch.ones(8, 8, 3), [label])])], 2)[0]

    drawings = [drawing(label) for label in ("猫", "犬", "🙂", "🚀", "한", "é", '"', "\ue000")]
    assert len({one.numpy().tobytes() for one in drawings}) == len(drawings)
    long = drawing("a very long prompt 猫 " * 5000)
    assert len(long) == len(drawings[0]) + sheet.LINE
    assert long[:, sheet.GAP + sheet.TILE :].min() == 1 > long.min()
