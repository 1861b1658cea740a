"""Split a video into who is in it and what they do, and swap the two.

The names in ``__init__.pyi`` are the public interface. Submodules are for reading.
"""

import lazy_loader

__version__ = "0.3.0"

# Names are imported on first use, so that `import mtclib` and `--help` do not wait for torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
