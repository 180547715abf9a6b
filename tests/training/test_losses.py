import math

import numpy as np
import pytest
import torch

from anchorkit import Anchors, Network, Resize
from anchorkit.models import MODELS
from anchorkit.models.recipe import LossSettings
from anchorkit.network import save_model
from anchorkit.training.data.batches import Targets
from anchorkit.training.losses import LOSSES, loss_type
from anchorkit.training.losses.assign import Matches, assign_by_ratio
from anchorkit.training.losses.overlap import complete_iou
from anchorkit.training.losses.region import region_loss
from anchorkit.training.losses.yolo import YoloLoss
from tests.helpers import cfg_text, noise, random_model, small_detector


def yolo_loss(heads, raw, targets, settings):
    return YoloLoss(heads, settings)(heads, raw, targets, 0)


def targets_of(xyxy, class_ids=0, image_ids=0):
    xyxy = np.array(xyxy, float).reshape(-1, 4)
    return Targets(xyxy, np.zeros(len(xyxy), int) + class_ids, np.zeros(len(xyxy), int) + image_ids)


@pytest.mark.parametrize("seen", [0, 12_798, 12_799])
@pytest.mark.parametrize(
    "options",
    [
        "softmax=1 bias_match=1 rescore=1 object_scale=5 thresh=.6",
        "softmax=1 bias_match=0 thresh=.3 object_scale=2 noobject_scale=.5 class_scale=3 coord_scale=1.5",
        "softmax=0 bias_match=1",
    ],
)
def test_the_region_gradient_is_darknets(darknet, tmp_path, options, seen):
    layers = ["conv filters=24 size=3 pad=1 stride=16 activation=linear"]
    model = random_model(
        cfg_text(*layers, f"region classes=3 num=3 anchors=1,2,2.5,1.5,3,3 {options}", width=112, height=80)
    )
    save_model(model, tmp_path / "a.cfg")
    rng = np.random.default_rng(12_798)
    rows = np.column_stack(
        [rng.uniform(0.1, 0.9, (28, 2)), rng.uniform(0.1, 0.6, (28, 2)), rng.integers(3, size=28)]
    )
    rows[-1] = [*rows[0, :2], *rows[0, 2:4] * 1.01, (rows[0, 4] + 1) % 3]  # a rival for the first's slot
    raw, delta = darknet(tmp_path / "a.cfg", 0.4 * noise(model.network), rows, seen).reshape(2, 3, 8, 5, 7)

    tensor = torch.tensor(raw.reshape(1, 24, 5, 7), requires_grad=True)
    xyxy = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2]) * (112, 80, 112, 80)
    region_loss(
        model.network.heads[0], tensor, targets_of(xyxy, rows[:, 4].astype(int)), seen + 1
    ).sum().backward()

    # Darknet takes δ through the logistic in its backward pass, after the δ that we read.
    logistic = 1 / (1 + np.exp(-raw[:, [0, 1, 4]]))
    assert 0 < (delta[:, 4] == 0).sum() < 100, "some slots, and not all, must be ignored"
    delta[:, [0, 1, 4]] *= logistic * (1 - logistic)
    print(f"largest difference: {np.abs(tensor.grad.numpy().ravel() + delta.ravel()).max():.1e}")
    assert -tensor.grad.numpy().ravel() == pytest.approx(delta.ravel(), abs=2e-5)


def test_the_region_loss_of_a_batch_is_the_sum_over_its_images():
    (head,) = Network.from_cfg(small_detector("region", options="rescore=1 thresh=.3")).heads
    raw = torch.tensor(np.random.default_rng(0).normal(size=(2, 14, 4, 4)), dtype=torch.float32)
    boxes = [[4, 4, 30, 40], [20, 30, 60, 50]]
    apart = sum(region_loss(head, raw[i : i + 1], targets_of(boxes[i]), 0) for i in range(2))
    assert region_loss(head, raw, targets_of(boxes, image_ids=np.arange(2)), 0).tolist() == pytest.approx(
        apart.tolist()
    )


@pytest.mark.parametrize("name", ["yolov2-tiny", "yolov3-mobile"])
@pytest.mark.parametrize("boxes", [[], [[9, 9, 12, 12]], [[0, 0, 416, 416]]])
@pytest.mark.parametrize("logit", [0.0, 100.0, -100.0])
@pytest.mark.parametrize("loss_name", LOSSES)
def test_losses_and_gradients_stay_finite(loss_name, name, boxes, logit):
    network = MODELS[name].build(2)
    heads = network.heads
    raw = [torch.full((2, *head.shape), logit, requires_grad=True) for head in heads]
    loss, _ = loss_type(network, loss_name)(heads, LossSettings())(heads, raw, targets_of(boxes), 0)
    loss.sum().backward()
    assert loss.isfinite().all()
    assert all(tensor.grad.isfinite().all() for tensor in raw)


def test_complete_iou_by_hand():
    # IoU 1/3; centres 2 apart squared; hull 4×4; proportions 1:2 and 2:1.
    unlike = 4 / math.pi**2 * (math.atan(2) - math.atan(0.5)) ** 2
    found = complete_iou(torch.tensor([0, 0, 2, 4.0]), torch.tensor([0, 0, 4, 2.0]))
    assert found.item() == pytest.approx(1 / 3 - 2 / 32 - unlike**2 / (2 / 3 + unlike), abs=1e-5)


def test_the_yolo_loss_by_hand():
    # All logits are 0, so p = 0.5, and the box is exactly anchor 0 in its cell: one positive, 31 negatives.
    heads = Network.from_cfg(small_detector()).heads
    loss, _ = yolo_loss(
        heads, [torch.zeros(1, 14, 4, 4)], targets_of([16, 8, 32, 40]), LossSettings(anchor_ratio=2)
    )
    assert loss.tolist() == pytest.approx([0, 32 * math.log(2) * 0.5**2, 0.5 * 2 * math.log(2)], abs=1e-4)


def test_a_box_counts_once_however_many_slots_learn_it():
    # A 32×32 box. Anchor 16×32 lies inside it: IoU 1/2, and two edges are off by a quarter.
    # Anchor 40×24: IoU 768/1216, and every edge is off by an eighth.
    heads, recipe = Network.from_cfg(small_detector()).heads, LossSettings(box_weight=0)
    loss, count = yolo_loss(heads, [torch.zeros(1, 14, 4, 4)], targets_of([8, 8, 40, 40]), recipe)
    surprises = 30 * 0.5**2 + (0.5 - 0.5**2) ** 2 + (0.5 - (768 / 1216) ** 2) ** 2
    assert count == 1
    assert loss.tolist() == pytest.approx([2 / 8, surprises * math.log(2), math.log(2)], abs=1e-4)


def places(options, boxes):
    """(column, row, anchor, truth) of each positive."""
    (head,) = heads = Network.from_cfg(small_detector(options=options)).heads
    ((_, slots, target_ids),) = assign_by_ratio(heads, targets_of(boxes), 3)
    return {
        (*divmod(slot // 2, head.grid[0])[::-1], slot % 2, truth)
        for slot, truth in zip(slots, target_ids, strict=True)
    }


def test_a_box_goes_to_near_anchors_in_its_cell_and_two_neighbours():
    box = [14, 24, 24, 64]  # 10×40, centred at 1.19, 2.75 cells
    assert places("scale_x_y=2", [box]) == {(1, 2, 0, 0), (0, 2, 0, 0), (1, 3, 0, 0)}
    assert places("", [box]) == {(1, 2, 0, 0)}
    assert places("", [[10, 10, 40, 40]]) == {(1, 1, 0, 0), (1, 1, 1, 0)}


def test_a_box_unlike_every_anchor_still_has_its_best():
    assert places("scale_x_y=2", [[0, 0, 1, 1]]) == {(0, 0, 0, 0)}


def test_a_neighbour_never_takes_another_boxs_own_slot():
    assert {(1, 1, 0, 0), (2, 1, 0, 1)} <= places("scale_x_y=2", [[26, 9, 36, 41], [42, 15, 52, 47]])


@pytest.mark.parametrize(
    ("side", "strides"), [(25, [8]), (40, [16, 8]), (70, [16]), (120, [32, 16]), (200, [32])]
)
def test_a_head_learns_boxes_of_its_own_size(side, strides):
    heads = MODELS["yolov3-mobile"].build(1).heads
    matches = assign_by_ratio(heads, targets_of([50, 50, 50 + side, 50 + side]), 3)
    assert [head.stride[0] for head, found in zip(heads, matches, strict=True) if len(found.slots)] == strides


@pytest.mark.parametrize(("wh", "strides"), [((21, 120), [16, 8]), ((15, 80), [8]), ((80, 15), [8])])
def test_a_head_leaves_boxes_that_are_thinner_than_its_cells(wh, strides):
    shapes = [[15, 80], [80, 15], [9, 9], [25, 100], [100, 25], [50, 50], [60, 250], [250, 60], [200, 200]]
    anchors = Anchors(shapes, Resize(416), ((6, 7, 8), (3, 4, 5), (0, 1, 2)))
    heads = MODELS["yolov3-mobile"].build(1).with_heads(anchors=anchors).heads
    matches = assign_by_ratio(heads, targets_of([50, 50, *np.add(wh, 50)]), 3)
    assert [head.stride[0] for head, found in zip(heads, matches, strict=True) if len(found.slots)] == strides


def test_300_boxes_are_all_learnt():
    heads = MODELS["yolov3-mobile"].build(1).heads
    corners = np.array([(20 * column, 24 * row) for column in range(20) for row in range(15)])
    matches = assign_by_ratio(heads, targets_of(np.hstack([corners, corners + 14])), 3)
    assert len(np.unique(np.concatenate([found.target_ids for found in matches]))) == 300


def test_an_assignment_can_choose_by_the_predictions():
    class SurestSlot(YoloLoss):
        def assign(self, heads, raw, targets):
            slot = raw[0][0, 4::7].permute(1, 2, 0).argmax().item()
            return [Matches(np.array([0]), np.array([slot]), np.array([0]))]

    heads, raw = Network.from_cfg(small_detector()).heads, torch.zeros(1, 14, 4, 4)
    raw[0, 7 + 4, 2, 3] = 5
    terms, _ = SurestSlot(heads, LossSettings())(heads, [raw.requires_grad_()], targets_of([8, 8, 40, 40]), 0)
    terms[2].backward()
    assert raw.grad[0].nonzero().tolist() == [[7 + 5, 2, 3], [7 + 6, 2, 3]]
