"""A tiny run, and a simulated second device."""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import mtclib

CLIPS = [mtclib.dataset("puppets", size=32, frames=8)[i] for i in range(5)]
TINY = {"chunk": 3, "batch": 2}
MARIONETTE = {"window": 4, "content_size": 4, "width": 8, "batch": 2}
SMALL = {"size": 32, "chunk": 3, "maps": 4, "batch": 2, "validate_every": 0}
LOOK = {"data.crop": "letterbox", "data.fps": 15}


def train(out, model="mtcvae", data=CLIPS, steps=5, settings=TINY, device="cpu", **options):
    return mtclib.train(model, data, out, steps=steps, settings=settings, device=device, **options)


def same(a, b):
    return all(torch.equal(v, b.state_dict()[k]) for k, v in a.state_dict().items())


class OneDevice(TorchDispatchMode):
    """Refuses what CUDA refuses, with ``meta`` for the GPU. Alone, ``meta`` accepts mixtures."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        aten, checked = torch.ops.aten, (args, kwargs)
        if op.overloadpacket in (
            aten.index,
            aten.index_put,
            aten.index_put_,
            aten._index_put_impl_,
        ):
            checked = (args[0], args[2:]) if args[0].is_meta else args  # indices may be on the CPU
        tensors = [t for t in tree_leaves(checked) if isinstance(t, torch.Tensor)]
        if (
            op != aten.copy_.default
            and len({t.is_meta for t in tensors if t.ndim or t.is_meta}) > 1
        ):
            raise RuntimeError(f"{op} mixes devices")
        if op == aten._local_scalar_dense.default and args[0].is_meta:
            return 0
        if op == aten._to_copy.default and (kwargs or {}).get("device") == torch.device("cpu"):
            return torch.ones(args[0].shape) if args[0].is_meta else op(*args, **kwargs)
        return op(*args, **kwargs or {})
