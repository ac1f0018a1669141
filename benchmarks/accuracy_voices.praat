# Resynthesise DIRECTORY/input.wav as other voices. `accuracy_sets.py` runs this script.
form Simulate voices
    sentence directory
endform
random_initializeWithSeedUnsafelyButPredictably (0)
sound = Read from file: directory$ + "/input.wav"
duration = Get total duration
To Pitch: 0, 75, 600
median = Get quantile: 0, 0, 0.5, "Hertz"

# Shifted: pitch and formants rise by the same ratio, and the duration is unchanged.
shifts# = {4, 7, 12}
for index to size (shifts#)
    ratio = 2 ^ (shifts# [index] / 12)
    selectObject: sound
    Change gender: 75, 600, ratio, median * ratio, 1, 1
    @saveVoice: string$ (shifts# [index])
endfor

# Raised: a pitch 9 semitones higher, 10% higher formants, and 12 dB less spectral tilt.
selectObject: sound
Change gender: 75, 600, 1.1, median * 2 ^ (9 / 12), 1, 1
Filter (formula): "self * min (max (x / 500, 1), 4)"
@saveVoice: "raised"

# Whispered: white noise excites the pre-emphasised spectral envelope.
selectObject: sound
envelope = To LPC (burg): 18, 0.025, 0.005, 50
Create Sound from formula: "noise", 1, 0, duration, 16000, "randomGauss (0, 1)"
plusObject: envelope
Filter: "yes"
Filter (stop Hann band): 0, 300, 100
@saveVoice: "whispered"

# Sung: twice as long, on random 0.5 s pentatonic notes with a 5.5 Hz vibrato of ±0.5 semitones.
# The tiers' times are those of the input.
selectObject: sound
manipulation = To Manipulation: 0.01, 75, 600
Create DurationTier: "tempo", 0, duration
Add point: 0, 2
plusObject: manipulation
Replace duration tier
Create PitchTier: "melody", 0, duration
notes# = {3, 5, 7, 10, 12}
for index from 0 to duration * 200
    if index mod 50 = 0
        note = notes# [randomInteger (1, size (notes#))]
    endif
    time = index / 200
    Add point: time, median * 2 ^ ((note + 0.5 * sin (2 * pi * 5.5 * 2 * time)) / 12)
endfor
plusObject: manipulation
Replace pitch tier
selectObject: manipulation
Get resynthesis (overlap-add)
@saveVoice: "sung"

procedure saveVoice: .name$
    Scale peak: 0.5
    Save as WAV file: directory$ + "/" + .name$ + ".wav"
endproc
