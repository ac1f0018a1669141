"""Smoke tests of the scripts and benchmarks that build and measure the detectors."""

import csv
import importlib
import re
import runpy
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pytest
from scipy import signal

import smlab
from smlab.corpus.manifest import STARTER_DIRECTORY
from smlab.detectors.baselines import BASELINES

ROOT = Path(__file__).parents[2]
needs_praat = pytest.mark.skipif(not shutil.which("praat"), reason="needs Praat")


@pytest.fixture(autouse=True)
def tool_paths(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    monkeypatch.syspath_prepend(ROOT / "benchmarks")


def parse_table_rows(markdown):
    """Map the title of each row to the first number in each of its cells."""
    rows = [line.strip("| ").split(" | ") for line in markdown.splitlines()]
    return {
        title: [float(cell.split()[0]) for cell in cells]
        for title, *cells in rows
        if cells and re.match(r"\d", cells[0])
    }


def read_manifest(directory):
    with (directory / "manifest.csv").open(encoding="utf-8") as file:
        return [row | {"sha256": ""} for row in csv.DictReader(file)]


@pytest.mark.tools
def test_make_starter_reproduces_committed_corpus(tmp_path):
    shutil.copytree(STARTER_DIRECTORY / "speech", tmp_path / "speech")
    importlib.import_module("make_starter").main(tmp_path)
    assert read_manifest(tmp_path) == read_manifest(STARTER_DIRECTORY)
    for row in read_manifest(tmp_path):
        paths = tmp_path / row["path"], STARTER_DIRECTORY / row["path"]
        if row["kind"] == "labels":
            assert paths[0].read_text() == paths[1].read_text()
        else:  # Vorbis encoders differ slightly between platforms
            assert np.corrcoef([smlab.load(path).samples for path in paths])[0, 1] > 0.95, row


def test_make_starter_speech_writes_committed_file_names(tmp_path, monkeypatch):
    tone = np.sin(2 * np.pi * 1000 * np.arange(2205) / 22050)
    piper = Mock()
    chunk = SimpleNamespace(audio_float_array=tone, sample_rate=22050)
    piper.PiperVoice.load().synthesize.return_value = [chunk]
    monkeypatch.setitem(sys.modules, "piper_tts", piper)
    monkeypatch.setitem(sys.modules, "huggingface_hub", Mock())
    runpy.run_module("make_starter_speech")["main"](tmp_path)

    paths = sorted(tmp_path.iterdir())
    expected = sorted((STARTER_DIRECTORY / "speech").iterdir())
    assert [path.name for path in paths] == [path.name for path in expected]
    spectra = [np.fft.rfft(smlab.load(path).samples, 32_000) for path in paths]
    pitches = np.abs(spectra).argmax(axis=1) / 2
    assert 860 < pitches.min() < 950
    assert 1050 < pitches.max() < 1160


@pytest.mark.tools
def test_make_baselines_saves_working_detectors(starter, tmp_path):
    importlib.import_module("make_baselines").main("starter", tmp_path, training_files=9, seconds=5)
    noise = smlab.Sound(np.random.default_rng(0).normal(size=320_000))
    recording = smlab.long_mixture(starter.speech("validation"), noise, 10, seconds=20, rng=0)
    for name in BASELINES:
        assert smlab.evaluate(tmp_path / f"{name}.npz", recording).eer < 0.2


@pytest.mark.tools
@needs_praat
def test_accuracy_prints_every_table(starter, tmp_path, capsys):
    for index, clip in enumerate(starter.speech("validation")[:2]):
        voice_directory = tmp_path / "sounds" / f"fr_{index}"
        (voice_directory / "digits").mkdir(parents=True)
        clip.sound.save(voice_directory / "vm-intro.wav")
        clip.sound.cut(0, 1).save(voice_directory / "digits" / "1.wav")
    (tmp_path / "moh").mkdir()
    starter.noise("weather", "validation").save(tmp_path / "moh" / "nonspeech.wav")
    accuracy = importlib.import_module("accuracy")
    page = accuracy.PAGE.read_bytes()
    accuracy.main(["--baseline=sohn", "--corpus=starter", "--quick", f"--asterisk={tmp_path}"])

    rows = parse_table_rows(capsys.readouterr().out)
    assert rows["10 dB"][0] < rows["−10 dB"][0] < 50
    assert rows["Mean of 0, −5 and −10 dB"] == pytest.approx(
        np.mean([rows["0 dB"], rows["−5 dB"], rows["−10 dB"]], axis=0), abs=0.1
    )
    for title in "Clean speech, tight labels", "Meetings", "Telephone prompts, 0 dB":
        assert rows[title][0] < 30
    for title in "Weather", "Hold music", "Women, +4 semitones", "Single digits, telephone":
        assert rows[title][0] < 20
    assert {"Simulated radio", "Missed speech", "Sung, simulated"} <= rows.keys()
    assert accuracy.PAGE.read_bytes() == page


@pytest.mark.tools
def test_accuracy_cache_replaces_audio_and_baselines(tmp_path, capsys, monkeypatch):
    accuracy = importlib.import_module("accuracy")
    arguments = ["--corpus=starter", "--quick", "--split=validation", "--sets=recordings"]
    arguments += [f"--cache={tmp_path}", "--detector=ltsv", "--baseline=sohn"]
    accuracy.main(arguments)
    expected = capsys.readouterr().out
    assert "Changing noise" in parse_table_rows(expected)

    monkeypatch.delattr(accuracy.sets.Source, "iter_recordings")
    monkeypatch.setattr(accuracy, "run_detector", run_detector := Mock(wraps=accuracy.run_detector))
    accuracy.main(arguments)
    assert capsys.readouterr().out == expected
    assert [call.args[0].name for call in run_detector.call_args_list] == ["ltsv"]


@needs_praat
def test_simulated_voices_shift_pitch_and_formants():
    poles = 0.97 * np.exp(2j * np.pi * np.array([1000, -1000]) / 16_000)
    vowel = signal.lfilter([0.1], np.poly(poles), np.arange(32_000) % 125 == 0)  # 128 Hz
    voices = importlib.import_module("accuracy_sets").simulate_voices(smlab.Sound(vowel))
    for shift in 4, 7, 12:
        ratio = 2 ** (shift / 12)
        frequencies, power = signal.welch(voices[shift].sound.samples, 16_000, nperseg=4000)
        harmonics = frequencies[signal.find_peaks(power, height=power.max() / 100)[0]]
        assert np.median(np.diff(harmonics)) == pytest.approx(128 * ratio, rel=0.03)
        assert frequencies[power.argmax()] == pytest.approx(1000 * ratio, rel=0.05)
    assert voices["sung"].sound.duration == pytest.approx(4, abs=0.01)
    whisper = voices["whispered"].sound.samples
    assert abs(np.corrcoef(whisper[125:], whisper[:-125])[0, 1]) < 0.3


def test_tight_labels_count_pauses_of_150_ms():
    active = np.repeat([0, 1, 0, 1, 0, 1, 0], [20, 50, 12, 50, 17, 50, 20]).repeat(160)
    sound = smlab.Sound(np.sin(np.arange(len(active))) * (active + 1e-3))
    segments = importlib.import_module("accuracy_sets").label_tightly(sound).segments
    np.testing.assert_allclose(segments, [(0.2, 1.32), (1.49, 1.99)], atol=0.021)


def test_error_rate_is_that_of_worst_variant():
    accuracy = importlib.import_module("accuracy")
    silence = accuracy.sets.label_sound(smlab.Sound(np.zeros(16_000)), False)
    cases = [accuracy.sets.Case("music", i % 2, variant="joined" * (i > 1)) for i in range(4)]
    scored = accuracy.ScoredSet([(case, silence) for case in cases], {})
    scored.outputs["system"] = accuracy.Outputs([], [[(0, 0.1)], [], [(0, 0.2)], [(0, 0.4)]])
    estimate = scored.estimate_error_rate("system", "music", is_speech=False)
    assert (estimate.value, estimate.margin) == pytest.approx((30, 10 * 12.706), rel=1e-3)


@pytest.mark.tools
def test_ablations_print_distinct_variants(capsys):
    importlib.import_module("accuracy_ablations").main(["--corpus=starter", "--quick", "--steps=4"])
    rows = parse_table_rows(capsys.readouterr().out)
    assert {"10 dB", "Meetings"} <= rows.keys()
    assert len(set(zip(*rows.values(), strict=True))) == 3


def test_peer_scores_align_with_frames(tmp_path, monkeypatch):
    """Mock peers return their windows' means, which for a ramp identify the centre samples."""
    onnxruntime, omnivad = Mock(), Mock()
    onnxruntime.InferenceSession().run = lambda _, inputs: [inputs["input"][:, 64:].mean(axis=1)]
    omnivad.OmniVAD().detect_probs = lambda samples: np.convolve(
        samples, np.ones(400) / 400, "valid"
    )[::160]
    monkeypatch.setitem(sys.modules, "onnxruntime", onnxruntime)
    monkeypatch.setitem(sys.modules, "omnivad", omnivad)
    monkeypatch.setattr("importlib.metadata.distribution", Mock())

    def run_in_process(command, check):
        monkeypatch.setattr(sys, "argv", list(map(str, command[1:])))
        runpy.run_path(sys.argv[0])

    accuracy = importlib.import_module("accuracy")
    monkeypatch.setattr(accuracy, "subprocess", SimpleNamespace(run=run_in_process))
    ramp = smlab.Sound(np.arange(16_000) / 16_000)
    scores = accuracy.score_with_peers([ramp], sys.executable)
    for peer in accuracy.PEERS:
        np.testing.assert_allclose(scores[peer][0][2:-8], (np.arange(2, 92) + 0.5) / 100, atol=1e-4)


def test_ratio_uses_better_peer(starter):
    accuracy = importlib.import_module("accuracy")
    source = accuracy.sets.Source(starter, "validation", is_quick=True)
    scored = accuracy.ScoredSet(source.iter_radio(), {"ltsv": smlab.load_detector("ltsv")})
    rng = np.random.default_rng(0)
    for peer, separation in zip(accuracy.PEERS, (0, 0.3), strict=True):
        scores = [rng.normal(separation * r.speech) for r in scored.recordings]
        scored.outputs[peer] = accuracy.Outputs(scores, [])
    ((_, *cells),) = accuracy.iter_group_rows(scored)
    own_eer, worse_eer, better_eer, ratio = (float(cell.split()[0]) for cell in cells)
    assert better_eer < min(worse_eer, 35)  # without smoothing it would be 44%
    assert ratio == pytest.approx(own_eer / better_eer, abs=0.02)
