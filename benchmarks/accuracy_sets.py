"""The recordings of the accuracy benchmark. Each iterator yields (Case, Recording) pairs."""

import subprocess
import tempfile
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, product
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

import smlab
from smlab._core import HOP, SAMPLE_RATE, count_frames
from smlab.audio.filtering import apply_fade, concatenate_normalized, normalize_rms, split_frames
from smlab.audio.mixing import (
    FLOOR_MARGIN_DB,
    MAX_PAUSE_FRAMES,
    SPEECH_RANGE_DB,
    SPEECH_SETTINGS,
    add_noise,
    assemble_phrases,
    compute_speech_mask,
    compute_target_mask,
    draw_noise_excerpt,
)
from smlab.corpus import Clip, Corpus, Recording
from smlab.corpus.calls import CALL_SAMPLE_RATE
from smlab.corpus.conditions import NOISES, Condition, simulate_radio_channel, takes

SNRS = (10, 0, -5, -10)  # dB
TEST_NOISES = {name: [name] for name in NOISES} | {"babble": ["cafe", "restaurant"]}
SHIFTS = (4, 7, 12)  # semitones
STYLES = ("raised", "whispered", "sung")


class Case(NamedTuple):
    """A recording's role in the tables."""

    group: str  # the table row
    source: int | str  # the independent unit, which the jackknife leaves out
    snr: float | None = None
    variant: str = ""  # a row of error rates reports its worst variant


class Size(NamedTuple):
    """The amount of audio in a split."""

    mixtures: int  # per noise and SNR
    seconds: float  # per mixture of the test recipe
    recordings: int  # of calls and of changing noise, and speakers of each sex per voice
    radio_channels: int
    clips: int  # per source of a scene


SIZES = {
    "test": Size(8, 40, 20, 16, 2),
    "validation": Size(3, 0, 10, 30, 1),
    "quick": Size(2, 5, 2, 2, 1),
}


def add_arguments(parser, default_split):
    """Add the command-line options that define a `Source`."""
    parser.add_argument("--corpus", default="extended")
    parser.add_argument("--split", choices=["validation", "test"], default=default_split)
    parser.add_argument("--quick", action="store_true", help="use fewer and shorter recordings")


@dataclass
class Source:
    """Builds the recordings from one split of a corpus. Only `test` uses Asterisk's sounds."""

    corpus: Corpus
    split: str
    is_quick: bool = False
    asterisk_directory: Path | None = None

    def __post_init__(self):
        self.size = SIZES["quick" if self.is_quick else self.split]
        if self.split != "test":
            self.asterisk_directory = None

    @cached_property
    def speech(self):
        return list(filter(has_reliable_labels, self.corpus.speech(self.split)))

    @cached_property
    def noises(self):
        """The clips of each noise: on validation, of each scene and the café."""
        clips = [*self.corpus.clips(kind, self.split) for kind in ("noise", "scene")]
        groups = TEST_NOISES if self.split == "test" else {c.group: [c.group] for c in clips}
        return {name: [c for c in clips if c.group in groups[name]] for name in groups}

    def iter_mixtures(self):
        """Speech in each noise at each SNR. Mixtures at one SNR share no speaker."""
        count = self.size.mixtures
        speakers = partition_sources(self.speech, count * len(self.noises))
        for noise_index, (name, clips) in enumerate(self.noises.items()):
            noises = list(map(join_clips, partition_sources(clips, count)))
            for index, (snr_index, snr) in product(range(count), enumerate(SNRS)):
                rng = np.random.default_rng([noise_index, index, snr_index])
                speech = speakers[(noise_index * count + index) % len(speakers)]
                room = self.corpus.room(self.split, index) if name == "pool" else None
                if self.split == "validation" and index % 3 == 2:
                    room = rng.uniform(0.3, 1.5)
                mixture = self._mix_speech(speech, noises[index % len(noises)], snr, rng, room)
                yield Case(name, index % len(noises), snr), mixture

    def _mix_speech(self, speech, noise, snr, rng, room=None):
        """Apply the split's own recipe. Both differ from that of training."""
        if self.split == "test":
            seconds = self.size.seconds
            return smlab.long_mixture(speech, noise, snr, seconds=seconds, room=room, rng=rng)
        clean = join_utterances(speech, 2, rng)
        sound = smlab.reverberate(clean.sound, room, rng=rng) if room else clean.sound
        return replace(clean, sound=smlab.mix(sound, noise, snr, rng=rng))

    def iter_recordings(self):
        """The other sets that are scored by EER."""
        for clip in select_clips(self.speech, 1):
            yield Case("Clean speech, tight labels", clip.source), label_tightly(clip.sound)
        if self.corpus.clips("call", self.split):
            condition = Condition("calls", split=self.split)
            for take in takes(self.corpus, condition, files=self.size.recordings):
                yield Case("Calls in noise", take.speaker_group), take()
        yield from chain(self.iter_meetings(), self.iter_radio(), self.iter_telephone_prompts())
        if self.split == "validation":
            yield from self.iter_changing_noise()

    def iter_meetings(self):
        for recording in self.corpus.recordings(self.split):
            yield Case("Meetings", recording.speaker_group), recording

    def iter_radio(self):
        rng = np.random.default_rng(0)
        white_noise = smlab.Sound(rng.standard_normal(SAMPLE_RATE))
        for index, speech in enumerate(partition_sources(self.speech, self.size.radio_channels)):
            clean = self._mix_speech(speech, white_noise, 60, rng)
            received = simulate_radio_channel(clean, snr=rng.uniform(-7, 3), rng=rng)
            yield Case("Simulated radio", index), received

    def iter_telephone_prompts(self):
        """Asterisk's non-English prompts in each noise at 0 dB, band-limited to 4 kHz."""
        for index, voice in enumerate(self._find_voices()):
            rng = np.random.default_rng(index)
            paths = sorted(voice.glob("vm-*.wav"))
            prompts = [Clip(path, "speech", voice.name, "", "test", voice.name) for path in paths]
            for clips in self.noises.values():
                mixture = self._mix_speech(prompts, join_clips(clips), 0, rng)
                sound = mixture.sound.resample(CALL_SAMPLE_RATE).resample(SAMPLE_RATE)
                yield Case("Telephone prompts, 0 dB", voice.name), replace(mixture, sound=sound)

    def iter_changing_noise(self):
        """Six utterances, in a noise that changes type and SNR (−10 to 10 dB) every 4 to 12 s."""
        rng, noises = np.random.default_rng(0), list(self.noises.values())
        for index, speech in enumerate(partition_sources(self.speech, self.size.recordings)):
            clean, start = join_utterances(speech, 6, rng), 0
            samples = clean.sound.samples.copy()
            power = np.mean(split_frames(samples)[clean.speech] ** 2)
            for noise_index in np.tile(rng.permutation(len(noises)), 2):
                if not len(part := samples[start : start + HOP * rng.integers(400, 1200)]):
                    break
                noise = draw_noise_excerpt(join_clips(noises[noise_index]), len(part), rng)
                part[:] = add_noise(part, power, apply_fade(noise), rng.uniform(-10, 10))
                start += len(part)
            yield Case("Changing noise", index), replace(clean, sound=smlab.Sound(samples))

    def iter_voices(self):
        """Speech without added noise, which is scored by its misses."""
        for clip in (clip for clip in self.speech if clip.label == "child"):
            yield Case("Children", clip.source), label_sound(clip.sound)
        for sex in "female", "male":
            clips = select_clips([clip for clip in self.speech if clip.label == sex], 1)
            for clip in clips[: self.size.recordings]:
                voices = simulate_voices(clip.sound.cut(0, 5))
                for shift in SHIFTS if sex == "female" else ():
                    yield Case(f"Women, +{shift} semitones", clip.source), voices[shift]
                for style in STYLES:
                    yield Case(f"{style.capitalize()}, simulated", clip.source), voices[style]
        for clip in self.speech:
            for start, end in label_tightly(clip.sound).segments:
                if 0.2 <= end - start <= 0.8:
                    burst = label_sound(clip.sound.cut(start, end), True)
                    yield Case("Bursts of 0.2 to 0.8 s", clip.source), burst
        for voice in self._find_voices():
            for path in sorted(voice.glob("digits/?.wav")):
                yield Case("Single digits, telephone", voice.name), label_sound(smlab.load(path))
        for index, clips in enumerate(partition_sources(self.speech, self.size.mixtures)):
            sounds = (clip.sound for clip in select_clips(clips, 1))
            frames = (split_frames(s.samples)[compute_speech_mask(s)].ravel() for s in sounds)
            sound = smlab.Sound(concatenate_normalized(frames)).cut(0, 40)
            yield Case("Speech without pauses", index), label_sound(sound, True)

    def iter_scenes(self):
        """Each scene's clips, separately and concatenated, and Asterisk's hold music."""
        for name, all_clips in self.corpus.scenes(self.split).items():
            clips = select_clips(all_clips, self.size.clips)
            for clip in clips:
                yield Case(name, clip.source), label_sound(clip.sound, False)
            for index, part in enumerate(partition_sources(clips, self.size.mixtures)):
                yield Case(name, index, variant="joined"), label_sound(join_clips(part), False)
        for path in self._find_asterisk_paths("moh/*.wav"):
            yield Case("hold music", path.stem), label_sound(smlab.load(path).cut(0, 70), False)

    def _find_voices(self):
        paths = self._find_asterisk_paths("sounds/??_*")
        return [path for path in paths if not path.name.startswith("en")]

    def _find_asterisk_paths(self, pattern):
        # Debian links short names to each voice. Counting those again would narrow the intervals.
        paths = self.asterisk_directory.glob(pattern) if self.asterisk_directory else ()
        return sorted({path.resolve() for path in paths})


def has_reliable_labels(clip):
    """Return whether neither the noise floor nor clicks and breaths affect the clip's labels."""
    power = np.mean(np.square(split_frames(clip.sound.samples), dtype=float), axis=1)
    floor, peak = np.percentile(power, [5, 95])
    is_loud = ndimage.median_filter(power, 9) >= peak / 100  # for 50 ms, within 20 dB
    is_near_loud = ndimage.binary_dilation(is_loud, iterations=20)
    has_low_floor = peak >= floor * 10 ** ((SPEECH_RANGE_DB + FLOOR_MARGIN_DB) / 10)
    return has_low_floor and is_near_loud[compute_speech_mask(clip.sound)].mean() >= 0.98


def partition_sources(clips, count):
    """Assign the clips' sources round-robin to at most `count` lists."""
    sources = list(dict.fromkeys(clip.source for clip in clips))
    partitions = (set(sources[index::count]) for index in range(min(count, len(sources))))
    return [[clip for clip in clips if clip.source in partition] for partition in partitions]


def select_clips(clips, count):
    """Select the first `count` clips of each source."""
    return [*own_clips[:count] for own_clips in partition_sources(clips, len(clips))]


def join_clips(clips):
    return smlab.Sound(concatenate_normalized(clip.sound.samples for clip in clips))


def join_utterances(clips, count, rng):
    """Concatenate the first 5 s of `count` random utterances, with 0.5 to 4.5 s between them."""
    phrases, frame_count = [], 0
    for index in rng.integers(len(clips), size=count):
        sound, pause = clips[index].sound, rng.integers(35, 300)
        mask = compute_speech_mask(sound)[:500]
        samples = apply_fade(normalize_rms(sound.samples[: len(mask) * HOP]))
        phrases.append((frame_count + pause, samples, mask))
        frame_count += pause + len(mask) + pause // 2
    samples, mask = assemble_phrases(phrases, frame_count)
    return Recording(smlab.Sound(samples), mask)


def simulate_voices(sound):
    """Resynthesise `sound` with Praat. Return a recording for each of `SHIFTS` and `STYLES`."""
    script = Path(__file__).with_name("accuracy_voices.praat")
    with tempfile.TemporaryDirectory() as directory:
        sound.save(Path(directory, "input.wav"))
        subprocess.run(["praat", "--no-pref-files", "--run", script, directory], check=True)
        paths = {name: Path(directory, f"{name}.wav") for name in SHIFTS + STYLES}
        return {name: label_sound(smlab.load(path)) for name, path in paths.items()}


def label_sound(sound, is_speech=None):
    """Label every frame with `is_speech` or, by default, by its energy."""
    if is_speech is None:
        return Recording(sound, compute_speech_mask(sound))
    return Recording(sound, np.full(count_frames(len(sound)), is_speech))


def label_tightly(sound):
    """Label the frames by their energy, with pauses of 0.15 s or more as non-speech."""
    # The longest bridged pause, 14 frames here, is proportional to `window`.
    settings = SPEECH_SETTINGS._replace(window=SPEECH_SETTINGS.window * 14 / MAX_PAUSE_FRAMES)
    return Recording(sound, compute_target_mask(sound.samples, settings))
