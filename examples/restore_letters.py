"""Store five letters in a Hopfield network, and restore them from noisy copies."""

import warnings

import numpy as np

from fastnn import CapacityWarning, Hopfield

FONT = """
.###. ####. .#### ##### #...#
#...# #...# #.... ..#.. #...#
#...# #...# #.... ..#.. .#.#.
##### ####. #.... ..#.. ..#..
#...# #...# #.... ..#.. .#.#.
#...# #...# #.... ..#.. #...#
#...# ####. .#### ..#.. #...#
"""
glyphs = zip(*(line.split() for line in FONT.strip().splitlines()), strict=True)
letters = np.array([[pixel == "#" for pixel in "".join(glyph)] for glyph in glyphs])

wanted = np.repeat(np.arange(len(letters)), 200)
noisy = letters[wanted] ^ (np.random.default_rng(0).random(letters[wanted].shape) < 0.1)

print("Letters share strokes, which Hebb's rule handles worst. With 10% of the pixels flipped:")
for rule in "hebb", "storkey", "projection":
    with warnings.catch_warnings(action="ignore", category=CapacityWarning):  # counted below
        memory = Hopfield(rule, random_state=0).fit(letters)
    restored = np.mean(memory.identify(memory.recall(noisy)) == wanted)
    print(f"{rule:>10}: {memory.stable_.sum()} of 5 letters stable, {restored:.0%} restored")
