"""The response table, with which a search evaluates a bank without filtering any audio.

Filters do not interact and the TSVD is linear. A bank's features are therefore a weighted sum of
one table row per filter, each multiplied by the filter's gain.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from smlab._core import FloatArray, IntArray, ProgressCallback, SmlabError
from smlab._core.parallel import parallel_map, scale_progress
from smlab._core.validation import check_type
from smlab.adaptation.responses import compute_width_weights, iter_node_responses, refine_table
from smlab.adaptation.space import DETECTION_SPACE, SearchSpace, check_genes
from smlab.audio import Sound
from smlab.estimators.projection import Projection
from smlab.mapping.features import compute_window_rsfs
from smlab.mapping.gabor import GaborBank, resolve_bank
from smlab.mapping.pooling import WINDOW, count_window_frames
from smlab.mapping.spectrogram import Spectrogram, SpectrogramSettings, stack_spectrograms

MAX_BYTES = 8 * 10**9  # the paper's 800 clips take 145 MB
_BATCH_SIZE = 32  # clips
_PROBE_CLIP_COUNT = 16
_CACHED_ROWS_PER_FILTER = 5


def split_batches(clips: FloatArray) -> list[slice]:
    """Return the slices that divide `clips` into batches for parallel work."""
    return [slice(first, first + _BATCH_SIZE) for first in range(0, len(clips), _BATCH_SIZE)]


class ResponseTable:
    """The projected responses of equally long clips to every filter of a search space.

    Parameters
    ----------
    spectrograms : ndarray of shape (clip, time, 128) or sequence of Spectrogram
        The clips. An array, as from `clip_spectrograms`, is taken to have the default axes.
    projection : Projection
        The fixed map from RSF frames to features, such as a detector's `projection`.
    space : SearchSpace, default DETECTION_SPACE
        The parameter values to tabulate.
    bank : GaborBank, optional
        The base bank, to which `space` is relative. The default is the papers' bank.
    window : float, default 0.5
        A clip gives one frame for each whole window of this many seconds.
    whole_clip : bool, default False
        Whether each clip gives a single frame instead, as in the tasks paper.
    progress : callable, optional
        Called with the number of completed batches and their total.

    Examples
    --------
    >>> clips = smlab.short_clips(smlab.load_corpus("starter"), 2, rng=0)
    >>> projection = smlab.load_detector("original").projection
    >>> space = smlab.TASKS_SPACE.only("gain")
    >>> table = smlab.ResponseTable(smlab.clip_spectrograms(clips.noisy), projection, space)
    >>> next(table.features([space.default])).shape
    (4, 96)
    """

    def __init__(
        self,
        spectrograms: FloatArray | Iterable[Spectrogram],
        projection: Projection,
        space: SearchSpace = DETECTION_SPACE,
        *,
        bank: GaborBank | None = None,
        window: float = WINDOW,
        whole_clip: bool = False,
        progress: ProgressCallback | None = None,
    ) -> None:
        self.spectrograms, self.axes = stack_spectrograms(spectrograms)
        self.projection = check_type("projection", projection, Projection)
        self.space, self.base_bank = check_type("space", space, SearchSpace), resolve_bank(bank)
        self._check_bank(self.base_bank)
        length = self.spectrograms.shape[1]
        self._window = length if whole_clip else min(count_window_frames(window, self.axes), length)
        self._starts = np.arange(length // self._window) * self._window
        self.frame_count = len(self.spectrograms) * len(self._starts)

        def compute_both_values(genes: IntArray) -> tuple[FloatArray, FloatArray]:
            exact = self._filter_batch(space.bank(genes, self.base_bank), slice(_PROBE_CLIP_COUNT))
            return next(self.features(genes[None]))[: len(exact)], exact

        refine_table(
            partial(self._fill_table, progress=progress), compute_both_values, space, self.base_bank
        )

    def features(self, population: IntArray) -> Iterator[FloatArray]:
        """Look up the features of each member of a population.

        Parameters
        ----------
        population : array_like of int, of shape (member, filter, 4)
            The genes.

        Yields
        ------
        ndarray of shape (frame, feature)
            One member's features, within 2% of those of `filter_clips`.
        """
        rows = np.empty((len(self.base_bank), self._values.shape[-1]), np.float32)
        gains, loaded_genes = np.array(self.space.gain, np.float32), np.full((len(rows), 3), -1)
        for genes in check_genes(population, self.space, self.base_bank):
            # The members of a population are similar, so most rows carry over from the last one.
            for i in np.flatnonzero((genes[:, :3] != loaded_genes).any(axis=1)).tolist():
                rows[i] = self._interpolate_row(i, *genes[i, :3].tolist())
            loaded_genes = genes[:, :3]
            features = (self.projection.filter_basis * gains[genes[:, 3]]) @ rows
            yield features.reshape(-1, self.frame_count).T

    def filter_clips(self, bank: GaborBank) -> FloatArray:
        """Compute the features of any bank by filtering the clips.

        Parameters
        ----------
        bank : GaborBank
            Filters at the rates and scales of the base bank, with any parameters.

        Returns
        -------
        ndarray of shape (frame, feature)
            The features, clip by clip.
        """
        self._check_bank(bank)
        batches = split_batches(self.spectrograms)
        return np.concatenate(list(parallel_map(partial(self._filter_batch, bank), batches)))

    def _interpolate_row(self, index: int, sigma_t: int, sigma_f: int, theta: int) -> FloatArray:
        """Return one filter's responses at unit gain. Recent rows are cached."""
        if (row := self._rows.get(key := (index, sigma_t, sigma_f, theta))) is None:
            if len(self._rows) > _CACHED_ROWS_PER_FILTER * len(self._values):
                self._rows.clear()
            row = self._weights[index, sigma_t, sigma_f] @ self._values[index, theta]
            self._rows[key] = row
        return row

    def _filter_batch(self, bank: GaborBank, batch: slice) -> FloatArray:
        """Return (frame, feature) for one batch of clips."""
        options: Any = {"basis": self.projection.frequency, "axes": self.axes}
        clips = self.spectrograms[batch]
        means = compute_window_rsfs(clips, bank, self._starts, self._window, **options)
        return np.concatenate(self.projection.project_filters(means))

    def _check_bank(self, bank: GaborBank) -> None:
        """Raise an error unless the projection takes the RSF frames that `bank` gives."""
        bases = self.projection.rate, self.projection.scale, self.projection.frequency
        shape = (*check_type("bank", bank, GaborBank).shape, self.axes.channel_count)
        if (expected := tuple(map(len, bases))) != shape:
            raise SmlabError(
                f"projection takes RSF frames of shape {expected}, but the bank and the "
                f"spectrograms give {shape}. Pass the bank on which it was fitted as bank=."
            )

    def _fill_table(self, node_count: int, progress: ProgressCallback | None) -> None:
        """Fill the table, of shape (filter, θ, node, component, clip, window)."""
        self._weights = compute_width_weights(self.space, self.base_bank, node_count)
        rows = len(self.base_bank), len(self.space.theta), self._weights.shape[-1]
        basis = self.projection.frequency
        shape = (*rows, basis.shape[1], len(self.spectrograms), len(self._starts))
        if (byte_count := 4 * np.prod(shape)) > MAX_BYTES:
            raise SmlabError(
                f"This table takes {byte_count / 1e9:.0f} GB, and the limit is "
                f"{MAX_BYTES / 1e9:.0f} GB. Use fewer clips."
            )
        values = np.empty(shape, np.float32)
        options = self.axes, self.space, self.base_bank, self._starts, self._window, node_count

        def tabulate_batch(clips: FloatArray) -> FloatArray:
            responses = dict(iter_node_responses(clips, *options, basis))
            return np.moveaxis(np.stack([responses[index] for index in sorted(responses)]), -1, 3)

        batches = split_batches(self.spectrograms)
        clips = [self.spectrograms[batch] for batch in batches]
        parts = parallel_map(tabulate_batch, clips, progress=progress)
        for part, batch in zip(parts, batches, strict=True):
            values[..., batch, :] = part
        self._values = values.reshape(*rows, -1)
        self._rows: dict[tuple[int, ...], FloatArray] = {}


def build_response_tables(
    clip_sets: Sequence[FloatArray],
    projection: Projection,
    space: SearchSpace = DETECTION_SPACE,
    *,
    settings: SpectrogramSettings | None = None,
    progress: ProgressCallback | None = None,
    **table_options: Any,
) -> list[ResponseTable]:
    """Build one table per (clip, sample) array of `clip_sets`, at the rate of `settings`."""
    settings = settings or SpectrogramSettings()
    rate = settings.sample_rate
    return [
        ResponseTable(
            (settings.compute(Sound(clip, rate, target_rate=rate)) for clip in clips),
            projection,
            space,
            progress=scale_progress(progress, index, len(clip_sets)),
            **table_options,
        )
        for index, clips in enumerate(clip_sets)
    ]
