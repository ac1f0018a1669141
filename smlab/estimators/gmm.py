"""Gaussian mixtures with diagonal covariances, and the log-likelihood ratio between them.

Equations 5 and 7 of Bellur and Elhilali (2017). Logarithms are natural.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from smlab._core import FloatArray, IntArray
from smlab._core.jit import jit_compile

RELEVANCE_FACTOR = 16  # weight of the prior mean in a MAP update, in frames
_MIN_EXPONENT = np.float32(-25)  # smaller terms of a sum are negligible in single precision
_EXP_COEFFICIENTS = tuple(map(np.float32, (1 / 24, 1 / 6, 1 / 2, 1, 1)))


@dataclass(frozen=True, eq=False, repr=False)
class Mixture:
    """A Gaussian mixture model (GMM) with diagonal covariances.

    Parameters
    ----------
    weights : ndarray of shape (component,)
        The mixing weights, which sum to 1.
    means, variances : ndarray of shape (component, feature)
        The parameters of each Gaussian.
    """

    weights: FloatArray
    means: FloatArray
    variances: FloatArray

    def log_likelihood(self, features: FloatArray) -> FloatArray:
        """Compute the log-likelihood of each frame.

        Parameters
        ----------
        features : ndarray of shape (frame, feature)
            The frames to score.

        Returns
        -------
        ndarray of shape (frame,)
            The logarithm of the mixture's density.
        """
        return Models(self, {}).log_likelihoods(features)[0]

    def map_adapted(self, features: FloatArray, *, relevance: float = RELEVANCE_FACTOR) -> Self:
        """Return a copy with maximum a posteriori (MAP) means (Gauvain and Lee 1994).

        Parameters
        ----------
        features : ndarray of shape (frame, feature)
            The adaptation data.
        relevance : float, default 16
            The weight of each prior mean, in frames.

        Returns
        -------
        Mixture
            The same weights and variances with updated means.
        """
        log_joint = Models(self, {})._compute_log_joint(features)
        responsibilities = np.exp(log_joint - log_joint.max(axis=0), dtype=float)
        responsibilities /= responsibilities.sum(axis=0)
        counts = responsibilities.sum(axis=1, keepdims=True)
        means = (responsibilities @ features + relevance * self.means) / (counts + relevance)
        return replace(self, means=means)


@dataclass(frozen=True, eq=False, repr=False)
class Models:
    """The GMM of clean speech and the cohort of non-speech GMMs.

    Parameters
    ----------
    speech : Mixture
        The model of the target class.
    cohort : mapping of str to Mixture
        One model per scene.
    """

    speech: Mixture
    cohort: Mapping[str, Mixture]

    def llr(self, features: FloatArray) -> FloatArray:
        """Compute the log-likelihood ratio (LLR) of speech against the most likely scene.

        Parameters
        ----------
        features : ndarray of shape (frame, feature)
            The frames to score.

        Returns
        -------
        ndarray of shape (frame,)
            Positive where speech is more likely than every scene.
        """
        log_likelihoods = self.log_likelihoods(features)
        return log_likelihoods[0] - log_likelihoods[1:].max(axis=0)

    def log_likelihoods(self, features: FloatArray) -> FloatArray:
        """Compute the log-likelihood of each frame under each model.

        Parameters
        ----------
        features : ndarray of shape (frame, feature)
            The frames to score.

        Returns
        -------
        ndarray of shape (model, frame)
            Rows in the order of `mixtures`.
        """
        counts = np.array([len(gmm.weights) for gmm in self.mixtures])
        maxima, sums = _sum_exponentials(self._compute_log_joint(features), counts)
        return maxima + np.log(sums)

    def map_adapted(self, speech: FloatArray, nonspeech: FloatArray | None = None) -> Self:
        """Return a copy with MAP-adapted means.

        Parameters
        ----------
        speech : ndarray of shape (frame, feature)
            Adaptation data for the speech model.
        nonspeech : ndarray of shape (frame, feature), optional
            Adaptation data for the cohort. Each frame updates its most likely scene.

        Returns
        -------
        Models
            The adapted models.
        """
        cohort = dict(self.cohort)
        if nonspeech is not None:
            scene_indices = self.log_likelihoods(nonspeech)[1:].argmax(axis=0)
            for index, (scene, mixture) in enumerate(self.cohort.items()):
                cohort[scene] = mixture.map_adapted(nonspeech[scene_indices == index])
        return replace(self, speech=self.speech.map_adapted(speech), cohort=cohort)

    @property
    def mixtures(self) -> list[Mixture]:
        """The speech model, followed by the models of the cohort."""
        return [self.speech, *self.cohort.values()]

    def _compute_log_joint(self, features: FloatArray) -> FloatArray:
        """Return log weight + log density, of shape (component of any model, frame)."""
        # A Gaussian's log density is quadratic, so one product with 1, x and x² gives them all.
        center, coefficients = self._quadratic_form
        powers = np.empty((1 + 2 * len(center), len(features)), np.float32)
        powers[0] = 1
        linear = np.subtract(features.T, center[:, None], out=powers[1 : 1 + len(center)])
        np.square(linear, out=powers[1 + len(center) :])
        return coefficients @ powers

    @cached_property
    def _quadratic_form(self) -> tuple[FloatArray, FloatArray]:
        """The origin of x, and each component's coefficients of 1, x and x²."""
        weights = np.concatenate([gmm.weights for gmm in self.mixtures], dtype=float)
        means = np.concatenate([gmm.means for gmm in self.mixtures], dtype=float)
        variances = np.concatenate([gmm.variances for gmm in self.mixtures], dtype=float)
        # Centring keeps the terms small, so single precision is sufficient.
        center = means.mean(axis=0).astype(np.float32)
        means -= center
        offsets = (means**2 / variances + np.log(2 * np.pi * variances)).sum(axis=1) / 2
        columns = [np.log(weights) - offsets, means / variances, -0.5 / variances]
        return center, np.column_stack(columns).astype(np.float32)


@jit_compile(fastmath=False)
def _sum_exponentials(terms: FloatArray, counts: IntArray) -> tuple[FloatArray, FloatArray]:
    """Return the maximum m and Σ exp(term − m) of each group of `counts` consecutive rows."""
    maxima = np.empty((len(counts), terms.shape[1]), np.float32)
    sums, first = np.empty_like(maxima), 0
    for group in range(len(counts)):
        maximum, total = maxima[group], sums[group]
        for t in range(len(total)):
            maximum[t], total[t] = terms[first, t], 0
        for row in range(first + 1, first + counts[group]):
            for t in range(len(total)):
                maximum[t] = max(maximum[t], terms[row, t])
        for row in range(first, first + counts[group]):
            for t in range(len(total)):
                # exp(32 x) is the 32nd power of a Taylor series, which vectorises, unlike math.exp.
                x = max(terms[row, t] - maximum[t], _MIN_EXPONENT) / np.float32(32)
                series = np.float32(0)
                for coefficient in _EXP_COEFFICIENTS:
                    series = series * x + coefficient
                for _ in range(5):
                    series *= series
                total[t] += series
        first += counts[group]
    return maxima, sums
