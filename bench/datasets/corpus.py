"""Short passages of real English text from Debian packages, and queries that are not passages."""

import gzip
import random
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from datasets import debian

# Each package, and the pattern of its files that hold prose.
SOURCES = {
    "dict-gcide": "*.dict.dz",
    "dict-foldoc": "*.dict.dz",
    "dict-jargon": "*.dict.dz",
    "wordnet-base": "data.*",
    "linux-doc-6.1": "*.rst.txt",
    "python3.11-doc": "*.rst.txt",
    "perl-doc": "*.pod",
    "fortunes": "*.u8",
}
SENTENCE_END = re.compile(r"[.?!:;]\s|\n\n|\n%\n|\"| \| ")
PLAIN_TEXT = re.compile(r"[a-z][a-z ,'-]+")
MIN_WORDS, MAX_WORDS = 4, 14  # the time to embed grows with the length
QUESTIONS = (
    "what is {}?",
    "how does {} work?",
    "what does {} mean?",
    "where can i find {}?",
    "why is {} important?",
    "how do i use {}?",
)


def passages_and_queries(passages: int, queries: int, cache: Path) -> tuple[list[str], list[str]]:
    """Draw distinct passages, and queries of three kinds in turn.

    The kinds are titles (WordNet's headwords), two or three keywords from a sentence that is
    not among the passages, and templated questions about a title.
    """
    rng = random.Random(0)
    pool = sorted({text for package in SOURCES for text in _sentences(package, cache)})
    if len(pool) < passages + 4 * queries:
        raise ValueError(f"found {len(pool):,} passages, too few for {passages:,}")
    rng.shuffle(pool)
    titles = sorted(set(_titles(cache)))
    rng.shuffle(titles)
    each_kind = zip(titles[::2], _keywords(pool[::-1], rng), titles[1::2])
    asked = [
        query
        for title, keywords, subject in islice(each_kind, queries // 3 + 1)
        for query in (title, keywords, rng.choice(QUESTIONS).format(subject))
    ]
    return pool[:passages], asked[:queries]


def _sentences(package: str, cache: Path) -> Iterator[str]:
    """Yield a package's short sentences, and the clauses of its long ones."""
    for path in sorted(debian.unpacked(package, cache).rglob(SOURCES[package])):
        if not path.is_file():
            continue
        data = gzip.decompress(path.read_bytes()) if path.suffix == ".dz" else path.read_bytes()
        for found in SENTENCE_END.split(data.decode("latin-1")):
            sentence = " ".join(found.lower().split())
            clauses = [sentence] if _is_passage(sentence) else re.split(r", | ?[()] ?", sentence)
            yield from filter(_is_passage, clauses)


def _is_passage(text: str) -> bool:
    return MIN_WORDS <= len(text.split()) <= MAX_WORDS and bool(PLAIN_TEXT.fullmatch(text))


def _titles(cache: Path) -> Iterator[str]:
    """Yield the nouns that WordNet's authors met in their corpus, or that have several senses."""
    index = next(debian.unpacked("wordnet-base", cache).rglob("index.noun"))
    for line in index.read_text("latin-1").splitlines():
        if line.startswith(" "):  # the licence
            continue
        noun, _, senses, *rest = line.split()
        tagged = rest[-1 - int(senses)]
        if len(noun) > 3 and (tagged != "0" or senses != "1"):
            yield noun.replace("_", " ")


def _keywords(sentences: list[str], rng: random.Random) -> Iterator[str]:
    for sentence in sentences:
        long_words = re.findall(r"[a-z]{6,}", sentence)
        if len(long_words) >= 2:
            yield " ".join(rng.sample(long_words, min(len(long_words), rng.choice((2, 3)))))
