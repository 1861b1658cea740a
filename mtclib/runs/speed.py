"""Mixed precision and compilation, applied from outside so that the models stay plain.

Only a stage's ``networks`` are touched, and they return float32. So optical flow, KL terms, the
sums of the losses and log-determinants never lose precision. Chapter 15.
"""

import copy
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import is_dataclass
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_map


def native_bfloat16(device: torch.device) -> bool:
    """Whether the hardware computes in bfloat16. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def can_compile(device: torch.device) -> bool:
    """Try it: a GPU needs Triton and a card that Triton knows, and a CPU needs a C++ compiler."""
    try:
        torch.compile(lambda x: x.sin() + 1)(torch.ones(2, device=device))
    except Exception as error:
        cause = " ".join(str(error).strip().partition("\n\n")[0].split())[:200]
        warnings.warn(f"Training without compile, which fails here: {cause}", stacklevel=2)
        return False
    return True


def _float32(value: Any) -> Any:
    """Widen the bfloat16 tensors in any nest of tuples, lists, dicts and dataclasses."""

    def widen(leaf: Any) -> Any:
        if is_dataclass(leaf) and hasattr(leaf, "__dict__"):
            vars(leaf := copy.copy(leaf)).update(_float32(vars(leaf)))
        return leaf.float() if isinstance(leaf, Tensor) and leaf.dtype == torch.bfloat16 else leaf

    return tree_map(widen, value)


def _faster(network: nn.Module, device: str, half: bool, compiled: bool) -> Callable[..., Any]:
    plain = network.forward

    def mixed(*inputs: Any, **options: Any) -> Any:
        with torch.autocast(device, torch.bfloat16):
            return _float32(plain(*inputs, **options))

    fast = mixed if half else plain
    fast = torch.compile(fast, dynamic=False) if compiled else fast
    return lambda *inputs, **options: (fast if network.training else plain)(*inputs, **options)


@contextmanager
def accelerated(
    networks: Sequence[nn.Module], device: torch.device, mixed_precision: bool, compiled: bool
) -> Iterator[None]:
    """Inside, the networks train faster. In eval mode, and afterwards, they are as they were."""
    half = mixed_precision and native_bfloat16(device)
    compiled = compiled and len(networks) > 0 and can_compile(device)
    # Once glibc has freed one large block, it keeps smaller ones instead of mapping fresh pages
    # for every activation. A CPU step takes a sixth less.
    torch.empty(31 * 2**20, dtype=torch.uint8)
    with ExitStack() as undo:
        undo.callback(setattr, torch.backends.cudnn, "benchmark", torch.backends.cudnn.benchmark)
        torch.backends.cudnn.benchmark = True  # every step has the same shapes
        undo.callback(torch.set_flush_denormal, False)
        torch.set_flush_denormal(True)  # tiny gradients slow a CPU down severalfold
        if compiled:
            # Torch compiles one function at most 8 times, and then runs it plainly. Here many
            # networks share one, as do the runs of one process.
            config: Any = torch._dynamo.config
            undo.enter_context(config.patch(recompile_limit=config.accumulated_recompile_limit))
            undo.callback(torch.compiler.reset)
        for network in networks if half or compiled else ():
            vars(network)["forward"] = _faster(network, device.type, half, compiled)
            undo.callback(vars(network).pop, "forward", None)
        yield
