import numpy as np
import pytest
from scipy import stats
from sklearn.mixture import GaussianMixture

from smlab.estimators.gmm import Mixture, Models

FEATURES = np.random.default_rng(0).normal(30, np.geomspace(5, 0.05, 12), (600, 12))


def fit_reference(features):
    """Return scikit-learn's GMM of `features`, and the equivalent `Mixture`."""
    gmm = GaussianMixture(3, covariance_type="diag", random_state=0).fit(features)
    return gmm, Mixture(gmm.weights_, gmm.means_, gmm.covariances_)


@pytest.mark.parametrize("offset", [0, 40])
def test_log_likelihoods_match_scikit_learn(offset):
    subsets = [subset + index / 20 for index, subset in enumerate(np.split(FEATURES, 3))]
    references, (speech, *scenes) = zip(*map(fit_reference, subsets), strict=True)
    models = Models(speech, dict(zip("ab", scenes, strict=True)))
    frames = FEATURES + offset
    expected, *expected_scenes = (gmm.score_samples(frames) for gmm in references)
    np.testing.assert_allclose(speech.log_likelihood(frames), expected, rtol=1e-5, atol=1e-3)
    expected_llr = expected - np.max(expected_scenes, axis=0)
    np.testing.assert_allclose(models.llr(frames), expected_llr, atol=2e-5 * abs(expected).max())


def test_overlapping_components_sum_to_single_precision():
    means, frames = np.linspace(0, 9, 48), np.linspace(-2, 11, 1001)
    mixture = Mixture(np.full(48, 1 / 48), means[:, None], np.ones((48, 1)))
    expected = np.log(stats.norm.pdf(frames[:, None], means).mean(axis=1))
    np.testing.assert_allclose(mixture.log_likelihood(frames[:, None]), expected, atol=1e-5, rtol=0)


def test_map_means_match_formula():
    gmm, mixture = fit_reference(FEATURES)
    frames = FEATURES[:50] + 0.02
    responsibilities = gmm.predict_proba(frames)
    counts = responsibilities.sum(axis=0)[:, None]
    weight = counts / (counts + 16)
    expected = weight * (responsibilities.T @ frames / counts) + (1 - weight) * gmm.means_
    np.testing.assert_allclose(mixture.map_adapted(frames).means, expected, rtol=1e-5)
