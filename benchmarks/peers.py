"""The same job through another pack's nodes, wired and set as that pack's own workflows are."""

from pathlib import Path
from typing import Any

from torch import Tensor

from harness.session import NODES, import_folder, run
from harness.studio import Studio

FLOW = {"rf_mode": "flowturbo_pc", "otip_strength": 0.0}
BANDS = {"beta": 2.5, "low_scale_end": 1.4}
EXTENSIONS = {"cosine_gated_v_injection": 0.5, "variance_gated_v_adain": 1.0, "key_subspace_alignment": 0.1}


def install(folder: Path) -> None:
    """`folder` is ComfyUi-Untwisting-RoPE or style_aligned_comfy."""
    NODES.update(import_folder("peer", folder).NODE_CLASS_MAPPINGS)


def job(studio: Studio, reference: Tensor, count: int, steps: int, cfg: float) -> Any:
    latent = {"samples": studio.vae.encode(reference[None])}
    prompt, negative = studio.text("a lighthouse"), studio.text("")
    if "UntwistingRoPE" in NODES:
        model, inversion = run(
            "RFInversion", model=studio.model, reference_latent=latent, ref_conditioning=prompt, **FLOW
        )
        (extensions,) = run("UnofficialExtensions", **EXTENSIONS)
        (model,) = run("UntwistingRoPE", model=model, rf_inversion=inversion, unofficial_extensions=extensions, **BANDS)
        empty = {"samples": latent["samples"].new_zeros(count, *latent["samples"].shape[1:])}
        return studio.sample(model, positive=prompt, latent_image=empty, steps=steps, cfg=cfg)
    given = {
        "model": studio.model,
        "cfg": cfg,
        "negative": negative,
        "sampler": run("KSamplerSelect", sampler_name="euler")[0],
        "sigmas": run("BasicScheduler", model=studio.model, scheduler=studio.scheduler, steps=steps)[0],
    }
    for module in studio.model.model.modules():  # that pack leaves its last job's norms on the model
        vars(module).pop("forward", None)
    path, _ = run("StyleAlignedSampleReferenceLatents", positive=negative, latent_image=latent, **given)
    return run(
        "StyleAlignedReferenceSampler",
        positive=prompt,
        ref_positive=negative,
        ref_latents=path,
        batch_size=count,
        **given,
    )
