"""Choose how to read each column of text, or refuse one that is dirty or ambiguous."""

import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, repeat

import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.options import DecimalMark, FileOptions
from stagewise.cli.tables.cells import BATCHES_IN_MEMORY, Cells
from stagewise.cli.tables.columns import Kind, Request
from stagewise.cli.tables.spellings import RIVALS, SPELLINGS, Spelling
from stagewise.cli.tables.strips import Gaps, Strip
from stagewise.cli.tables.survey import Cell, Misfit, Survey
from stagewise.cli.tables.threads import map_in_threads
from stagewise.cli.terminal import note

Batch = tuple[int, list[Strip]]  # The number of rows, and a strip for each request.
Reader = Callable[[Strip], pa.Array]
_NOUNS = {Kind.NUMBER: "a number", Kind.DATE: "a date", Kind.TIME: "a time of day"}


class Parser:
    def __init__(self, options: FileOptions, separator: str, remembered: Mapping[str, str]) -> None:
        self._gaps = Gaps(options.missing or ())
        self._separator = separator
        self._given = {name: getattr(options, name) for name in RIVALS if getattr(options, name)}
        self._remembered = remembered
        self._shown: dict[str, set[str]] = {name: set() for name in RIVALS}
        self.conventions: dict[str, str] = {}

    def read(
        self, cells: Cells, places: Sequence[int], requests: Sequence[Request]
    ) -> Iterator[list[pa.Array]]:
        """Look at every row first, so that a late cell cannot change what earlier ones mean."""

        def batches() -> Iterator[Batch]:
            for batch in cells.batches():
                yield len(batch), [Strip(batch.column(place), self._gaps) for place in places]

        # These keep what the survey read. The others are read again.
        first = list(islice(rest := batches(), BATCHES_IN_MEMORY))
        readers = self._readers(chain(first, rest), requests)
        for n_rows, strips in chain(first, islice(batches(), len(first), None)):
            yield map_in_threads(n_rows, operator.call, readers, strips)

    def _readers(self, batches: Iterable[Batch], requests: Sequence[Request]) -> list[Reader]:
        surveys = [Survey(_candidates(request.kind)) for request in requests]
        start = 0
        for n_rows, strips in batches:
            undecided = [at for at, survey in enumerate(surveys) if survey.fitting]
            map_in_threads(n_rows, Survey.add, surveys, strips, repeat(start))
            for at in undecided:
                if surveys[at].misfit and requests[at].kind is Kind.DETECT:
                    _note_near_duplicates(requests[at].column, strips[at].text())
            start += n_rows

        # A column that only one of two rivals can read speaks for the whole file.
        for survey in surveys:
            for option, pair in RIVALS.items():
                fitting = [str(each.convention) for each in pair if each in survey.fitting]
                if len(fitting) == 1:
                    self._shown[option].update(fitting)
                    self.conventions.setdefault(option, fitting[0])
        return list(map(self._choose, requests, surveys))

    def _choose(self, request: Request, survey: Survey) -> Reader:
        name, kind = request.column, request.kind
        if kind is Kind.VERBATIM:
            return lambda strip: strip.written
        if survey.misfit:
            _report_misfit(request, survey.misfit)
        if not survey.fitting or (kind not in _NOUNS and not survey.n_filled):
            return Strip.text
        if kind not in _NOUNS and survey.only_digits and survey.zero_padded:
            if kind is Kind.DETECT:
                note(
                    f"Column {name!r} has leading zeros, as in {survey.zero_padded.text!r}, so it "
                    "is read as categories; --numeric reads it as numbers."
                )
            return Strip.text
        if len(survey.currencies) > 1:
            signs = " and ".join(sorted(survey.currencies))
            raise ValueError(f"Column {name!r} mixes {signs}; convert it to one currency.")
        spelling = self._settle_rivals(name, survey)
        return lambda strip: strip.read(spelling)

    def _settle_rivals(self, name: str, survey: Survey) -> Spelling:
        best = survey.fitting[0]
        option = next((option for option, pair in RIVALS.items() if best in pair), None)
        if option is None:
            return best
        flag = "--" + option.replace("_", "-")
        rivals = {str(each.convention): each for each in RIVALS[option]}
        if option in self._given:
            choice = str(self._given[option])
            if failure := survey.failures.get(rivals[choice]):
                raise ValueError(f"{_locate(failure, name)} does not fit {flag} {choice}.")
        elif not survey.disagreement or not set(rivals.values()) <= set(survey.fitting):
            return best
        else:
            doubt = f"{_locate(survey.disagreement, name)} can be read in two ways"
            if len(self._shown[option]) == 1:
                [choice] = self._shown[option]
                if choice != DecimalMark.POINT:
                    note(f"{doubt}; took {flag} {choice}, as in the file's other columns.")
            elif option == "decimal" and "." in survey.disagreement.text and self._separator != ";":
                choice = str(DecimalMark.POINT)
            elif option in self._remembered:
                choice = self._remembered[option]
                note(f"{doubt}; took {flag} {choice}, as in the training file.")
            else:
                raise ValueError(f"{doubt}; give {flag} {f' or {flag} '.join(rivals)}.")
        self.conventions[option] = choice
        return rivals[choice]


def _candidates(kind: Kind) -> list[Spelling]:
    return [each for each in SPELLINGS if kind in (each.kind, Kind.DETECT, Kind.CATEGORY)]


def _locate(cell: Cell, name: str) -> str:
    return f"{cell.text[:60]!r} in column {name!r}, data row {cell.row},"


def _report_misfit(request: Request, misfit: Misfit) -> None:
    noun = _NOUNS[misfit.spelling.kind] + (" like the others" if misfit.share_readable else "")
    fault = f"{_locate(misfit.cell, request.column)} is not {noun}"
    if request.kind in _NOUNS:
        raise ValueError(f"{fault}; correct it, or declare it a gap with --missing.")
    if request.kind is Kind.DETECT and misfit.is_mistake:
        raise ValueError(
            f"{fault}; correct it, declare it a gap with --missing, or give --categorical."
        )
    if request.kind is Kind.DETECT and misfit.resembles_values:
        note(
            f"Column {request.column!r} is read as categories, because it has values such as "
            f"{misfit.cell.text[:60]!r}."
        )


def _note_near_duplicates(name: str, text: pa.Array) -> None:
    distinct = pc.unique(text).drop_null()
    keys = pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(distinct, "NFKC")), ".")
    first_alike = distinct.take(pc.index_in(keys, keys))
    place = pc.index(pc.not_equal(distinct, first_alike), True).as_py()
    if place >= 0:
        one, other = first_alike[place].as_py(), distinct[place].as_py()
        note(f"Column {name!r} has both {one!r} and {other!r}, which are kept apart.")
