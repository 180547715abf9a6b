import math

import numpy as np
import pytest
import torch

from anchorkit import AnchorkitError, Network
from anchorkit.backends.pytorch import TorchOps
from anchorkit.models.recipe import YOLOX_RECIPE
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses.simota import SimOtaLoss, assign_by_prediction
from tests.helpers import small_detector

# This is the first anchor, 16×32, at the centre of the cell in column 1 and row 1 of a 4×4 grid.
ON_ANCHOR = (16, 8, 32, 40)


def heads_of(kind="yolo", options="scale_x_y=6"):
    return Network.from_cfg(small_detector(kind, options=options, width=64, height=64)).heads


def targets_of(*boxes):
    zeros = np.zeros(len(boxes), np.int64)
    return Targets(np.array(boxes, np.float32).reshape(-1, 4), zeros, zeros)


def slot(column, row, anchor):
    return 2 * (4 * row + column) + anchor


def test_a_box_gets_as_many_slots_as_its_ten_best_overlaps_add_up_to():
    # They are 1, 0.353, and two each of 0.333, 0.243, 0.15 and 0.108, which add up to 3.02.
    heads = heads_of()
    slots = torch.zeros(1, 32, 7)
    slots[0, slot(1, 2, 0), 4] = 0.01  # This breaks the tie between the cells above and below.
    matches = assign_by_prediction(heads, slots, heads[0].slot_grid, targets_of(ON_ANCHOR))
    assert sorted(matches[1]) == [slot(1, 1, 0), slot(1, 1, 1), slot(1, 2, 0)]


def test_a_slot_that_predicts_a_box_well_is_chosen_whatever_its_anchor():
    heads = heads_of()
    slots = torch.zeros(1, 32, 7)
    # A shift of one cell is a sixth of the reach, so σ is 1/3. The 40×24 anchor is scaled to 16×32.
    shift = math.log(1 / 2)
    slots[0, slot(2, 2, 1), :4] = torch.tensor([shift, shift, math.log(16 / 40), math.log(32 / 24)])
    assert slot(2, 2, 1) in assign_by_prediction(heads, slots, heads[0].slot_grid, targets_of(ON_ANCHOR))[1]


@pytest.mark.parametrize("seed", range(10))
def test_no_slot_has_two_boxes_and_each_can_reach_its_own(seed):
    rng = np.random.default_rng(seed)
    heads = heads_of(options=f"scale_x_y={rng.choice([1, 2, 6])}")
    corners = rng.uniform(0, 40, (12, 2))
    targets = targets_of(*np.hstack([corners, corners + rng.uniform(2, 24, (12, 2))]))
    slots = torch.tensor(rng.normal(size=(1, 32, 7)), dtype=torch.float32)
    _, slot_ids, target_ids = assign_by_prediction(heads, slots, heads[0].slot_grid, targets)
    assert len(set(slot_ids)) == len(slot_ids) > 0
    cell_centres = 16 * np.stack([slot_ids // 2 % 4, slot_ids // 8], 1) + 8
    assert np.abs(cell_centres - targets.centres[target_ids]).max() <= 8 * heads[0].scale_xy


def test_objectness_learns_the_squared_overlap_over_that_of_the_best_slot():
    heads = heads_of()
    raw = torch.zeros(1, 14, 4, 4, requires_grad=True)
    SimOtaLoss(heads, YOLOX_RECIPE.loss)(heads, [raw], targets_of(ON_ANCHOR), 0)[0][1].backward()
    # The box has three slots, so the gradient at a logit of zero is (1/2 − target) / 3.
    learnt = (0.5 - 3 * raw.grad[0, [4, 11]]).flatten().sort(descending=True).values
    assert learnt[:4].tolist() == pytest.approx([1, (6 / 17) ** 2, (1 / 3) ** 2, 0], abs=1e-5)


def test_a_picture_without_boxes_teaches_only_background():
    heads = heads_of()
    terms, boxes = SimOtaLoss(heads, YOLOX_RECIPE.loss)(heads, [torch.zeros(1, 14, 4, 4)], targets_of(), 0)
    assert boxes == 0
    assert terms.tolist() == pytest.approx([0, 32 * math.log(2), 0])


@pytest.mark.parametrize(("kind", "options"), [("yolo", "scale_x_y=6"), ("region", "")])
def test_descent_ends_at_the_box_with_a_high_score(kind, options):
    heads = heads_of(kind, options)
    loss = SimOtaLoss(heads, YOLOX_RECIPE.loss)
    raw = torch.zeros(1, 14, 4, 4, requires_grad=True)
    optimiser = torch.optim.Adam([raw])
    for step in range(300):
        optimiser.param_groups[0]["lr"] = 0.1 * (1 - step / 300)
        optimiser.zero_grad()
        loss(heads, [raw], targets_of((10, 20, 45, 50)), 0)[0].sum().backward()
        optimiser.step()
    boxes, scores = heads[0].decode(TorchOps(raw.device), raw.detach())
    best = scores[0, :, 0].argmax()
    assert boxes[0, best].tolist() == pytest.approx([10, 20, 45, 50], abs=0.5)
    assert scores[0, best, 0] > 0.85


def test_heads_that_decode_otherwise_are_refused():
    with pytest.raises(AnchorkitError, match="new_coords"):
        SimOtaLoss(heads_of(options="new_coords=1"), YOLOX_RECIPE.loss)
