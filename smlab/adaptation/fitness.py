"""Fitness functions, including the three tasks of the tasks paper.

Calling a fitness on a population evaluates it from a table. `exact` filters the clips with a bank.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial, reduce

import numpy as np
lazy import joblib

from smlab._core import FloatArray, IntArray, ProgressCallback, SmlabError
from smlab._core.parallel import limit_blas_threads, parallel_map
from smlab._core.validation import check_type
from smlab.adaptation.responses import compute_width_weights, iter_node_responses, refine_table
from smlab.adaptation.space import TASKS_SPACE, SearchSpace, check_genes
from smlab.adaptation.table import ResponseTable, split_batches
from smlab.estimators.gmm import Models
from smlab.mapping.features import compute_clip_rsfs
from smlab.mapping.gabor import DEFAULT_BANK, GaborBank, resolve_bank
from smlab.mapping.spectrogram import Spectrogram, stack_spectrograms
from smlab.metrics import d_prime

_MIN_PARALLEL_FRAMES = 600  # with fewer, the interpreter takes most of the time, and holds the GIL
_MAX_THREADS = 4  # a generation has about 24 new members, and the GIL limits further scaling


class Fitness(ABC):
    """The objective of a search.

    Calling it with genes of shape (member, filter, 4) returns one value per member.

    Attributes
    ----------
    label : str
        Name of the value, for plots.
    sign : {1, -1}
        1 if higher values are better, and −1 if lower values are.
    space : SearchSpace
        The values that the genes index.
    base_bank : GaborBank
        The bank to which `space` is relative.
    """

    label = "fitness"
    sign = 1
    space: SearchSpace
    base_bank = DEFAULT_BANK

    def __call__(self, population: IntArray) -> FloatArray:
        return np.array([self.exact(self.space.bank(g, self.base_bank)) for g in population])

    @abstractmethod
    def exact(self, bank: GaborBank) -> float:
        """Evaluate one bank by filtering, without the table's interpolation.

        Parameters
        ----------
        bank : GaborBank
            Filters at the rates and scales of `base_bank`, with any parameters.

        Returns
        -------
        float
            The fitness value.
        """


class FunctionFitness(Fitness):
    """A fitness that maximises a plain function of a bank."""

    def __init__(
        self, function: Callable[[GaborBank], float], space: SearchSpace, bank: GaborBank | None
    ) -> None:
        self._function, self.base_bank = function, resolve_bank(bank)
        self.space = check_type("space", space, SearchSpace)

    def exact(self, bank: GaborBank) -> float:
        return float(self._function(bank))


class ModelFitness(Fitness):
    """A fitness computed from the fixed models. A subclass defines `label` and `measure`.

    Parameters
    ----------
    models : Models
        The fixed GMMs, such as a detector's `models`.
    *tables : ResponseTable
        One table per argument of `measure`, all for the same search space and base bank.
    """

    def __init__(self, models: Models, *tables: ResponseTable) -> None:
        self.models, self.tables = check_type("models", models, Models), tables
        spaces = {(check_type("table", t, ResponseTable).space, t.base_bank) for t in tables}
        if len(spaces) != 1:
            raise SmlabError("tables must be one or more, all with the same space and bank.")
        self.space, self.base_bank = spaces.pop()

    @abstractmethod
    def measure(self, *features: FloatArray) -> float:
        """Compute the value of one bank from its features.

        Parameters
        ----------
        *features : ndarray of shape (frame, feature)
            The bank's features on each table.

        Returns
        -------
        float
            The fitness value.
        """

    def __call__(self, population: IntArray) -> FloatArray:
        def measure_members(members: IntArray) -> list[float]:
            features = (table.features(members) for table in self.tables)
            return list(map(self.measure, *features, strict=True))

        with limit_blas_threads():
            if (thread_count := min(self._count_threads(), len(population))) < 2:
                return np.array(measure_members(population))
            # `parallel_map` polls every 10 ms, which is about as long as a generation takes.
            with ThreadPoolExecutor(thread_count) as executor:
                parts = np.array_split(population, thread_count)
                return np.concatenate(list(executor.map(measure_members, parts)))

    def exact(self, bank: GaborBank) -> float:
        return self.measure(*(table.filter_clips(bank) for table in self.tables))

    def _count_threads(self) -> int:
        """Return how many threads to use. A `measure` defined elsewhere may not be thread-safe."""
        backend, job_count = joblib.parallel.get_active_backend()
        is_small = sum(table.frame_count for table in self.tables) < _MIN_PARALLEL_FRAMES
        if is_small or backend.nesting_level or self.measure.__module__ != __name__:
            return 1
        return min(joblib.effective_n_jobs(job_count or -1), _MAX_THREADS)


class Discrimination(ModelFitness):
    """DIS (equation 6): d′ between the log-likelihood ratios of noisy speech and of non-speech.

    Parameters
    ----------
    models : Models
        The fixed GMMs, such as a detector's `models`.
    *tables : ResponseTable
        The table of noisy speech, then the table of non-speech.
    """

    label = "d′"

    def measure(self, *features: FloatArray) -> float:
        speech, nonspeech = map(self.models.llr, features)
        return d_prime(speech, nonspeech)


class SpeechLikelihood(ModelFitness):
    """DET (equation 4): the mean log-likelihood of noisy speech under the clean speech model.

    The paper averages likelihoods. They underflow and one clip dominates their mean, so this
    averages their logarithms.

    Parameters
    ----------
    models : Models
        The fixed GMMs, such as a detector's `models`.
    *tables : ResponseTable
        The table of noisy speech. Any further table is ignored.
    """

    label = "mean log-likelihood"

    def measure(self, *features: FloatArray) -> float:
        speech = features[0]
        return float(self.models.speech.log_likelihood(speech).mean(dtype=float))


class Enhancement(Fitness):
    """ENH (equation 3): the mean squared distance from the RSFs of noisy clips to clean ones.

    The clean RSFs use the base bank. The distance is a sum over filters, so each filter's term is
    tabulated separately and the exact optimum is known.

    Parameters
    ----------
    clean, noisy : ndarray of shape (clip, time, 128) or sequence of Spectrogram
        Spectrograms of the same speech without and with the distortion.
    space : SearchSpace, default TASKS_SPACE
        The parameter values to tabulate.
    bank : GaborBank, optional
        The base bank. The default is the papers' bank.
    progress : callable, optional
        Called with the number of completed batches and their total.
    """

    label = "distance to clean speech"
    sign = -1

    def __init__(
        self,
        clean: FloatArray | Iterable[Spectrogram],
        noisy: FloatArray | Iterable[Spectrogram],
        space: SearchSpace = TASKS_SPACE,
        *,
        bank: GaborBank | None = None,
        progress: ProgressCallback | None = None,
    ) -> None:
        references, axes = stack_spectrograms(clean)
        self._noisy, self._axes = stack_spectrograms(noisy)
        if (references.shape, axes) != (self._noisy.shape, self._axes):
            raise SmlabError(
                "clean and noisy must have the same shape and settings, got shapes "
                f"{references.shape} and {self._noisy.shape}."
            )
        self.space, self.base_bank = check_type("space", space, SearchSpace), resolve_bank(bank)
        self._batches = split_batches(references)
        targets = parallel_map(
            lambda b: compute_clip_rsfs(references[b], bank, axes), self._batches
        )
        self._targets = np.concatenate(list(targets))

        def fill_table(node_count: int) -> None:
            sum_distances = partial(self._sum_distances, node_count)
            totals = parallel_map(sum_distances, self._batches, progress=progress)
            self._terms = reduce(np.add, totals) / len(references)

        def compute_both_values(genes: IntArray) -> tuple[FloatArray, float]:
            return self(genes[None]), self.exact(space.bank(genes, bank))

        refine_table(fill_table, compute_both_values, space, self.base_bank)

    def __call__(self, population: IntArray) -> FloatArray:
        genes = np.moveaxis(check_genes(population, self.space, self.base_bank), -1, 0)
        return self._terms[np.arange(len(self._terms)), *genes].sum(axis=-1)

    def exact(self, bank: GaborBank) -> float:
        errors = (
            compute_clip_rsfs(self._noisy[batch], bank, self._axes) - self._targets[batch]
            for batch in self._batches
        )
        return sum(float(np.square(error).sum(dtype=float)) for error in errors) / len(self._noisy)

    def optimum(self) -> IntArray:
        """Find the best member of the search space, filter by filter.

        Returns
        -------
        ndarray of int, of shape (filter, 4)
            Its genes.
        """
        best = self._terms.reshape(len(self._terms), -1).argmin(axis=1)
        return np.column_stack(np.unravel_index(best, self._terms.shape[1:]))

    def _sum_distances(self, node_count: int, batch: slice) -> FloatArray:
        """Return (filter, σt, σf, θ, α): Σ (clean − α noisy)², expanded into inner products."""
        space, bank, noisy = self.space, self.base_bank, self._noisy[batch]
        targets = self._targets[batch].reshape(len(noisy), len(bank), -1)
        all_weights, gain = compute_width_weights(space, bank, node_count), np.array(space.gain)
        terms, whole_clip = np.empty((len(bank), *space.sizes)), (np.array([0]), noisy.shape[1])
        responses = iter_node_responses(noisy, self._axes, space, bank, *whole_clip, node_count)
        for index, means in responses:
            target, weights = targets[:, index].ravel().astype(float), all_weights[index]
            nodes = means.reshape(*means.shape[:2], -1).astype(float)
            cross = np.einsum("tfn,an->tfa", weights, nodes @ target)[..., None]
            power = np.einsum("tfn,anm,tfm->tfa", weights, nodes @ nodes.mT, weights)[..., None]
            terms[index] = target @ target - 2 * gain * cross + gain**2 * power
        return terms
