"""The supported models. A new family of a known kind is one more row."""

from dataclasses import dataclass
from typing import Any

import comfy.supported_models

from ...style import recipes
from ...style.recipes import UNET_PRESETS, Presets, Recipe, transformer_presets
from .adapter import Adapter, Geometry
from .transformer import TransformerGeometry
from .unet import UNetGeometry


@dataclass(frozen=True)
class Family:
    """`classes` name the host's descriptions of its models, of which an older host lacks some.

    `side` is that of the square pictures it was trained on, and `latent_scale` the pixels in a latent cell's side.
    """

    name: str
    classes: tuple[str, ...]
    geometry: Geometry
    presets: Presets
    restyle: Recipe | None = None  # what `auto` is under the Restyle node
    side: int = 1024
    latent_scale: int = 8

    def restyle_presets(self) -> Presets:
        if self.restyle is None:
            raise ValueError(
                f"`model` is {self.name}, and Restyle is for SD 1.x, SD 2.x and SDXL. Give an edit model (Kontext, "
                "Flux.2, Qwen-Image-Edit) the picture through ReferenceLatent, as the restyle-edit template does. "
                "With other models, sample the encoded picture at a denoise of about 0.75."
            )
        return {**self.presets, recipes.AUTO: self.restyle}

    def adapter(self, patcher: Any, recipe: Recipe) -> Adapter:
        adapter = self.geometry.adapter(_network(patcher), recipe.layers, self.latent_scale)
        if adapter is None:
            raise _unsupported(patcher)
        return adapter


_UNET = UNetGeometry()
_FLUX = TransformerGeometry(("double_blocks", "single_blocks"), "pe", "hidden_size")
_UNTWISTING = transformer_presets(recipes.UNTWISTING)
_SDXL = ("SDXL", "SDXLRefiner", "SDXL_instructpix2pix", "SSD1B", "Segmind_Vega", "KOALA_700M", "KOALA_1B")

FAMILIES = (
    Family("SD 1.x", ("SD15", "SD15_instructpix2pix"), _UNET, UNET_PRESETS, recipes.STYLE_ID, side=512),
    Family("SD 2.x", ("SD20", "SD21UnclipL", "SD21UnclipH"), _UNET, UNET_PRESETS, recipes.STYLE_ID, side=768),
    Family("SDXL", _SDXL, _UNET, UNET_PRESETS, recipes.STYLE_ID),
    Family("Flux", ("Flux", "FluxSchnell", "FluxInpaint"), _FLUX, _UNTWISTING),
    Family("Flux.2", ("Flux2",), _FLUX, transformer_presets(recipes.UNTWISTING_FLUX_2), latent_scale=16),
    Family("Chroma", ("Chroma",), _FLUX, _UNTWISTING),
    Family(
        "Qwen-Image",
        ("QwenImage",),
        TransformerGeometry(("transformer_blocks",), "image_rotary_emb", "inner_dim"),
        _UNTWISTING,
    ),
    Family(
        "Z-Image",
        ("ZImage",),
        TransformerGeometry(
            ("layers",), 2, "dim", axes="rope_embedder.axes_dim", picture_last=True, text_stack="context_refiner"
        ),
        _UNTWISTING,
    ),
    Family(
        "Anima",
        ("Anima",),
        TransformerGeometry(
            ("blocks",),
            "rope_emb_L_1_1_D",
            "model_channels",
            patch="patch_spatial",
            axes=None,
            picture_last=True,
            split_half=True,
        ),
        transformer_presets(recipes.UNTWISTING_ANIMA),
    ),
    Family(
        "Krea 2",
        ("Krea2",),
        TransformerGeometry(("blocks",), 2, "first.out_features", patch="patch"),
        transformer_presets(recipes.KREA_2),
    ),
)
NAMES = f"{', '.join(family.name for family in FAMILIES[:-1])} or {FAMILIES[-1].name}"


def family_of(patcher: Any) -> Family:
    """By the exact class: a subclass may keep its tokens elsewhere, as Ming-Image does under Z-Image."""
    kind = type(patcher.model.model_config)
    for family in FAMILIES:
        if any(kind is getattr(comfy.supported_models, name, None) for name in family.classes):
            return family
    raise _unsupported(patcher)


def _network(patcher: Any) -> Any:
    network = patcher.model.diffusion_model
    return getattr(network, "_orig_mod", network)  # what torch.compile wrapped


def _unsupported(patcher: Any) -> ValueError:
    return ValueError(
        f"`model` is {type(patcher.model.model_config).__name__} ({type(_network(patcher)).__name__}), "
        f"which Styleloom does not support. Use an {NAMES} model."
    )
