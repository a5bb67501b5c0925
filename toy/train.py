"""Trains the toy models and their judge from scratch: about 30 minutes on one H100.

From the project's folder, with ComfyUI 0.3.75 on PYTHONPATH: `python -m toy.train STAGE DIR`, for the stages
autoencoder, judge, denoiser, pack and flux in that order.
"""

import argparse
import copy
import math
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import comfy.clip_model
import comfy.model_base
import comfy.ops
import comfy.sd1_clip
import torch
import torch.nn.functional as F
from comfy.ldm.flux.model import Flux
from comfy.ldm.modules.diffusionmodules.openaimodel import UNetModel
from comfy.taesd.taesd import TAESD
from safetensors.torch import load_file, save_file
from torch import nn

from .architectures import TEXT_CONFIG, Toy, ToyFlux
from .judge import Judge, colour_error
from .world import NO_SUBJECT, PATTERNS, SUBJECTS, random_scenes, render

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
RANDOM = torch.Generator(DEVICE).manual_seed(0)
LATENT_SCALE = Toy.latent_format().scale_factor
UNET = {
    "image_size": 32,
    "in_channels": 4,
    "out_channels": 4,
    "model_channels": 64,
    "channel_mult": [1, 2],
    "num_res_blocks": [2, 2],
    "transformer_depth": [1, 1, 1, 1],
    "transformer_depth_middle": 2,
    "transformer_depth_output": [1] * 6,
    "context_dim": 32,
    "num_head_channels": 32,
    "use_spatial_transformer": True,
    "use_linear_in_transformer": True,
    "legacy": False,
}
FLUX = {
    "in_channels": 4,
    "vec_in_dim": 32,
    "context_in_dim": 32,
    "hidden_size": 192,
    "mlp_ratio": 4.0,
    "depth": 2,
    "depth_single_blocks": 6,
    "patch_size": 2,
    "qkv_bias": True,
    "guidance_embed": False,
    **ToyFlux.unet_extra_config,
}
Loss = Callable[[], torch.Tensor]


class Trainable(comfy.ops.disable_weight_init):
    """ComfyUI's layer factory, with the plain torch layers, which initialise their weights."""

    Linear, Conv2d, GroupNorm, LayerNorm = nn.Linear, nn.Conv2d, nn.GroupNorm, nn.LayerNorm

    @classmethod
    def conv_nd(cls, dims: int, *args: Any, **kwargs: Any) -> nn.Conv2d:
        return nn.Conv2d(*args, **kwargs)


def fit(model: nn.Module, loss_of_batch: Loss, seconds: float, rate: float) -> Iterator[int]:
    """AdamW on a cosine schedule laid over wall time, which starts after the first (compiling) step."""
    optimiser = torch.optim.AdamW(model.parameters(), rate, betas=(0.9, 0.98), weight_decay=0.01, fused=True)
    step, start, done = 0, time.monotonic(), 0.0
    while done < 1:
        optimiser.param_groups[0]["lr"] = rate * min(1, (step + 1) / 200) * (1 + math.cos(math.pi * done)) / 2
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            loss = loss_of_batch()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        if step == 0:
            start = time.monotonic()
        if step % 1000 == 0:
            print(f"step {step} at {done:.0%}: loss {loss.item():.5f}", flush=True)
        yield step
        step, done = step + 1, (time.monotonic() - start) / seconds


def save(weights: dict[str, torch.Tensor], path: Path) -> None:
    save_file(
        {name: (w.half() if w.is_floating_point() else w).cpu().contiguous() for name, w in weights.items()}, path
    )


def load_autoencoder(folder: Path) -> TAESD:
    model = TAESD()
    model.load_state_dict(load_file(folder / "autoencoder.safetensors"))
    return model.to(DEVICE, memory_format=torch.channels_last).requires_grad_(False)


def autoencoder(folder: Path, seconds: float, batch: int) -> None:
    model = TAESD()
    for layer in model.modules():
        if isinstance(layer, nn.Conv2d):
            nn.Conv2d.reset_parameters(layer)
    model.to(DEVICE, memory_format=torch.channels_last)

    def loss() -> torch.Tensor:
        with torch.autocast(DEVICE, enabled=False):
            pictures = render(random_scenes(batch, RANDOM))[..., 40:168, 40:168]
        latents = model.taesd_encoder(pictures.contiguous(memory_format=torch.channels_last))
        # The noise makes the decoder tolerant of generated latents; the penalty keeps them bounded.
        rebuilt = model.taesd_decoder(latents + 0.04 * torch.randn_like(latents)).float()
        return F.l1_loss(rebuilt, pictures) + 4 * F.mse_loss(rebuilt, pictures) + 0.01 * latents.float().square().mean()

    for _ in fit(model, loss, seconds, 1e-3):
        pass
    with torch.no_grad():
        latents = model.taesd_encoder(render(random_scenes(batch, RANDOM)))
        model.vae_scale.copy_(latents.std() * LATENT_SCALE)
    save(model.state_dict(), folder / "autoencoder.safetensors")


def judge(folder: Path, seconds: float, batch: int) -> None:
    model = Judge().to(DEVICE)

    def loss() -> torch.Tensor:
        with torch.autocast(DEVICE, enabled=False):
            scenes = random_scenes(batch, RANDOM)
            scenes.subject[: batch // 10] = NO_SUBJECT
            pictures = render(scenes)
            blurred = F.avg_pool2d(pictures, 5, 1, 2, count_include_pad=False)
            pictures = torch.lerp(pictures, blurred, torch.rand(batch, 1, 1, 1, device=DEVICE))
        reading = model(pictures + 0.02 * torch.randn_like(pictures))
        return (
            F.cross_entropy(reading.subject_logits, scenes.subject, label_smoothing=0.05)
            + F.cross_entropy(reading.pattern_logits, scenes.pattern, label_smoothing=0.05)
            + 8 * colour_error(reading.colours, scenes.colours, scenes.pattern)[batch // 10 :].mean()
        )

    for _ in fit(model, loss, seconds, 3e-3):
        pass
    save(model.state_dict(), folder / "judge.safetensors")


class Denoiser(nn.Module):
    """The UNet and its text encoder. Only the world's own words have an embedding; all others are zero."""

    def __init__(self) -> None:
        super().__init__()
        tokenizer = comfy.sd1_clip.SDTokenizer().tokenizer
        self.tokens = [tokenizer(word)["input_ids"][1] for word in SUBJECTS + PATTERNS] + [49406, 49407]
        self.words = nn.Embedding(len(self.tokens) + 1, 32, padding_idx=len(self.tokens))
        self.text = comfy.clip_model.CLIPTextModel(TEXT_CONFIG, torch.float32, None, comfy.ops.manual_cast)
        self.text.text_model.final_layer_norm = nn.LayerNorm(32)
        self.text.text_projection = nn.Linear(32, 32, bias=False)
        nn.init.normal_(self.text.text_model.embeddings.position_embedding.weight, std=0.05)
        nn.init.zeros_(self.text.get_input_embeddings().weight).requires_grad_(False)
        self.unet = UNetModel(**UNET, operations=Trainable)
        for name, weight in self.unet.named_parameters():
            if name.startswith("out.2.") or ".proj_out." in name or ".out_layers.3." in name:
                nn.init.zeros_(weight)

    def captions(self, subject: torch.Tensor, pattern: torch.Tensor) -> torch.Tensor:
        """Unknown words, with the subject (88%) and the pattern (20%) named somewhere among them."""
        count, unknown = len(subject), len(self.tokens)
        chance, place = torch.rand(4, count, 1, device=DEVICE), torch.arange(77, device=DEVICE)
        length = torch.where(chance[0] < 0.06, 0, 1 + (chance[1] ** 4 * 74).long())
        words = torch.where(place <= length, unknown, unknown - 1)
        for word, named in ((pattern + len(SUBJECTS), chance[2] < 0.2), (subject, chance[0] > 0.12)):
            spot = 1 + (torch.rand(count, 1, device=DEVICE) * length).long()
            words = torch.where(named & (place == spot) & (length > 0), word[:, None], words)
        return torch.where(place == 0, unknown - 2, words)

    def context(self, words: torch.Tensor) -> torch.Tensor:
        text = self.text.text_model
        return text.final_layer_norm(self.words(words) + text.embeddings.position_embedding.weight)

    def forward(self, noisy: torch.Tensor, timestep: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
        return self.unet._forward(noisy, timestep, self.context(words), transformer_options={})

    def checkpoint(self) -> dict[str, torch.Tensor]:
        self.text.get_input_embeddings().weight[self.tokens] = self.words.weight[:-1].detach()
        return self.unet.state_dict(prefix="model.diffusion_model.") | self.text.state_dict(
            prefix="cond_stage_model.transformer."
        )


def encoded_scenes(folder: Path, batch: int) -> list[torch.Tensor]:
    """Latents, subjects and patterns of 4 * batch**2 pictures."""
    encoder, data = load_autoencoder(folder), []
    for _ in range(batch * 4):
        scenes = random_scenes(batch, RANDOM)
        pictures = render(scenes).contiguous(memory_format=torch.channels_last)
        with torch.autocast(DEVICE, torch.bfloat16, enabled=DEVICE == "cuda"):
            data.append((encoder.encode(pictures * 2 - 1).float() * LATENT_SCALE, scenes.subject, scenes.pattern))
    return [torch.cat(column) for column in zip(*data, strict=True)]


def fit_averaged(model: nn.Module, loss: Loss, seconds: float) -> nn.Module:
    """Trains `model` and returns the moving average of its weights."""
    average = copy.deepcopy(model).requires_grad_(False)
    pairs = [(a, p.detach()) for a, p in zip(average.parameters(), model.parameters(), strict=True) if p.requires_grad]
    averaged, current = (list(side) for side in zip(*pairs, strict=True))
    for step in fit(model, loss, seconds, 2e-3):
        torch._foreach_lerp_(averaged, current, max(0.002, 1 / (step + 1)))
    return average


def denoiser(folder: Path, seconds: float, batch: int) -> None:
    latents, subjects, patterns = encoded_scenes(folder, batch)
    sigmas = comfy.model_base.model_sampling(Toy({}), comfy.model_base.ModelType.V_PREDICTION).sigmas.to(DEVICE)
    model = Denoiser().to(DEVICE, memory_format=torch.channels_last)
    predict = torch.compile(model, mode="reduce-overhead", disable=DEVICE == "cpu")

    def loss() -> torch.Tensor:
        rows = torch.randint(len(latents), (batch,), device=DEVICE)
        timestep = torch.randint(1000, (batch,), device=DEVICE)
        clean, sigma = latents[rows], sigmas[timestep, None, None, None]
        noise, norm = torch.randn_like(clean), (1 + sigma**2).sqrt()
        velocity = predict(
            (clean + sigma * noise) / norm, timestep.float(), model.captions(subjects[rows], patterns[rows])
        )
        return F.mse_loss(velocity.float(), (noise - sigma * clean) / norm)

    save(fit_averaged(model, loss, seconds).checkpoint(), folder / "denoiser.safetensors")


def flux(folder: Path, seconds: float, batch: int) -> None:
    """A Flux-architecture flow model that shares the checkpoint's text encoder and autoencoder."""
    latents, subjects, patterns = encoded_scenes(folder, batch)
    text, trained = Denoiser(), load_file(folder / "toy.safetensors")
    text.text.load_state_dict(
        {name: trained[f"cond_stage_model.transformer.{name}"] for name in text.text.state_dict()}
    )
    text.requires_grad_(False).words.weight[:-1] = text.text.get_input_embeddings().weight[text.tokens]
    text.to(DEVICE)
    model = Flux(**FLUX, operations=Trainable)
    for name, weight in model.named_parameters():
        if name.endswith(".scale"):
            nn.init.ones_(weight)
        elif ".lin." in name or name.startswith(("final_layer.", "vector_in.in_layer.weight")):
            nn.init.zeros_(weight)
    for layer in model.modules():
        if isinstance(layer, nn.LayerNorm):  # the host adds residuals in place, which autograd cannot follow
            layer.register_forward_pre_hook(lambda _, inputs: inputs[0].clone())
    predict = torch.compile(model.to(DEVICE)._forward, mode="reduce-overhead", disable=DEVICE == "cpu")

    def loss() -> torch.Tensor:
        rows = torch.randint(len(latents), (batch,), device=DEVICE)
        clean, level = latents[rows], torch.rand(batch, device=DEVICE) ** 0.4
        noise = torch.randn_like(clean)
        context = text.context(text.captions(subjects[rows], patterns[rows]))
        velocity = predict(torch.lerp(clean, noise, level[:, None, None, None]), level, context, transformer_options={})
        return F.mse_loss(velocity.float(), noise - clean)

    save(fit_averaged(model, loss, seconds).state_dict(), folder / "toy-flux.safetensors")


def pack(folder: Path, *_: float) -> None:
    first_stage = {f"first_stage_model.{name}": w for name, w in load_file(folder / "autoencoder.safetensors").items()}
    save(load_file(folder / "denoiser.safetensors") | first_stage, folder / "toy.safetensors")


if __name__ == "__main__":
    stages = {
        "autoencoder": (autoencoder, 200, 48),
        "judge": (judge, 130, 128),
        "denoiser": (denoiser, 600, 192),
        "pack": (pack, 0, 0),
        "flux": (flux, 330, 160),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stage", choices=stages)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seconds", type=float)
    parser.add_argument("--batch", type=int)
    arguments = parser.parse_args()
    run, seconds, batch = stages[arguments.stage]
    torch.backends.cudnn.benchmark = True
    run(arguments.folder, arguments.seconds or seconds, arguments.batch or batch)
