"""What the README, the reference pages and CONTRIBUTING.md of commit 3c2770f show.

Each entry still works, or CHANGELOG.md names it. The lists are frozen: never edit them.
"""

import pkgutil
import re
from contextlib import suppress
from dataclasses import fields
from inspect import signature
from pathlib import Path

import pytest

import mtclib
from mtclib.data import DATASETS
from mtclib.evaluation.validation import validator
from mtclib.models import MODELS
from mtclib.nn.optimiser import Optimisation
from tests.release.cases import printed

CHANGELOG = (Path(__file__).parents[2] / "CHANGELOG.md").read_text("utf-8")

NAMES = """CDSVAE DSVAE MTCVAE SPYL SVGLP TCVAE Marionette ShuffleFlow Warp Model Stage Codes Clip
compare dataset evaluate load read_video reenact_files train write_video
Model.encode Model.decode Model.reenact Model.sample Model.prepare Model.save Model.forward
Model.loss_weights Model.stages Model.Settings Model.presets Model.version Model.least_batch
Model.needs_context Model.chunk_starts Model.heavy_networks Model.accepts_size Model.block_frames
Model.reenact_stream Model._draw_content Model._draw_motion MTCVAE.reconstruction
MTCVAE.blind_reenactment ShuffleFlow.frame_codes ShuffleFlow.flow_terms ShuffleFlow.features
ShuffleFlow.elbo Warp.follow Warp.reference data.DATASETS data.clips.Clips data.clips.SPLITS
models.MODELS evaluation.comparison.Comparison.latex book.experiments book.figures"""
ARGUMENTS = {
    "dataset": "name split",
    "read_video": "path size fps start stop crop",
    "write_video": "path fps sound comment",
    "train": "model data out preset steps seed device settings init val callback",
    "load": "name device cls",
    "evaluate": "model clips judge pairs seed",
    "compare": "models clips out best split pairs seed device classes options",
    "reenact_files": "model source driver out sound side_by_side",
    "Stage": "name parameters terms weights share prepare start window scattered networks repeats",
}
FLAGS = {
    "check": "--device -o --model",
    "inspect": "-o --json --set",
    "train": "-o --preset --steps --seed --device --init --config --set",
    "reenact": "-o --no-sound --side-by-side --device --cls",
    "encode": "-o --split --device --cls --set",
    "evaluate": "--json --split --pairs --seed --device --cls --set",
    "compare": "--data -o --best --json --split --pairs --seed --device --cls --set",
    "export": "-o --best --frames --part --cls",
    "reproduce": "--preset -o --dry-run --jobs --device --data --folds --steps --features "
    "--shipped --model --set",
}
LISTED = """mtcvae shuffleflow dsvae cdsvae spyl svglp tcvae marionette warp
puppets sprites s-dsprites c-dsprites dsprites moving-mnist lpc weizmann grid grid-unseen faces
talkers ckplus mug mhad taichi 3dshapes mpi3d
mtcvae-puppets mtcvae-sprites shuffleflow-puppets shuffleflow-sprites shuffleflow-s-dsprites
shuffleflow-c-dsprites marionette-puppets marionette-sprites dsvae-puppets cdsvae-puppets
spyl-puppets svglp-puppets tcvae-puppets warp-grid
shipped published path brl mtcvae-short flow-short filmed zoo leaderboard tuning tuning-c-dsprites
tuning-sprites tuning-lpc tuning-moving-mnist tuning-dsprites mtcvae-1 mtcvae-2 mtcvae-3 mtcvae-4
mtcvae-c1 mtcvae-d1 mtcvae-e1 mtcvae-f1 mtcvae-f2 mtcvae-f3 mtcvae-f4 mtcvae-f5 mtcvae-f6
mtcvae-average mtcvae-holdouts flow-2 flow-3 beyond beyond-camera beyond-prices warp-losses
warp-bodies"""
SETTINGS = """augment mixed_precision compile micro_batch validate_every optimiser learning_rate
batch size chunk order blind_weight beta beta_motion content_size motion_size contents networks
filters maps colours_only flow_jitter average_content content_chunks overlap_tail cache_flow window
alpha shuffle static features autoencoder pretraining feature_noise feature_penalty static_layers
clean_static couplings last_layer prior_couplings motion_prior components width posterior
prior_layers likelihood pixel_weight beta_content narrow information_weight contrast_weight
contrast_start bank context_frames feedback motion_from content_share units kl_weight annealing
targets content_price motion_price cutouts pose backdrop faces mouth_share edge_weight bend_weight
paint_weight"""
OPTIONS = """size frames root actions clips fold scenario labelling official held_out fps crop
labels levels content motion split_by val_share test_share rules"""
SCORES = """accuracy r2 swap_skill own_skill swaps active_units content_drift reencoding
reconstruction_mse score round_trip"""


def unaccounted(released, working):
    """Those that neither work nor appear as code in the changelog."""
    code = " ".join(re.findall(r"`([^`]+)`", CHANGELOG))
    gone = set(released.split()) - set(working)
    return {name for name in gone if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", code)}


def test_names():
    working = []
    for name in NAMES.split():
        with suppress(AttributeError, ImportError):
            pkgutil.resolve_name(f"mtclib.{name}")
            working.append(name)
    assert not unaccounted(NAMES, working)


@pytest.mark.parametrize("name", ARGUMENTS)
def test_arguments(name):
    assert not unaccounted(ARGUMENTS[name], signature(getattr(mtclib, name)).parameters)


@pytest.mark.parametrize("command", FLAGS)
def test_flags(command):
    assert not unaccounted(FLAGS[command], re.findall(r"-[\w-]+", printed(f"{command} --help")))


def test_models_data_sets_and_tables():
    assert not unaccounted(LISTED, re.findall(r"[\w-]+", printed("list")))


def test_settings():
    kinds = [Optimisation, *(cls.Settings for cls in MODELS.values())]
    assert not unaccounted(SETTINGS, (field.name for kind in kinds for field in fields(kind)))


def test_options_of_data():
    working = (name for build in DATASETS.values() for name in signature(build).parameters)
    assert not unaccounted(OPTIONS, working)


@pytest.mark.filterwarnings("ignore")
def test_scores(model, puppets, videos):
    own = mtclib.dataset(videos, fps=model.fps)
    scored = (puppets, own, mtclib.dataset("s-dsprites", "test"))
    found = [mtclib.evaluate(model, clips, pairs=2) for clips in scored]
    found.append(validator(own, pairs=2)(model))
    assert not unaccounted(SCORES, (name.split("/")[0] for scores in found for name in scores))
