"""How much of each reference a job keeps, in what form, and what that takes of the device's memory."""

import math
from dataclasses import dataclass, replace

from ...align.courier import AHEAD_BYTES
from .run import BYTES_PER_NUMBER, Setup

ALL = 2**31  # as a quota of tokens
BANK_BYTES = 2 * 2**30  # for one step, or all levels, of a job's references, unless they need more to fill their tokens
WHOLE_REFERENCES = 2  # so many keep every token, however large the model
# A step that is larger does not stay on the device. That is four references on SDXL, and none on a transformer.
RESIDENT_BYTES = 256 * 2**20
# A reference that is larger at each step is kept in 8 bits: 8 steps of Z-Image are 14 GiB in 16. This depends on the
# job alone, and not on the memory that is free, so that a seed gives one picture on every machine.
PACKED_BYTES = 512 * 2**20
WORKING_LAYERS = 8  # one shared attention's temporary tensors, in units of a layer's keys and values


@dataclass(frozen=True)
class Storage:
    """`quota` is the most tokens that a reference lends a layer, and `kept_quota` the most that are recorded."""

    quota: int = ALL
    kept_quota: int = ALL
    packs: bool = False
    streamed: bool = False
    device_bytes: float = 0.0
    kept_bytes: float = 0.0  # in RAM, for each noise level

    @staticmethod
    def of(setup: Setup, pixels: float, references: int, rows: int) -> "Storage":
        """For references of so many `pixels`, each under `rows` prompts. It does not depend on their weights."""
        recipe, adapter = setup.recipe, setup.adapter
        token_bytes = BYTES_PER_NUMBER * adapter.numbers_per_token
        picture_bytes = BYTES_PER_NUMBER * adapter.numbers_per_pixel * pixels
        affordable_tokens = BANK_BYTES / (token_bytes * max(recipe.levels, 1) * rows)

        def quota(count: int) -> int:
            if recipe.token_budget:
                return min(recipe.token_budget, math.ceil(max(recipe.token_budget, affordable_tokens) / count))
            whole = picture_bytes / token_bytes
            shared = max(WHOLE_REFERENCES * whole, affordable_tokens)
            return math.ceil(shared / count) if recipe.mixing == "separate" and shared < whole * count else ALL

        budget = 0 if recipe.on_grid else recipe.token_budget  # on the grid, the kept tokens fill every cell
        lent_bytes = rows * (budget * token_bytes or references * picture_bytes)
        streamed = not (recipe.levels and budget) and lent_bytes > RESIDENT_BYTES
        working_bytes = WORKING_LAYERS * picture_bytes / len(adapter.layers)
        packs = recipe.on_grid and picture_bytes > PACKED_BYTES
        kept_quota = quota(max(references - 1, 1))  # enough for the job in which one of them has no weight
        return Storage(
            quota(references),
            kept_quota,
            packs=packs,
            streamed=streamed,
            device_bytes=AHEAD_BYTES + working_bytes + (0 if streamed else lent_bytes),
            kept_bytes=references * rows * min(picture_bytes, kept_quota * token_bytes) / (1 + packs),
        )

    def within(self, ram: int, levels: int) -> "Storage":
        """With no tokens to spare, if those would not fit. The picture is the same either way."""
        return self if self.kept_bytes * levels <= ram else replace(self, kept_quota=self.quota)
