"""Caption, speech, music and tone. BLIP and Whisper run with real weights."""

import dataclasses
import itertools
import json
import re
import tracemalloc

import av
import folder_paths
import numpy as np
import pytest
import torch
from scipy.signal import resample_poly

from devtools import laion_oracle
from harness import small_models
from harness.bootstrap import MODELS, ROOT
from harness.session import BASE, NODES, run, widget_defaults
from pack.styleloom.context.audio import Audio
from pack.styleloom.context.caption import tidy
from pack.styleloom.context.music import Tagger
from pack.styleloom.context.music_labels import parse_labels
from pack.styleloom.context.speech import spoken_words
from pack.styleloom.host.helpers import models
from pack.styleloom.host.helpers.download import RefusedError

SENTENCE = "a lighthouse stands on a cliff above the sea"


def load(name, content=None):
    (BASE / "input" / name).write_bytes(content or (ROOT / "tests" / "data" / name).read_bytes())
    return run("LoadAudio", audio=name)[0]


def transcribe(audio, **options):
    text, language = run("StyleloomTranscribe", audio=audio, **{"model": "openai/whisper-base"} | options)
    return re.sub(r"[^\w ]", "", text.lower()), language


def sound(waveform, rate=16_000):
    return {"waveform": waveform.view(1, 1, -1), "sample_rate": rate}


def melody(seconds, rate=16_000):
    time = torch.arange(seconds * rate) / rate
    notes = sum((2 * torch.pi * pitch * 2 ** ((time * 2).floor() % 5 / 6) * time).sin() for pitch in (220, 277, 330))
    return sound(notes * (-3 * (time % 0.5)).exp() / 4, rate)


def test_captions_name_the_subjects_and_no_medium(drawn):
    house, star = run("StyleloomCaption", image=drawn[1][1::2])[0].splitlines()
    assert "house" in house
    assert "star" in star
    assert not re.search("araf|there is|picture of|painting of", house + star)


@pytest.mark.parametrize(
    ("raw", "wanted"),
    [
        ("arafed man in bed", "man in bed"),
        ("there is a painting of a hot - air balloon", "a hot-air balloon"),
        ("a black and white photo of a dog ' s bed.", "a dog's bed"),
        ("a giraffe painting a fence", "a giraffe painting a fence"),
        ("a man taking a picture of a dog", "a man taking a picture of a dog"),
        ("a woman holding picture of a dog", "a woman holding picture of a dog"),
        ("a room with painting of a ship where there is a bed", "a room with painting of a ship where there is a bed"),
        ("a watercolor painting of a boat", "a boat"),
        ("this is an old pencil drawing of a close - up photo of a bee", "a bee"),
    ],
)
def test_tidy(raw, wanted):
    assert tidy(raw) == wanted


@pytest.mark.parametrize(
    ("suffix", "codec", "rate", "layout"),
    [
        ("wav", "pcm_s16le", 8000, "mono"),
        ("wav", "pcm_s24le", 96000, "stereo"),
        ("mp3", "libmp3lame", 44100, "stereo"),
        ("flac", "flac", 22050, "mono"),
        ("ogg", "libopus", 48000, "stereo"),
    ],
)
def test_formats_rates_and_channels_agree(tmp_path, suffix, codec, rate, layout):
    source = load("lighthouse.flac")
    samples = resample_poly(source["waveform"][0, 0].numpy(), rate, source["sample_rate"]).astype(np.float32)
    samples = np.pad(samples, (0, rate))  # pushes the speech out, since PyAV 19.2 cannot drain its MP3 encoder
    with av.open(str(file := tmp_path / f"speech.{suffix}"), "w") as container:
        stream = container.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(
            np.stack([samples] * (1 + (layout == "stereo"))), format="fltp", layout=layout
        )
        frame.sample_rate = rate
        container.mux(stream.encode(frame))
    assert transcribe(load(file.name, file.read_bytes())) == (SENTENCE, "en")


def test_speech_across_and_after_second_30_is_kept_also_when_quiet():
    line, star = (load(name)["waveform"][0, 0] for name in ("lighthouse.flac", "star.flac"))
    track = torch.cat((torch.zeros(int(28.5 * 22050)), line, torch.zeros(40 * 22050), star)) / 50
    assert transcribe(sound(track, 22050))[0] == f"{SENTENCE} a star"


def test_a_window_that_whisper_gives_up_on_is_heard_again_in_halves(monkeypatch):
    import whisper

    decode, calls = whisper.decode, itertools.count()

    def stopping_early(*args):
        result = decode(*args)
        return result if next(calls) else dataclasses.replace(result, text="A light.", tokens=result.tokens[:3])

    monkeypatch.setattr(whisper, "decode", stopping_early)
    line = load("lighthouse.flac")["waveform"][0, 0]
    assert transcribe(sound(torch.cat((line, torch.zeros(11025), line)), 22050))[0] == f"{SENTENCE} {SENTENCE}"


def test_language_is_detected_and_translated():
    english, language = transcribe(load("german.flac"))
    assert language == "de"
    assert "good morning" in english
    assert "guten morgen" in transcribe(load("german.flac"), translate=False, language=" German")[0]
    with pytest.raises(ValueError, match="`language` is 'Elvish'"):
        transcribe(load("german.flac"), language="Elvish")


def test_silence_and_music_give_no_words():
    assert (
        transcribe(sound(torch.zeros(160_000)))
        == transcribe(sound(torch.zeros(0)))
        == transcribe(melody(12))
        == ("", "")
    )
    assert spoken_words("Thank you.", 0.09, -1.05, 0.5) == spoken_words("[Music] ♪", 0, 0, 1) == ""
    assert spoken_words("Thank you.", 0.01, -0.2, 0.5) == "Thank you."


@pytest.mark.parametrize("node", ["StyleloomTranscribe", "StyleloomMusicTags", "StyleloomVoiceTone"])
def test_too_long_a_recording_is_refused_before_any_model_is_sought(node):
    with pytest.raises(ValueError, match=r"lasts 3\.0 hours, and the limit is 2"):
        run(
            node,
            audio={"waveform": torch.zeros(1).expand(1, 2, 3 * 3600 * 48_000), "sample_rate": 48_000},
            model="absent",
        )


def test_windows_cover_an_hour_in_the_memory_of_a_minute():
    minute = torch.rand(1, 1, 60 * 8000, generator=torch.Generator().manual_seed(0))

    def peak(minutes):
        audio = Audio(minute.expand(minutes, 2, -1), 8000)
        tracemalloc.start()
        covered = sum(len(window) for window in audio.windows(16_000, 30, 8))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert covered == pytest.approx(minutes * 60 * 16_000, rel=0.002)
        return peak

    assert peak(60) < 1.2 * peak(1)


def test_opposed_channels_do_not_cancel():
    channel = melody(1)["waveform"]
    (window,) = Audio(torch.cat((channel, -channel), 1), 16_000).windows(16_000, 10)
    assert np.abs(window).max() > 0.3


def test_music_tags_are_repeatable_and_hear_the_whole_track():
    def tags(audio):
        words, scores = run(
            "StyleloomMusicTags",
            audio=audio,
            model=small_models.clap(),
            moods="calm: still air\r\nwild",
            genres="",
            instruments="",
        )
        return words, json.loads(scores)

    track = melody(25)
    words, scores = tags(track)
    assert (words, scores) == tags(track)
    assert words == {"calm": "still air", "wild": "wild"}[max(scores["moods"], key=scores["moods"].get)]
    assert sum(scores["moods"].values()) == pytest.approx(1)
    track["waveform"][..., -64_000:] = torch.rand(64_000, generator=torch.Generator().manual_seed(0))
    assert tags(track)[1] != scores
    assert tags(sound(torch.zeros(16_000))) == ("", {})


def test_labels_as_people_type_them():
    clean = parse_labels({"moods": "calm: still air\nwild"})
    assert parse_labels({"moods": "\ufeff calm ：still  air \r\n\r\nwild:\nCalm: again"}) == clean
    for text in ("", ": words"):
        with pytest.raises(ValueError, match="`moods`"):
            parse_labels({"moods": text})


@pytest.mark.parametrize(
    "text",
    [
        "calm\tstill air, soft\r\nwild\t\r\n\t\r\n",
        "\tcalm\tstill air\tsoft\n\twild",
        "My moods\t\t\nWords to draw\tLabel\tChecked\nstill air, soft\tcalm\tyes\n\twild\tno",
        'label,words\ncalm,"still air, soft"\nwild,',
        'sep=;\n"calm";"still air, soft"\n"wild";""',
        '"calm: still air, soft"\n"wild"',
        "# my moods, 2nd try: short\nMoods:\n- calm: still air, soft  # for piano\n// loud: red\n2. wild",
        "| mood | words |\n|---|---|\n| calm | still air, soft |\n| wild | |",
    ],
)
def test_labels_from_spreadsheets_and_with_comments(text):
    assert parse_labels({"moods": text}) == parse_labels({"moods": "calm: still air, soft\nwild"})


def test_labels_that_could_be_read_in_two_ways_are_named():
    for text in ("calm, wild, sad", "calm: still air\nwild, sad"):
        with pytest.raises(ValueError, match="one label or several"):
            parse_labels({"moods": text})
    (label,) = parse_labels({"moods": "C# minor: #102030 tones; cold"})
    assert (label.name, label.words) == ("C# minor", "#102030 tones; cold")


@pytest.mark.parametrize(
    "node", ["StyleloomTranscribe", "StyleloomMusicTags", "StyleloomVoiceTone", "StyleloomCaption"]
)
def test_no_source_gives_no_words_and_seeks_no_model(node):
    for absent in ({}, {"image" if node == "StyleloomCaption" else "audio": None}):
        result = NODES[node].execute(model="absent", **absent)
        assert result.args[0] == ""
        assert "no words" in result.ui["text"][0]


def test_panels_speak_in_words():
    heard = NODES["StyleloomTranscribe"].execute(sound(torch.zeros(16_000)), "openai/whisper-base")
    assert heard.ui["text"] == ["No speech was heard."]
    with torch.inference_mode():
        (shown,) = NODES["StyleloomVoiceTone"].execute(melody(1), small_models.tone()).ui["text"]
    assert set(re.findall(r"(\w+) \d+%", shown)) < {"neutral", "happy", "angry", "sad"}
    assert shown.count("%") == 3


def test_a_native_checkpoint_gives_what_the_laion_clap_package_does(tmp_path, monkeypatch):
    expected = json.loads(laion_oracle.EXPECTED.read_text())
    weights = {f"module.{name}": laion_oracle.weight(name, shape) for name, shape in expected["shapes"].items()}
    torch.save({"epoch": 15, "best": np.float64(0.9), "state_dict": weights}, tmp_path / "music.pt")
    monkeypatch.setitem(folder_paths.folder_names_and_paths, "elsewhere", ([str(tmp_path)], set()))
    with torch.inference_mode():
        tagger = models.load(Tagger, "music.pt")
        audio = torch.stack(
            [tagger.embed_audio(Audio(clip[None, None], laion_oracle.RATE)) for clip in laion_oracle.clips()]
        )
        torch.testing.assert_close(
            tagger.embed_text(laion_oracle.SENTENCES), torch.tensor(expected["text"]), atol=1e-4, rtol=0
        )
    torch.testing.assert_close(audio, torch.tensor(expected["audio"]), atol=1e-4, rtol=0)
    assert (audio[0] - audio[1]).abs().max() > 1e-2


def test_voice_tone_is_the_classifier_s_verdict():
    import transformers

    audio, folder = melody(3), MODELS / small_models.tone()
    words, scores = run("StyleloomVoiceTone", audio=audio, model=small_models.tone())
    wanted = transformers.pipeline("audio-classification", str(folder), device="cpu")(
        audio["waveform"][0, 0].numpy(), top_k=4
    )
    assert json.loads(scores) == pytest.approx({entry["label"]: entry["score"] for entry in wanted}, abs=1e-5)
    assert (
        words.split(",")[0]
        == {"neu": "even light", "hap": "cheerful", "ang": "fierce", "sad": "sombre"}[wanted[0]["label"]]
    )
    assert run("StyleloomVoiceTone", audio=sound(torch.zeros(16_000)), model=small_models.tone()) == ("", "{}")


def with_default_model(node, **inputs):
    try:
        return json.loads(run(node, **inputs)[1])
    except RefusedError:
        pytest.skip(f"the hub refuses {widget_defaults(node)['model']}")


def test_real_clap_tells_speech_from_a_melody():
    labels = {"genres": "spoken word\nelectronic", "moods": "", "instruments": ""}
    speech, tune = (
        with_default_model("StyleloomMusicTags", audio=x, **labels) for x in (load("lighthouse.flac"), melody(10))
    )
    assert speech["genres"]["spoken word"] > tune["genres"]["spoken word"]


def test_real_tone_model_hears_no_anger_in_plain_reading():
    scores = with_default_model("StyleloomVoiceTone", audio=load("lighthouse.flac"))
    assert set(scores) == {"neu", "hap", "ang", "sad"}
    assert scores["ang"] < 0.5
