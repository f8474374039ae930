"""Reads a customer's list of returned episodes, and matches it to the episodes of a delivery.

The list is a CSV file with headings, or plain lines such as `12`, `validation 3: blurry` or `4, 7, 9-11`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from goodtake.base.csv_file import CsvRow, NoHeadingsError, read_csv
from goodtake.base.errors import GoodtakeError
from goodtake.base.text_file import read_text
from goodtake.catalog.deliveries import DeliveredEpisode
from goodtake.delivery.order import Split

_COLUMNS = {
    "id": ("episode_id", "uuid", "ids", "episode_ids"),
    "episode_index": ("episode_idx", "episode_number", "episode_no", "episode_indices", "ep_idx"),
    "episode": ("episodes", "ep", "file", "filename"),
    "index": ("idx", "indices"),
    "split": ("set", "subset"),
    "reason": ("reasons", "why", "problem", "issue", "defect", "cause"),
    "note": ("notes", "comment", "comments", "remark", "remarks"),
    "delivery": ("version",),
}
_EPISODE_COLUMNS = ("id", "episode_index", "episode", "index")
_SPLITS = {
    **dict.fromkeys(("train", "training"), Split.TRAIN),
    **dict.fromkeys(("validation", "valid", "val"), Split.VALIDATION),
    **dict.fromkeys(("held-out", "held_out", "held out", "heldout"), Split.HELD_OUT),
    "failed": Split.FAILED,
}
_SPLIT = rf"({'|'.join(_SPLITS)})\b"
_ID = r"[0-9a-f]{8}(?:-?[0-9a-f]){0,24}"
_INDEX = r"(?:(?:episode|ep)[\s_-]*)?#?(\d{1,7})(?:\.0+|-(\d{1,7}))?(?:\.(?:parquet|mp4|hdf5))?"
_NEXT_EPISODE = re.compile(
    rf"[\s,;|\"'\[]*(?:{_SPLIT}[\s/:,;]*)?(?P<episode>{_ID}|{_INDEX})(?![\w-]|\.\d)", re.IGNORECASE
)
_PUNCTUATION = " \t,;:|\"']-\u2013\u2014"
_MOST_BYTES = 32 << 20
_MOST_MISTAKES = 10


@dataclass(frozen=True)
class ReturnedList:
    """A customer's list, matched to a delivery."""

    reasons: dict[str, str]
    """The customer's reason by episode id, in the file's order. It is empty where they gave none."""
    unread_columns: list[str]


def read_returns(path: Path, entries: Sequence[DeliveredEpisode], number: int) -> ReturnedList:
    """Match every line of a list to the episodes of delivery `number`, or raise an error that names the
    lines that fit none or several.
    """
    rows, delivered = _rows(path), _DeliveredEpisodes(entries, number)
    reasons, mistakes = defaultdict[str, list[str]](list), []
    for row in rows:
        try:
            for key in delivered.named_in(row):
                reasons[key] += filter(None, (row.text("reason"), row.text("note")))
        except GoodtakeError as error:
            mistakes.append(str(error))
        if len(mistakes) == _MOST_MISTAKES:
            break
    if mistakes:
        raise GoodtakeError("\n".join([*mistakes, "Nothing was returned. Correct the file, and try again."]))
    if not reasons:
        raise GoodtakeError(f"{path} lists no episodes. Give one id or episode index on each line.")
    unread = dict.fromkeys(name for row in rows for name in row.cells if name not in _COLUMNS)
    return ReturnedList({key: "; ".join(dict.fromkeys(own)) for key, own in reasons.items()}, list(unread))


def _rows(path: Path) -> list[CsvRow]:
    for column in _EPISODE_COLUMNS:
        with suppress(NoHeadingsError):
            return read_csv(path, _COLUMNS, [column])
    lines = enumerate(read_text(path, _MOST_BYTES).split("\n"), 1)
    return [row for number, line in lines for row in _plain_rows(path, number, line.strip())]


def _plain_rows(path: Path, number: int, line: str) -> Iterator[CsvRow]:
    """Split a line into its episodes and what follows them: perhaps a split, and then the reason."""
    if re.match(r"#(?!\d)", line) or not line.strip(f"{_PUNCTUATION}["):
        return
    rest, named, split = re.sub(r"^[-*\u2022]\s+", "", line), [], ""
    while found := _NEXT_EPISODE.match(rest):
        split, rest = found[1] or split, rest[found.end() :]
        named.append({"episode": found["episode"], "split": split})
    rest = rest.strip(_PUNCTUATION)
    if not split and (after := re.match(rf"\(?{_SPLIT}\)?\"?\s*(?:$|[,;:|\t-])", rest, re.IGNORECASE)):
        named, rest = [each | {"split": after[1]} for each in named], rest[after.end() :].strip(_PUNCTUATION)
    whole = CsvRow(path, number, {})
    if not named:
        raise whole.mistake(
            f"'{line[:60]}' does not start with an episode's id or index. Start a remark with #. A CSV file "
            "needs the heading id or episode_index."
        )
    if (rest and len(named) > 1) or re.match(r"[.)]?\s*\d", rest):
        raise whole.mistake(
            f"in '{line[:60]}' it is unclear which numbers are episodes. Write one episode on each line, "
            "with any reason in words after it, or use a CSV file with the headings episode_index and reason."
        )
    yield from (CsvRow(path, number, each | {"reason": rest}) for each in named)


class _DeliveredEpisodes:
    """Looks a delivery's episodes up by id or by index."""

    def __init__(self, entries: Sequence[DeliveredEpisode], number: int) -> None:
        self._number = number
        self._by_key = defaultdict[str | int | None, list[DeliveredEpisode]](list)
        for entry in entries:
            self._by_key[entry.episode_id[:8]].append(entry)
            self._by_key[entry.episode_index].append(entry)

    def named_in(self, row: CsvRow) -> list[str]:
        """Return the ids that a row names. Where it has both an id and an index, they must agree."""
        if row.text("delivery") and row.number("delivery") != self._number:
            raise row.mistake(f"it is about delivery {row.text('delivery')}, not delivery {self._number}.")
        split = row.choice("split", _SPLITS) if row.text("split") else None
        named = [text for column in _EPISODE_COLUMNS if (text := row.text(column))]
        if not named:
            raise row.mistake("it names no episode.")
        first, *others = (self._candidates(row, text, split) for text in named)
        ids = []
        for fitting in first:
            for other in others:
                fitting = [entry for entry in fitting if any(entry in each for each in other)]
            if not fitting:
                raise row.mistake(f"{' and '.join(named)} are different episodes. Keep one of the columns.")
            if len(fitting) > 1:
                places = " or ".join(f"{entry.split} {entry.episode_index}" for entry in fitting)
                raise row.mistake(f"{named[0]} could be {places}. Give its split, or its id.")
            ids.append(fitting[0].episode_id)
        return ids

    def _candidates(self, row: CsvRow, text: str, split: Split | None) -> list[list[DeliveredEpisode]]:
        """Return, for each episode that an id, an index or a range names, the entries that it could be."""
        where = f"the {split} split of delivery {self._number}" if split else f"delivery {self._number}"

        def among(entries: list[DeliveredEpisode], name: object, advice: str = "") -> list[DeliveredEpisode]:
            if fitting := [entry for entry in entries if split in (None, entry.split)]:
                return fitting
            raise row.mistake(f"{where} has no episode {name}.{advice}")

        if re.fullmatch(_ID, text, re.IGNORECASE):
            start = text.lower().replace("-", "")
            near = self._by_key.get(start[:8], [])
            return [
                among([each for each in near if each.episode_id.replace("-", "").startswith(start)], text)
            ]
        found = re.fullmatch(_INDEX, text, re.IGNORECASE)
        if not found or not (indices := range(int(found[1]), int(found[2] or found[1]) + 1)):
            raise row.mistake(f"'{text[:60]}' is neither an episode's id nor its index.")
        advice = " Each split counts from 0."
        if None in self._by_key:
            advice = " The release that made it kept no indices, so give the ids from its delivery.json."
        return [among(self._by_key.get(index, []), index, advice) for index in indices]
