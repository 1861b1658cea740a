# The public interface. __init__.py reads this file, and so do editors and type checkers.

from .data import dataset as dataset
from .data.clips import Clip as Clip
from .evaluation.comparison import compare as compare
from .evaluation.evaluate import evaluate as evaluate
from .evaluation.probing import probe as probe
from .model import Codes as Codes
from .model import Model as Model
from .model import Stage as Stage
from .models.baselines.contrastive import CDSVAE as CDSVAE
from .models.baselines.contrastive import SPYL as SPYL
from .models.baselines.dsvae import DSVAE as DSVAE
from .models.baselines.svglp import SVGLP as SVGLP
from .models.baselines.tcvae import TCVAE as TCVAE
from .models.marionette import Marionette as Marionette
from .models.mtcvae import MTCVAE as MTCVAE
from .models.shuffleflow import ShuffleFlow as ShuffleFlow
from .portrait.warp import Warp as Warp
from .runs.reenactment import reenact_files as reenact_files
from .runs.saving import load as load
from .trainer import train as train
from .video.read import read_video as read_video
from .video.write import write_video as write_video

__version__: str
