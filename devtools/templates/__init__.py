"""The graphs from which `dev.py templates` writes workflows/. Edit these, not the JSON."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from harness.bootstrap import ROOT
from harness.graph import Graph

from . import families, jobs

FOLDER = ROOT / "workflows"
_BUILDERS = (
    jobs.one_reference,
    jobs.several_references,
    jobs.poster_pipeline,
    jobs.align_batch,
    jobs.weight_sweep,
    jobs.compare,
    jobs.moodboard,
    jobs.save_style,
    jobs.icon_set,
    jobs.storybook,
    families.flux,
    jobs.restyle,
    jobs.restyle_edit,
    jobs.two_regions,
    jobs.upscale,
    jobs.marks_and_colours,
    jobs.fine_tuning,
    families.flux_2_klein,
)
TEMPLATES: dict[str, Callable[[], Graph]] = {
    **{build.__name__.replace("_", "-"): build for build in _BUILDERS},
    **{name: partial(families.with_ksampler, family) for name, family in families.FAMILIES.items()},
}


def paths(name: str) -> tuple[Path, Path]:
    """The workflow and its API twin."""
    return FOLDER / f"{name}.json", FOLDER / "api" / f"{name}.json"
