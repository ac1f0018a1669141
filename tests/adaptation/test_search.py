import threading

import joblib
import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import smlab
from smlab.adaptation.genetic import crossover, mutate, select


@pytest.fixture(scope="module")
def detector():
    return smlab.load_detector("original")


@pytest.fixture(scope="module")
def spectrograms(starter):
    """The spectrograms of clean speech, of noisy speech and of non-speech."""
    return [smlab.clip_spectrograms(clips) for clips in smlab.short_clips(starter, 18, rng=0)]


@pytest.fixture(scope="module")
def enhancement(spectrograms):
    return smlab.Enhancement(*spectrograms[:2])


def draw_population(member_count):
    return np.random.default_rng(0).integers(7, size=(member_count, 60, 4))


def test_search_spaces_match_papers():
    lowest = smlab.DETECTION_SPACE.bank(np.zeros((60, 4), int)).filter(-4, 2)
    assert lowest == smlab.GaborFilter(-4, 2, 1 / (1.4 * 4), 1 / (1.4 * 2), -4.5, 0.7)
    highest = smlab.TASKS_SPACE.bank(np.full((60, 4), 6)).filter(8, 1)
    assert highest == smlab.GaborFilter(8, 1, 1 / (2.5 * 8), 1 / 2.5, 3, 1.5)
    for space in smlab.DETECTION_SPACE, smlab.TASKS_SPACE, smlab.TASKS_SPACE.only("theta"):
        assert space.bank(space.default) == smlab.GaborBank()


def test_enhancement_matches_equation_3(enhancement, spectrograms):
    population = draw_population(1)
    bank = smlab.TASKS_SPACE.bank(population[0])
    distances = [
        np.sum((smlab.clip_rsf(clean).values - smlab.clip_rsf(noisy, bank).values) ** 2)
        for clean, noisy in zip(*spectrograms[:2], strict=True)
    ]
    assert enhancement.exact(bank) == pytest.approx(np.mean(distances), rel=1e-4)
    assert enhancement(population)[0] == pytest.approx(np.mean(distances), rel=0.02)


@pytest.mark.parametrize("seed", range(3))
def test_search_approaches_enhancement_optimum(enhancement, seed):
    search = smlab.Search(enhancement, rng=seed).run()
    banks = smlab.GaborBank(), search.bank, enhancement.space.bank(enhancement.optimum())
    default, actual, optimum = map(enhancement.exact, banks)
    assert (default - actual) / (default - optimum) >= 0.9
    assert search.done
    assert search.history.best[-27] > search.history.best[-26] == search.history.best[-1]


def test_search_increases_d_prime_and_likelihood(detector, spectrograms):
    tables = [smlab.ResponseTable(clips, detector.projection) for clips in spectrograms[1:]]
    fitness = smlab.Discrimination(detector.models, *tables)
    search = smlab.Search(fitness).run(60)
    assert fitness.exact(search.bank) > 1.15 * fitness.exact(smlab.GaborBank()) > 0
    assert search.history.best == sorted(search.history.best)
    fitness = smlab.SpeechLikelihood(detector.models, tables[0])
    assert fitness.exact(smlab.Search(fitness).run(60).bank) > fitness.exact(smlab.GaborBank())


def test_search_maximizes_plain_function_relative_to_base_bank():
    base = smlab.GaborBank(rates=(-7, 3), scales=(1.5,), theta=10, gain=2)
    space = smlab.SearchSpace((1, 2), (2,), (-5, 0, 5), (0.5, 1, 2))

    def compute_fitness(bank):
        return -np.sum((bank.gain - [[1], [4]]) ** 2 + (bank.theta - 15) ** 2 + bank.sigma_t)

    search = smlab.Search(compute_fitness, space=space, bank=base, mutation=0.2).run()
    assert search.bank == smlab.GaborBank(rates=(-7, 3), scales=(1.5,), theta=15, gain=[[1], [4]])
    history = search.history.to_xarray()
    assert history.default == compute_fitness(base)
    assert history.best.sel(generation=len(search.history)) == compute_fitness(search.bank)


def test_non_finite_fitness_is_refused():
    with pytest.raises(smlab.SmlabError, match="NaN"):
        smlab.Search(lambda bank: np.nan, population=3)


def test_step_equals_run_with_same_seed(enhancement):
    stepped = smlab.Search(enhancement, rng=1)
    assert (stepped.population[0] == smlab.TASKS_SPACE.default).all()
    for _ in range(19):
        stepped.step()
    assert stepped.history.best == smlab.Search(enhancement, rng=1).run(20).history.best
    assert stepped.bank != smlab.Search(enhancement, rng=2).run(20).bank


def test_fitness_is_independent_of_thread_count(detector, spectrograms):
    space, values = smlab.DETECTION_SPACE.only("gain"), []
    # With fewer clips, BLAS would not split the matrix products between threads.
    clips = [np.tile(each, (11, 1, 1)) for each in spectrograms[1:]]
    tables = [smlab.ResponseTable(each, detector.projection, space) for each in clips]
    for thread_count in 1, 2:
        with threadpool_limits(thread_count), joblib.parallel_config(n_jobs=thread_count):
            fitness = smlab.Discrimination(detector.models, *tables)
            values.append(fitness(draw_population(5) % space.sizes))
    np.testing.assert_array_equal(*values)

    class ThreadIdentifier(smlab.Discrimination):
        def measure(self, *features):
            return threading.get_ident()

    with joblib.parallel_config(n_jobs=2):
        identifiers = ThreadIdentifier(detector.models, *tables)(draw_population(5) % space.sizes)
    assert identifiers.tolist() == [threading.get_ident()] * 5


def test_fitness_of_member_is_independent_of_population(detector, spectrograms):
    space = smlab.DETECTION_SPACE.only("sigma_t", "gain")
    tables = [smlab.ResponseTable(s[:2], detector.projection, space) for s in spectrograms[1:]]
    fitness = smlab.Discrimination(detector.models, *tables)
    population = np.random.default_rng(0).integers(space.sizes, size=(20, 60, 4))
    expected = [fitness(genes[None])[0] for genes in population[::-1]][::-1]
    assert fitness(population).tolist() == expected


def test_only_selected_parameters_vary(enhancement):
    bank = smlab.Search(enhancement, parameters=["theta", "gain"]).run(20).bank
    assert bank == smlab.GaborBank(theta=bank.theta, gain=bank.gain) != smlab.GaborBank()


def test_genetic_operators_follow_their_definitions():
    rng, zeros = np.random.default_rng(0), np.zeros((50, 60, 4), int)
    assert select(np.arange(4), np.array([1, 3, 2, 3]), 3).tolist() == [1, 3, 2]
    assert crossover(zeros, zeros + 1, rng).mean() == pytest.approx(0.5, abs=0.02)
    mutants = mutate(zeros, np.array([7, 7, 7, 1]), 0.2, rng)
    assert (mutants[..., :3] > 0).mean() == pytest.approx(0.2 * 6 / 7, abs=0.02)
    assert (mutants.max(), mutants[..., 3].max(), zeros.max()) == (6, 0, 0)


@pytest.mark.parametrize("options", [{"population": 1}, {"mutation": 2}, {"parameters": ["alpha"]}])
def test_invalid_option_error_names_parameter(enhancement, options):
    with pytest.raises(smlab.SmlabError, match=next(iter(options))):
        smlab.Search(enhancement, **options)
