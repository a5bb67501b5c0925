"""References as VAE latents."""

from dataclasses import dataclass
from typing import Any

import comfy.latent_formats
import comfy.model_management
import torch
import torch.nn.functional as F
from torch import Tensor

from ...style.blend import blend, filled
from ...style.pictures import Picture, cells_kept, resize
from ...style.references import Blend, active
from ..cache import CACHE

LOOKALIKES = {
    "SD 1.x or 2.x": comfy.latent_formats.SD15,
    "SDXL": comfy.latent_formats.SDXL,
    "SD3": comfy.latent_formats.SD3,
    "Flux": comfy.latent_formats.Flux,
}


@dataclass(frozen=True)
class Encoded:
    """`latent` is [1, channels, ..., h, w] as the VAE gives it. `mask` is [h, w] of bool."""

    latent: Tensor
    mask: Tensor | None


def encode(vae: Any, source: Picture | Blend, size: tuple[int, int]) -> Encoded:
    """`size` is the height and width in pixels, to which all parts of a blend are stretched.

    A blend is masked only where all its parts are.
    """
    if isinstance(source, Picture):
        return CACHE.get(vae, (source.digest, size), lambda: _encode_picture(vae, source, size))
    references = active(source.parts)
    parts, weights = [encode(vae, r.source, size) for r in references], [r.weight for r in references]
    if len(parts) == 1:
        return parts[0]
    comfy.model_management.throw_exception_if_processing_interrupted()
    latent = blend([filled(part.latent, part.mask) for part in parts], weights, source.method)
    masks = [part.mask for part in parts if part.mask is not None]
    return Encoded(latent, torch.stack(masks).any(0) if len(masks) == len(parts) else None)


def _encode_picture(vae: Any, picture: Picture, size: tuple[int, int]) -> Encoded:
    comfy.model_management.throw_exception_if_processing_interrupted()
    latent = vae.encode(resize(picture.pixels, size)[None]).float().cpu()
    if not latent.isfinite().all():
        raise ValueError("`vae` turned a reference into NaNs. Start ComfyUI with --fp32-vae, or use another VAE.")
    return Encoded(latent, None if picture.mask is None else cells_kept(picture.mask, tuple(latent.shape[-2:])))


def require_vae(vae: Any) -> None:
    if vae is None:
        raise ValueError("`vae` is empty: the checkpoint has no VAE. Load one with Load VAE.")
    vae.throw_exception_if_invalid()


def check_family(vae: Any, latent_format: Any) -> None:
    require_vae(vae)
    remedy = "Connect the VAE that belongs to the model."
    found, wanted = (
        (vae.latent_channels, vae.latent_dim),
        (latent_format.latent_channels, latent_format.latent_dimensions),
    )
    if found != wanted:
        raise ValueError(
            f"`vae` is of another family: it makes {found[0]}-channel {found[1]}D latents, "
            f"and the model takes {wanted[0]}-channel {wanted[1]}D ones. {remedy}"
        )
    # Families with equal shapes differ in what the channels mean. The host's preview colours know each meaning,
    # so a colour card tells them apart. A VAE that matches no known family gets the benefit of the doubt.
    if type(latent_format) not in LOOKALIKES.values():
        return
    card = torch.cartesian_prod(*[torch.tensor([0.15, 0.85])] * 3).view(2, 4, 3)
    pixels = card.repeat_interleave(32, 0).repeat_interleave(32, 1)
    latent = CACHE.get(vae, "colour card", lambda: vae.encode(pixels[None]).float().cpu())
    own = _colour_match(latent, latent_format, card)
    for family, kind in LOOKALIKES.items():
        if kind.latent_channels == found[0] and _colour_match(latent, kind(), card) > max(0.85, own + 0.2):
            raise ValueError(
                f"`vae` is of another family: it makes {family} latents, which the model cannot read. {remedy}"
            )


def _colour_match(latent: Tensor, latent_format: Any, card: Tensor) -> float:
    """The correlation between the card and the latent's preview."""
    patches = F.adaptive_avg_pool2d(latent_format.process_in(latent), (2, 4))[0].movedim(0, -1)
    preview = patches @ torch.tensor(latent_format.latent_rgb_factors)
    preview, card = ((x - x.mean((0, 1))).flatten() for x in (preview, card))
    return float(F.cosine_similarity(preview, card, dim=0))
