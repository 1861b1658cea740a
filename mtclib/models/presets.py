"""The settings with which each model trains: ``small`` for a laptop core, and ``paper`` for a GPU.

A preset holds changes to the defaults of the model's ``Settings``, and the training's own settings.
"""

from typing import Any

from mtclib.checks import check_choice
from mtclib.model import Model, Presets


def preset_settings(
    cls: type[Model], preset: str, data: str = "", size: int = 64
) -> dict[str, Any]:
    """A preset's ``"default"`` settings, changed for the named data set and then for the size.

    Presets belong to a model's name, so a subclass that takes another name has none until it sets
    them. Without presets, a model trains its defaults for 1,000 steps.
    """
    check_choice("preset", preset, ("small", "paper"))
    owner = next(base for base in cls.__mro__ if "presets" in vars(base))
    named = getattr(cls, "name", None) == getattr(owner, "name", None)
    table = cls.presets.get(preset, {}) if named else {}
    settings = {"steps": 1000} | table.get("default", {}) | table.get(data, {})
    if preset == "small":
        scaled = [key for key in cls.Settings.PER_PIXEL if settings.get(key)]
        settings |= {key: settings[key] * (size / 64) ** 2 for key in scaled}
    return settings | table.get(f"size {size}", {})


PRESETS: dict[str, Presets] = {}
ON_A_GPU: dict[str, Any] = {"learning_rate": 1e-3, "batch": 16, "mixed_precision": True}

_COSTUMES = {"colours_only": True, "motion_size": 12, "beta_motion": 5.0, "flow_jitter": 0.0}
_OBJECTS = {"content_size": 16, "motion_size": 6, "beta_motion": 20.0, "flow_jitter": 0.0}
_PUBLISHED_MTCVAE = {  # the paper's architecture and loss
    "networks": "conv3d",
    "filters": 8,
    "beta_motion": None,
    "flow_jitter": 0.0,
    "content_chunks": 1,
    "overlap_tail": False,
    "cache_flow": True,
    "warm_up": 0.15,
    "learning_rate": 3.5e-3,
    "mixed_precision": True,
}
PRESETS["mtcvae"] = {
    "small": {
        "default": {
            "networks": "compact",
            "content_size": 32,
            "motion_size": 8,
            "beta_motion": 0.5,
            "flow_jitter": 1.0,
            "content_chunks": 3,
            "overlap_tail": True,
            "optimiser": "muon",
            "learning_rate": 3e-3,
            "batch": 4,
            "steps": 6500,
        },
        "puppets": {"beta_motion": 100.0, "flow_jitter": 0.0, "maps": 16},
        "expressions": _PUBLISHED_MTCVAE | {"content_size": 28, "motion_size": 14, "steps": 12_000},
        "sprites": _COSTUMES | {"chunk": 4, "learning_rate": 5e-3},
        "lpc": _COSTUMES,
        **dict.fromkeys(("dsprites", "moving-mnist", "s-dsprites", "c-dsprites"), _OBJECTS),
        "weizmann": _COSTUMES | {"beta_motion": 2.0, "flow_jitter": 1.3, "maps": 48},
    },
    "paper": {  # the paper states no optimiser, batch or number of steps
        "default": ON_A_GPU | {"beta": 5.0, "steps": 50_000},
        "puppets": {"beta": 1.0},
        "sprites": {"beta": 1.0},
        "lpc": {"beta": 1.0},
        "dsprites": {"beta": 1.0, "content_size": 12, "motion_size": 4},
        "moving-mnist": {"beta": 1.0, "content_size": 8, "motion_size": 4},
        "3dshapes": {"content_size": 12, "motion_size": 6},
        "size 256": {"content_size": 28, "motion_size": 14, "batch": 4},  # Appendix D
    },
}

_PUBLISHED_FLOW = {  # the supplement's architecture and loss, narrower
    "autoencoder": "deep",
    "filters": 24,
    "width": 128,
    "feature_noise": 1.0,
    "feature_penalty": 0.0,
    "clean_static": False,
    "prior_couplings": 4,
    "last_layer": "conditional",
    "motion_prior": "lstm",
}
_SHAPES_FLOW = {
    "autoencoder": "glimpse",
    "features": 11,
    "content_size": 8,
    "feature_noise": 0.05,
    "feature_penalty": 3.0,
    "last_layer": "linear",
    "pretraining": 0.25,
    "steps": 12_000,
}
PRESETS["shuffleflow"] = {
    "small": {
        "default": {
            "autoencoder": "compact",
            "features": 32,
            "content_size": 16,
            "feature_noise": 0.1,
            "feature_penalty": 0.1,
            "clean_static": True,
            "width": 64,
            "prior_couplings": 2,
            "last_layer": None,
            "motion_prior": "detached",
            "optimiser": "muon",
            "learning_rate": 3e-3,
            "batch": 32,
            "steps": 12_000,
        },
        "expressions": _PUBLISHED_FLOW | {"window": 20, "pretraining": 0.85, "steps": 19_000},
        "sprites": {
            "window": 8,
            "static_layers": 0,
            "motion_prior": "mixture",
            "beta": 10.0,
            "pretraining": 0.7,
            "steps": 17_000,
        },
        "s-dsprites": _SHAPES_FLOW,
        "c-dsprites": _SHAPES_FLOW,
    },
    "paper": {  # the supplement allows 500 epochs, and the authors' code takes 47,000 steps
        "default": ON_A_GPU | {"steps": 100_000},
        "sprites": {"window": 8, "batch": 64},
        "s-dsprites": {"batch": 64},
        "c-dsprites": {"batch": 64},
        "mpi3d": {"batch": 64},
        **{data: {"window": 15} for data in ("mug", "crema-d", "mhad")},
    },
}

PRESETS["marionette"] = {
    "small": {
        "default": {"optimiser": "muon", "learning_rate": 5e-3, "batch": 8, "steps": 9400},
        "expressions": {"content_price": 1e-4, "motion_price": 0.15},
        "sprites": {
            "window": 8,
            "targets": 2,
            "colours_only": True,
            "cutouts": 16,
            "content_price": 0.004,
            "batch": 16,
            "steps": 9300,
        },
        "weizmann": {
            "colours_only": True,
            "pose": "map",
            "backdrop": True,
            "likelihood": "laplace",
            "cutouts": 16,
            "width": 48,
            "motion_size": 256,
            "content_price": 0.003,
            "motion_price": 0.007,
            "steps": 11_000,
        },
    },
    "paper": {  # it has no paper: this is the same model, sized for a GPU
        "default": ON_A_GPU
        | {"cutouts": 32, "width": 256, "motion_size": 12}
        | {"optimiser": "muon", "learning_rate": 3e-3, "batch": 32, "steps": 50_000}
    },
}

# The baselines' settings were the best of a few short trials, which chapter 11 describes.
_BASELINE: dict[str, Any] = {"networks": "paint", "optimiser": "muon", "learning_rate": 3e-3}
_FRAMEWISE = _BASELINE | {"likelihood": "bernoulli", "features": 64, "width": 64, "batch": 4}
_SEQUENTIAL = _FRAMEWISE | {
    "window": 16,
    "narrow": 6.0,
    "content_size": 32,
    "motion_size": 8,
    "beta_content": 4.0,
    "beta_motion": 20.0,
    "prior_layers": 1,
}
_FACING = {"window": 8, "batch": 4, "motion_size": 12, "beta_content": 6.0, "beta_motion": 2.4}
_ONE_OBJECT = {"networks": "glimpse", "batch": 4, "content_size": 8, "motion_size": 4}
_ONE_OBJECT |= {"beta_content": 0.25, "beta_motion": 0.5}
_SEQUENTIAL_DATA: dict[str, dict[str, Any]] = {
    "puppets": {"beta_motion": 60.0},
    # The decoder "paint" takes all shapes from the motion, so a face would leak into it.
    "expressions": {"networks": "compact", "beta_content": 1.0, "beta_motion": 1.0},
    "lpc": _FACING,
    "sprites": _FACING | {"motion_size": 4, "beta_content": 20.0, "beta_motion": 8.0},
    **dict.fromkeys(("s-dsprites", "c-dsprites"), _ONE_OBJECT),
    **{data: {"content_size": 16, "motion_size": 6} for data in ("dsprites", "moving-mnist")},
}
PRESETS["dsvae"] = {
    "small": {"default": _SEQUENTIAL | {"batch": 3, "steps": 6800}, **_SEQUENTIAL_DATA},
    "paper": {
        "default": ON_A_GPU | {"learning_rate": 2e-4, "batch": 25, "steps": 180_000},
        "size 96": {"micro_batch": 9},  # to fit 12 GB
        "size 256": {"micro_batch": 1},
    },
}

_CONTRASTIVE = _SEQUENTIAL | {"information_weight": 4.0}
PRESETS["cdsvae"] = {
    "small": {
        "default": _CONTRASTIVE | {"contrast_weight": 40.0, "steps": 4500},
        **_SEQUENTIAL_DATA,
    },
    "paper": {
        "default": ON_A_GPU | {"batch": 128, "steps": 7_000},
        "size 96": {"micro_batch": 64},  # to fit 12 GB
        "size 256": {"micro_batch": 13},
    },
}

PRESETS["spyl"] = {
    "small": {
        "default": _CONTRASTIVE
        | {"contrast_weight": 4.0, "pixel_weight": 1.0, "bank": 1, "steps": 2100},
        **_SEQUENTIAL_DATA,
    },
    "paper": {
        "default": ON_A_GPU | {"learning_rate": 2e-3, "batch": 128, "steps": 70_000},
        "size 96": {"micro_batch": 43},  # to fit 12 GB
        "size 256": {"micro_batch": 7},
    },
}

PRESETS["svglp"] = {
    "small": {
        "default": _FRAMEWISE
        | {"networks": "compact", "motion_from": "posterior", "feedback": False}
        | {"window": 8, "steps": 8600},
        **{
            data: {"window": 16, "batch": 2, "beta": 1e-5}
            for data in ("moving-mnist", "expressions")
        },
    },
    "paper": {
        "default": ON_A_GPU | {"learning_rate": 2e-3, "batch": 100, "steps": 180_000},
        "size 96": {"micro_batch": 50},  # to fit 12 GB
        "size 256": {"micro_batch": 8},
    },
}

PRESETS["tcvae"] = {
    "small": {
        "default": _BASELINE
        | {"chunk": 3, "window": 16, "beta": 10.0, "kl_weight": 2.0, "narrow": 6.0}
        | {"content_share": 0.1, "batch": 32, "steps": 4300},
        "puppets": {"window": 40, "content_share": 0.5},
        "expressions": {"networks": "compact", "kl_weight": 0.05},
        **{data: {"kl_weight": 0.8} for data in ("sprites", "lpc")},
        **{data: {"kl_weight": 0.4} for data in ("dsprites", "moving-mnist")},
        **{f"{k}-dsprites": {"networks": "glimpse", "kl_weight": 0.4} for k in "sc"},
    },
    "paper": {
        "default": ON_A_GPU | {"batch": 128, "steps": 70_000},
        "dsprites": {"beta": 1.0, "units": 16},
        "moving-mnist": {"beta": 1.0, "units": 12},
        "3dshapes": {"units": 18},
    },
}
