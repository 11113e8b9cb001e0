"""The matching of `semi_global.py` in torch, for many frames at once. A volume is (B,H,D,W)."""

import torch
from torch import Tensor
from torch.nn import functional

from motionshards.models.semi_global import LARGE_STEPS, MIN_LEAD, NEIGHBOURS, OUT_OF_VIEW, SMALL_STEP


def match(left_grey: Tensor, right_grey: Tensor, left_rgb: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The (B,H,W) disparity, below `count`, and where it is clear. The images are uint8."""
    costs = _costs(_census(left_grey), _census(right_grey), count)
    along_rows = _sweep(costs.transpose(1, 3), left_rgb.transpose(1, 2)).transpose(1, 3)
    found, lead, mutual = _choose((_sweep(costs, left_rgb) + along_rows).clamp(max=255))
    return found, mutual & (_sums_of_nine(lead) >= 9 * MIN_LEAD)


def _census(grey: Tensor) -> Tensor:
    height, width = grey.shape[1:]
    padded = functional.pad(grey.float(), (2, 2, 2, 2), mode="replicate")
    codes = torch.zeros_like(grey, dtype=torch.int32)
    for y, x in NEIGHBOURS:
        codes = 2 * codes + (padded[:, y : y + height, x : x + width] > grey)
    return codes


def _sums_of_nine(images: Tensor) -> Tensor:
    """Over 3×3 pixels of (B,H,W) images, which are mirrored at their edges."""
    rows = torch.cat([images[:, 1:2], images, images[:, -2:-1]], dim=1)
    rows = rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:]
    columns = torch.cat([rows[..., 1:2], rows, rows[..., -2:-1]], dim=2)
    return columns[..., :-2] + columns[..., 1:-1] + columns[..., 2:]


def _columns_and_disparities(width: int, count: int, device: torch.device) -> tuple[Tensor, Tensor]:
    return torch.arange(width, device=device), torch.arange(count, device=device)[:, None]


def _costs(ours: Tensor, theirs: Tensor, count: int) -> Tensor:
    x, d = _columns_and_disparities(ours.shape[2], count, ours.device)
    bits = ours[:, :, None] ^ theirs[:, :, (x - d).clamp(min=0)]
    bits = bits - ((bits >> 1) & 0x555555)
    bits = (bits & 0x333333) + ((bits >> 2) & 0x333333)
    bits = (bits + (bits >> 4)) & 0x0F0F0F
    differing = ((bits + (bits >> 8) + (bits >> 16)) & 0xFF).short().masked_fill(x < d, OUT_OF_VIEW)
    return (_sums_of_nine(differing.flatten(2)) >> 2).reshape(differing.shape)


def _sweep(costs: Tensor, rgb: Tensor) -> Tensor:
    """The cheapest paths to each cell down the image and up it, summed. Both ways advance together."""
    costs, colours = torch.cat([costs, costs.flip(1)]), torch.cat([rgb, rgb.flip(1)]).short()
    changes = colours.diff(dim=1).abs().amax(dim=-1).long()
    large_steps = torch.tensor(LARGE_STEPS, dtype=torch.int16, device=rgb.device)[changes]
    paths = [costs[:, 0]]
    for y in range(1, costs.shape[1]):
        stay = paths[-1] - paths[-1].amin(dim=1, keepdim=True)
        beside = functional.pad(stay + SMALL_STEP, (0, 0, 1, 1), value=255)
        cheapest = stay.minimum(beside[:, :-2]).minimum(beside[:, 2:]).minimum(large_steps[:, y - 1, None])
        paths.append(costs[:, y] + cheapest)
    down, up = torch.stack(paths, dim=1).chunk(2)
    return down + up.flip(1)


def _cheapest(totals: Tensor) -> Tensor:
    """(B,H,W) the disparity with the lowest total; of equal ones the last."""
    return totals.shape[2] - 1 - totals.flip(2).argmin(dim=2)


def _choose(totals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Each pixel's best disparity, its lead over the best rival, and whether the right eye agrees."""
    count, width = totals.shape[2:]
    x, d = _columns_and_disparities(width, count, totals.device)
    whole = _cheapest(totals)
    from_right = _cheapest(totals[:, :, d, (x + d).clamp(max=width - 1)].masked_fill(x + d >= width, 256))
    mutual = (from_right.gather(2, (x - whole).clamp(min=0)) - whole).abs() <= 1
    mutual &= (whole < count - 1) & (whole <= x)
    cells = torch.stack([(whole - 1).abs(), whole, (whole + 1).clamp(max=count - 1)], dim=2)
    below, best, above = totals.gather(2, cells).float().unbind(2)
    fraction = (below - above) / (2 * (below.maximum(above) - best).clamp(min=1))
    return whole + fraction, totals.scatter(2, cells, 255).amin(dim=2) - best, mutual
