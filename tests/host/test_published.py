"""`auto` against what its sources' own code drew on the same small random models. tests/data/README.md says how."""

import zlib
from dataclasses import replace
from functools import cache

import pytest
import torch
from safetensors.torch import load_file

from harness.bootstrap import ROOT
from harness.session import run
from harness.small_families import AVAILABLE, build
from harness.studio import references
from pack.styleloom.host.families.table import family_of
from pack.styleloom.host.sets import text
from pack.styleloom.style.recipes import Recipe
from toy.world import scenes

HEIGHT, WIDTH = 64, 96
PROMPT, NEGATIVE, CAPTION = "a star", "blurry", "a moon"
TOLERANCE = 1e-4
TRANSFORMERS = [
    name for name in ("Flux", "Flux2", "Chroma", "QwenImage", "ZImage", "Anima", "Krea2") if name in AVAILABLE
]
studio_of = cache(build)


@cache
def published(name):
    return load_file(ROOT / "tests" / "data" / "published.safetensors")[name]


def reference_picture(family):
    picture = scenes(1, seed=9)[1][0]
    return picture if family == "SDXL" else picture[::4, 32:224:2]


def job(studio, model, lines=(PROMPT,), negative=NEGATIVE, **options):
    """With plain conditioning, and the noise that the sources were given."""
    noises = {"batch_index": [zlib.crc32(line.encode()) % 128 for line in lines]}
    inputs = {
        "positive": text.stack([studio.text(line) for line in lines]),
        "negative": studio.text(negative),
        "latent_image": studio.prompts(lines, width=WIDTH, height=HEIGHT)["latent_image"] | noises,
    }
    return studio.sample(model, **{"steps": 4, "cfg": 2.0} | inputs | options)


def styled(family):
    studio = studio_of(family)
    model = studio.styled(references([reference_picture(family)], caption=CAPTION), colour=0.0)
    if family == "SDXL":  # its source has no prompt of the user's in the reference's negative either
        return job(studio, model, negative="", denoise=0.3, latent_image={"samples": torch.zeros(1, 4, 32, 32)})
    return job(studio, model)


def aligned():
    studio = studio_of("SDXL")
    model = run("StyleloomAlignBatch", model=studio.model, colour=0.0)[0]
    return job(studio, model, [CAPTION, PROMPT, "a boat"], denoise=0.3)


def distance(found, name):
    """In the model's own latent space, where values are about 1."""
    latent_format = studio_of(name.split()[0]).model.model.latent_format
    return float((latent_format.process_in(found) - latent_format.process_in(published(name))).abs().max())


@pytest.mark.parametrize("family", ["SDXL", *TRANSFORMERS])
def test_a_whole_job_equals_the_source(family):
    assert distance(styled(family), family) < TOLERANCE


def test_align_batch_equals_style_keeper():
    assert distance(aligned(), "SDXL batch") < TOLERANCE


OTHERWISE = {"layers": "decoder", "source": "noise", "adain": "q", "epsilon": 1e-2, "caption_tokens": 0}
COMMON = ["layers", "source", "replaces", "key_scale", "adain", "levels"]
ROTARY = [
    *(*COMMON, "on_grid", "shift", "flow_gamma", "adain_amount", "adain_rotated", "flat_first_axis", "epsilon"),
    *("beta", "high_start", "high_end", "low_start", "low_end"),
    *("key_alignment", "value_injection", "value_adain", "output_adain"),
]
CONSTANTS = {
    "SDXL": [*COMMON, "unprompted_negative", "group_norm"],
    "Flux": ROTARY,
    "Anima": ROTARY,
    "Krea2": ROTARY,
    "Flux2": ["caption_tokens"],
    "ZImage": ["hides_padding"],
}


def changed(recipe: Recipe, name):
    value = getattr(recipe, name)
    if name in OTHERWISE or isinstance(value, bool):
        return replace(recipe, **{name: OTHERWISE.get(name, not value)})
    return replace(recipe, **{name: value + 4 if isinstance(value, int) else value * 0.95 or 0.05})


@pytest.mark.parametrize(
    ("family", "name"), [(family, name) for family, names in CONSTANTS.items() if family in AVAILABLE for name in names]
)
def test_no_constant_can_change_unnoticed(family, name, monkeypatch):
    presets = family_of(studio_of(family).model).presets
    monkeypatch.setitem(presets, "auto", changed(presets["auto"], name))
    assert distance(styled(family), family) > TOLERANCE
