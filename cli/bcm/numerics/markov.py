"""Hidden Markov chains. Arrays end in (state, draw), and `previous` is each cell's predecessor from 1, or 0."""

from typing import NamedTuple

import numpy as np

from bcm.numerics.arrays import Array


class Filtered(NamedTuple):
    forecasts: Array
    """The chance of each state in each cell, given the cells before it."""
    beliefs: Array
    """And given its own too."""
    log_terms: Array
    """The density of each cell's observations, given those before it."""


class Chain(NamedTuple):
    transitions: Array
    start: Array
    previous: Array
    steps: list[Array]
    """The first cell of each series, then the second of each, and so on."""

    def filtered(self, log_emissions: Array) -> Filtered:
        """The forward algorithm (Rabiner 1989), with each step scaled to add up to 1."""
        peaks = log_emissions.max(axis=1, keepdims=True)
        beliefs = np.exp(log_emissions - peaks) * np.ones(max(self.transitions.shape[-1], self.start.shape[-1]))
        forecasts, totals = np.empty_like(beliefs), np.empty_like(beliefs[:, 0])
        for step, at in enumerate(self.steps):
            ahead = (beliefs[self.previous[at] - 1, :, None] * self.transitions).sum(axis=1) if step else self.start
            joint = beliefs[at] * ahead
            forecasts[at], totals[at] = ahead, joint.sum(axis=1)
            beliefs[at] = joint / totals[at, None]
        return Filtered(forecasts, beliefs, np.log(totals) + peaks[:, 0])

    def smoothed(self, log_emissions: Array) -> Array:
        """The chance of each state in each cell, given all the cells."""
        forecasts, chances, _ = self.filtered(log_emissions)
        for at in self.steps[:0:-1]:
            gains = np.divide(chances[at], forecasts[at], out=np.zeros_like(chances[at]), where=forecasts[at] > 0)
            chances[self.previous[at] - 1] *= (self.transitions * gains[:, None]).sum(axis=2)
        return chances

    def drawn(self, log_emissions: Array, rng: np.random.Generator) -> Array:
        """States from 0, drawn backwards from the end of each series (Chib 1996)."""
        chances = self.filtered(log_emissions).beliefs
        states, draws = np.empty(chances[:, 0].shape, np.intp), np.arange(self.transitions.shape[-1])
        for step, at in reversed(list(enumerate(self.steps))):
            states[at] = drawn_in_proportion(chances[at], rng)
            if step:
                chances[self.previous[at] - 1] *= self.transitions[:, states[at], draws].swapaxes(0, 1)
        return states

    def continued(self, known: Array, rng: np.random.Generator) -> Array:
        """States from 0. Those of the first cells are `known`, and come before the others in their series."""
        states = np.vstack([known, np.zeros((len(self.previous) - len(known), known.shape[1]))]).astype(np.intp)
        draws, ones = np.arange(self.transitions.shape[-1]), np.ones(known.shape[1])
        for step, cells in enumerate(self.steps):
            if len(at := cells[cells >= len(known)]):
                onward = self.transitions[states[self.previous[at] - 1], :, draws].swapaxes(1, 2)
                states[at] = drawn_in_proportion(onward if step else np.ones((len(at), 1, 1)) * self.start * ones, rng)
        return states


def drawn_in_proportion(weights: Array, rng: np.random.Generator) -> Array:
    """Positions from 0 along the axis before the draws."""
    below = np.cumsum(weights, axis=-2)
    point = rng.random(below[..., -1:, :].shape) * below[..., -1:, :]
    return np.asarray((point >= below[..., :-1, :]).sum(axis=-2))


def long_run_shares(transitions: Array, start: Array) -> Array:
    """Staying put half the time leaves the shares as they are, and keeps a periodic chain from cycling."""
    lazy = np.moveaxis(transitions, -1, 0) / 2 + np.eye(len(start)) / 2
    for _ in range(30):  # chosen: a billion steps
        lazy = lazy @ lazy
        lazy /= lazy.sum(axis=2, keepdims=True)
    return np.asarray((start.T[:, None] @ lazy)[:, 0].T)
