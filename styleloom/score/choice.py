"""The best of several variants of one set: the most style, among those that keep the subject and copy nothing."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from .metrics import Report, Wanted

ENOUGH_SUBJECT = 2 / 3  # of the most that any styled variant keeps
LEAST_SUBJECT = 0.1  # the least that a subject is measured against, where no column has one
LOST = 0.5  # of enough
TEXT_RANGE = 0.15  # CLIP's cosine is about so much lower with an unrelated prompt
NO_STYLE = 0.25  # of its merit is left to a picture with no style, so that poor variants still have an order
TIE = 0.02  # of the best merit; within it, the earlier column wins


@dataclass(frozen=True)
class Verdict:
    """Of one variant. It is `good` if any picture is. `subjects` and `lost` have an entry for each."""

    merit: float
    good: bool
    presence: float
    subjects: list[float]
    lost: list[bool]


def subjects(cls: Tensor, unstyled: Tensor, wanted: Wanted) -> Tensor:
    """How much each picture has of what sets its unstyled twin apart from the references. About 0 if it is lost."""
    style = F.normalize(wanted.weights @ wanted.cls, dim=0)
    return (cls * F.normalize(unstyled - (unstyled @ style)[:, None] * style, dim=1)).sum(1)


def verdicts(reports: Sequence[Report], kept: Tensor, unstyled: Report, wanted: Wanted) -> list[Verdict]:
    """`kept` is [variants, pictures], from `subjects`."""
    shares = F.normalize(wanted.shares if wanted.shares.any() else wanted.weights, p=1, dim=0)
    presence = torch.tensor([[one.presence for one in report.pictures] for report in reports]) @ shares
    original = torch.tensor([[not one.copy_of for one in report.pictures] for report in reports])
    usable = original & torch.tensor([[not one.no_style for one in report.pictures] for report in reports])
    subject = kept / (ENOUGH_SUBJECT * (kept * usable).amax(0)).clamp_min(LEAST_SUBJECT)
    *text, plain = (torch.tensor([one.text_alignment or 0.0 for one in r.pictures]) for r in (*reports, unstyled))
    faithful = torch.minimum(subject, 1 + (torch.stack(text) - plain) / TEXT_RANGE).clamp(0, 1)
    merits = (presence.clamp_max(1) * faithful * torch.where(usable, 1.0, NO_STYLE * original)).mean(1)
    lost = faithful < LOST
    columns = merits, (usable & ~lost).any(1), presence.mean(1), kept, lost
    return [Verdict(*row) for row in zip(*(column.tolist() for column in columns), strict=True)]


def best(judged: Sequence[Verdict]) -> int:
    """Of variants that are about as good, the first."""
    most = max(verdict.merit for verdict in judged)
    return next(index for index, verdict in enumerate(judged) if verdict.merit >= most * (1 - TIE))
