"""Typing on a Korean keyboard (두벌식 over QWERTY): the keys of a word, and the slips that fingers make."""

import re
import string
import unicodedata

_JAMO = "ㅂㅈㄷㄱㅅㅛㅕㅑㅐㅔㅁㄴㅇㄹㅎㅗㅓㅏㅣㅋㅌㅊㅍㅠㅜㅡㅃㅉㄸㄲㅆㅒㅖ"
_KEYS = "qwertyuiopasdfghjklzxcvbnmQWERTOP"
_SHIFTED_KEYS = "QWERTOP"  # Shift changes no other key's jamo
_KEYS_OF_JAMO = dict(zip(_JAMO, _KEYS, strict=True))
_KEYS_OF_JAMO |= {"ㅘ": "hk", "ㅙ": "ho", "ㅚ": "hl", "ㅝ": "nj", "ㅞ": "np", "ㅟ": "nl", "ㅢ": "ml"}
_KEYS_OF_JAMO |= {"ㄳ": "rt", "ㄵ": "sw", "ㄶ": "sg", "ㄺ": "fr", "ㄻ": "fa", "ㄼ": "fq", "ㄽ": "ft"}
_KEYS_OF_JAMO |= {"ㄾ": "fx", "ㄿ": "fv", "ㅀ": "fg", "ㅄ": "qt"}

# The keys of a syllable's three parts, in Unicode's order.
_INITIALS = [_KEYS_OF_JAMO[jamo] for jamo in "ㄱㄲㄴㄷㄸㄹㅁㅂㅃㅅㅆㅇㅈㅉㅊㅋㅌㅍㅎ"]
_VOWELS = [_KEYS_OF_JAMO[jamo] for jamo in "ㅏㅐㅑㅒㅓㅔㅕㅖㅗㅘㅙㅚㅛㅜㅝㅞㅟㅠㅡㅢㅣ"]
_FINALS = [_KEYS_OF_JAMO[jamo] for jamo in "ㄱㄲㄳㄴㄵㄶㄷㄹㄺㄻㄼㄽㄾㄿㅀㅁㅂㅄㅅㅆㅇㅈㅊㅋㅌㅍㅎ"]
_INITIAL_OF_KEYS = {keys: chr(code) for code, keys in enumerate(_INITIALS, 0x1100)}
_VOWEL_OF_KEYS = {keys: chr(code) for code, keys in enumerate(_VOWELS, 0x1161)}
_FINAL_OF_KEYS = {keys: chr(code) for code, keys in enumerate(_FINALS, 0x11A8)}
_KEYS_OF_PART = {
    part: keys for parts in (_INITIAL_OF_KEYS, _VOWEL_OF_KEYS, _FINAL_OF_KEYS) for keys, part in parts.items()
}

_VOWEL = "|".join(sorted(_VOWELS, key=len, reverse=True))
_FINAL = "|".join(sorted(_FINALS, key=len, reverse=True))
# A consonant before a vowel opens the next syllable.
_SYLLABLE = re.compile(f"({'|'.join(_INITIALS)})({_VOWEL})({_FINAL})?(?!{_VOWEL})")
_SYLLABLES = re.compile(f"(?>{_SYLLABLE.pattern})+")

_ROWS = ("qwertyuiop", "asdfghjkl", "zxcvbnm")
_LATIN_VOWELS = "aeiouy"


def to_keys(word: str) -> str:
    """Returns the keys that type a word: "dusck" for 연차. Other characters stay.

    Args:
        word: Hangul syllables or single jamo.
    """
    return "".join(
        _KEYS_OF_PART.get(part) or _KEYS_OF_JAMO.get(part, part) for part in unicodedata.normalize("NFD", word)
    )


def to_hangul(keys: str) -> str | None:
    """Returns what keys type in the Korean layout: 연차 for "dusck". `None` unless they make whole syllables.

    Args:
        keys: Latin letters.
    """
    if not keys.islower():
        keys = "".join(key if key in _SHIFTED_KEYS else key.lower() for key in keys)
    if not _SYLLABLES.fullmatch(keys):
        return None
    parts = [
        _INITIAL_OF_KEYS[initial] + _VOWEL_OF_KEYS[vowel] + _FINAL_OF_KEYS.get(final, "")
        for initial, vowel, final in _SYLLABLE.findall(keys)
    ]
    return unicodedata.normalize("NFC", "".join(parts))


def korean_corrections(word: str) -> set[str]:
    """Returns the words that give this one by one slip of the fingers.

    Args:
        word: Hangul, which may hold single jamo.
    """
    keys = to_keys(word)
    intended = _without_one_slip(keys, _KEYS)
    for position, key in enumerate(keys):
        if key.upper() in _SHIFTED_KEYS:
            intended.add(keys[:position] + key.swapcase() + keys[position + 1 :])
    return {hangul for hangul in map(to_hangul, intended) if hangul and hangul != word}


def english_corrections(word: str) -> set[str]:
    """Returns the spellings that give this one by one slip of the fingers, or by one wrong vowel.

    Args:
        word: Latin letters in lower case.
    """
    intended = _without_one_slip(word, string.ascii_lowercase)
    for position, letter in enumerate(word):
        if letter in _LATIN_VOWELS:
            intended.update(word[:position] + vowel + word[position + 1 :] for vowel in _LATIN_VOWELS)
    return intended - {word}


def _without_one_slip(keys: str, alphabet: str) -> set[str]:
    """Undoes a missed key, an extra key, two swapped keys, or a neighbouring key."""
    intended = {keys + missed for missed in alphabet}
    for position, key in enumerate(keys):
        before = keys[:position]
        after = keys[position + 1 :]
        intended.update(before + missed + key + after for missed in alphabet)
        intended.add(before + after)
        intended.add(before + after[:1] + key + after[1:])
        intended.update(before + neighbour + after for neighbour in _neighbours(key.lower()))
    return intended


def _neighbours(key: str) -> str:
    for row, keys in enumerate(_ROWS):
        if key in keys:
            column = keys.index(key)
            left = max(column - 1, 0)
            above = _ROWS[row - 1][column : column + 2] if row > 0 else ""
            below = _ROWS[row + 1][left : column + 1] if row < len(_ROWS) - 1 else ""
            return above + keys[left : column + 2] + below
    return ""
