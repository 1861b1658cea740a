"""Learned priors over sequences ``(B, T, D)``. Chapter 9.

Calling one gives each sequence's log-density ``(B,)``. Its ``sample`` takes standard normal noise.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mtclib.nn.flows import Coupling, Flow
from mtclib.nn.gaussian import Gaussian, log_standard_normal, noise


class FlowPrior(nn.Module):
    """Each step is independent: ``log p(x) = log N(G(x); 0, I) + log |det G'|``, for a flow G."""

    def __init__(self, units: int, couplings: int, width: int) -> None:
        super().__init__()
        self.flow = Flow(Coupling(units, 0, width) for _ in range(couplings))

    def forward(self, x: Tensor) -> Tensor:
        base, log_det = self.flow(x, x[..., :0])
        return log_standard_normal(base).sum(1) + log_det

    def sample(self, epsilon: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Turn standard normal ``epsilon`` into a sample of the same shape."""
        return self.flow.inverse(epsilon, epsilon[..., :0])


class LSTMPrior(nn.Module):
    """``p(x) = Π_t N(x_t; μ_t, σ_t²)``, where an LSTM reads μ_t and σ_t from the steps before."""

    def __init__(self, units: int, width: int, layers: int = 1) -> None:
        super().__init__()
        self.lstm = nn.LSTM(units, width, layers, batch_first=True)
        self.top = nn.Linear(width, 2 * units)

    def forward(self, x: Tensor) -> Tensor:
        return self.predict(x).log_density(x).sum(1)

    def predict(self, x: Tensor) -> Gaussian:
        """The distribution of each step, given those of ``x`` before it."""
        past, _ = self.lstm(F.pad(x, (0, 0, 1, -1)))
        return Gaussian(*self.top(past).chunk(2, -1))

    def sample(self, epsilon: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Turn standard normal ``epsilon`` into a sample of the same shape."""
        steps, state = [torch.zeros_like(epsilon[:, :1])], None
        for step_noise in epsilon.split(1, 1):
            past, state = self.lstm(steps[-1], state)
            mean, log_variance = self.top(past).chunk(2, -1)
            steps.append(mean + (log_variance / 2).exp() * step_noise)
        return torch.cat(steps[1:], 1)


class MixturePrior(nn.Module):
    """One of a few equally likely trajectories, plus ``N(0, I)``. Each loops after ``length``.

    It can remember a routine for the few nats that choose it, but nothing about who performs it.
    """

    def __init__(self, units: int, length: int, components: int) -> None:
        super().__init__()
        self.shape = components, length, units
        self.means = nn.Parameter(torch.zeros(components * length * units))  # flat, for Adam

    def trajectories(self, frames: int) -> Tensor:
        return self.means.view(self.shape)[:, torch.arange(frames) % self.shape[1]]

    def forward(self, x: Tensor) -> Tensor:
        each = log_standard_normal(x[:, None] - self.trajectories(x.shape[1])).sum(2)
        return each.logsumexp(1) - x.new_tensor(self.shape[0]).log()

    def sample(self, epsilon: Tensor, generator: torch.Generator | None = None) -> Tensor:
        """Turn standard normal ``epsilon`` into a sample of the same shape."""
        chosen = noise((len(epsilon), self.shape[0]), epsilon, generator).argmax(1)
        return self.trajectories(epsilon.shape[1])[chosen] + epsilon

    @torch.no_grad()
    def start(self, x: Tensor) -> None:
        """Begin at k-means clusters of how the sequences ``x`` move about their own means."""
        moves = (x - x.mean(1, keepdim=True)).flatten(1)

        def nearest(centres: Tensor) -> tuple[Tensor, Tensor]:
            distances, index = torch.cdist(moves, centres).min(1)
            members = F.one_hot(index, len(centres)).T.to(x)
            return distances, members / members.sum(1, keepdim=True).clamp(min=1)

        trials = []
        for first in moves[:20]:
            centres = first[None]
            for _ in range(self.shape[0] - 1):  # each new centre is drawn from the distant ones
                far = torch.multinomial(nearest(centres)[0].cpu() ** 4 + 1e-12, 1)
                centres = torch.cat([centres, moves[far]])
            for _ in range(10):
                centres = nearest(centres)[1] @ moves
            trials.append(nearest(centres))
        _, members = min(trials, key=lambda trial: float(trial[0].square().sum()))
        self.means.copy_((members @ x.flatten(1)).flatten())
