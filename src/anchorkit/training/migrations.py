"""Earlier checkpoints' JSON, brought up to the present format. Their tensors need no change.

The values here are those of the releases that wrote each format, so they must not follow later defaults.
"""

from typing import Any

from anchorkit.network import Network, RegionHead

Plan = dict[str, Any]

# Format 1 keeps its rates and its pictures' sizes. Its loss was over slots, so it takes format 2's weights.
_FORMAT_1_CHANGES = {
    "bias_rate": 1, "falling_share": 1, "second_moment_decay": 0.999, "cropping": 0, "stretch": 0,
    "saturation": 0, "hue_degrees": 0, "edge_weight": 2, "object_weight": 1, "focus": 2,
}  # fmt: skip
# Early files of format 2 lack these.
_FORMAT_2_DEFAULTS = {"mirroring": 0.5, "calm_norms": False, "widening": 0, "mixing": 0, "skipping": 0}
_FORMAT_3_NAMES = {
    "fresh_rate": "new_layer_rate", "falling_share": "decay_share", "second_moment_decay": "beta2",
    "calm_norms": "freeze_norms", "calm_from": "close_mosaic", "mirroring": "flip", "cropping": "crop_share",
    "steps_a_scale": "steps_per_scale", "mixing": "mixup", "skipping": "drop_path", "focus": "focal_gamma",
}  # fmt: skip


def migrate(plan: Plan, version: int) -> Plan:
    """Return the JSON of a `RunConfig`, from that of a checkpoint in the format `version`."""
    if version == 1:
        plan = plan | {"recipe": plan["recipe"] | _FORMAT_1_CHANGES}
    return _from_format_2(plan) if version <= 2 else plan


def _from_format_2(plan: Plan) -> Plan:
    """Format 2 had one flat recipe, and recorded only the options that were not at their defaults."""
    network = Network.from_cfg(plan["cfg"])
    flat = {
        _FORMAT_3_NAMES.get(key, key): value for key, value in (_FORMAT_2_DEFAULTS | plan["recipe"]).items()
    }
    flat["name"] = "darknet" if flat["darknet_loss"] else "anchorkit"
    if network.heads and isinstance(network.heads[0], RegionHead):
        flat |= {"new_layer_rate": 1, "first_scale": 1}
    settings = {
        "time": plan["seconds"], "epochs": None, "seed": plan["seed"], "flip": True,
        "batch": flat["batch"], "learning_rate": flat["learning_rate"], "amp": flat["mixed_precision"],
    }  # fmt: skip
    size = str(network.resize.size)
    if network.heads:
        settings |= {
            "model": "yolov3-mobile", "pretrained": True, "anchors": "design", "loss": flat["name"],
            "size": size, "resize": network.resize.mode, "augment": True,
            "val_split": plan.get("val_split"), "unlabelled": "background",
        }  # fmt: skip
    else:
        settings |= {"model": "darknet19", "size": "224x224", "high_size": size}
    # Each part of the recipe takes its own keys from the flat one.
    recipe = {"optimiser": flat, "augmentation": flat, "loss": flat}
    return plan | {"recipe": recipe, "settings": settings | plan["asked"], "given": list(plan["asked"])}
