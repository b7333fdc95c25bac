"""An architecture of your own: a plain GRU."""

from torch import nn

from recwarden.models.network import Network, pick


class GRU(Network):
    title = "GRU"

    def __init__(self, shape):
        super().__init__(shape)
        self.gru = nn.GRU(shape.width, shape.width, batch_first=True)
        self.norm = nn.LayerNorm(shape.width)

    def forward(self, tokens, lengths, places):
        return self.norm(pick(self.gru(self.embed(tokens) * self.shape.width**0.5)[0], places))
