"""The notes that processes leave for each other in the group's store, and when two of them contradict.

Nobody waits, so a note must be judged without knowing how far its writer has got. Each process has one record of
bounded size, with its last few notes on each of its last few topics.
"""

from __future__ import annotations

import hashlib
import json
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from snugbatch._ranks.group_store import Connection, Group

_TOPICS_KEPT = 48
_NOTES_KEPT = 4
#: Process 0 reads all records, and the others this many, so the store's load grows only as fast as the job.
_RECORDS_READ = 16
_TRIES_TO_WRITE = 4


def short_digest(*parts: Any) -> str:
    return hashlib.blake2b(repr(parts).encode(), digest_size=8).hexdigest()


class Note(NamedTuple):
    """What one process has found. All that share a plan must find the same on one ``topic`` at one ``moment``."""

    topic: str
    #: None for the moment after the topic's last, which a worker cannot remember by itself.
    moment: int | str | None
    findings: dict[str, str]
    rank: int
    world_size: int
    #: A process that has found the same at another moment is only out of step, having made a pass of its own.
    may_be_out_of_step: bool = True
    #: Its place among the topic's notes.
    number: int = 0
    #: If given, the places where its process has made samplers, this one's first. It then concerns only a process
    #: that has made its sampler elsewhere, as in the other branch of an ``if``.
    makers: str = ""


def findings_of(values: Mapping[str, Any]) -> dict[str, str]:
    texts = {name: str(value) for name, value in values.items()}
    return {name: text if len(text) <= 80 else f"{text[:50]}... ({short_digest(text)})" for name, text in texts.items()}


class _Record:
    def __init__(self, text: str = "") -> None:
        born, written, has_forgotten, notes = json.loads(text) if text else (0.0, 0.0, False, [])
        self.born: float = born
        self.written: float = written
        self._has_forgotten: bool = has_forgotten
        self.topics: dict[str, list[Note]] = {}
        for note in map(Note._make, notes):
            self.topics.setdefault(note.topic, []).append(note)

    def text(self, born: float) -> str:
        notes = [note for notes in self.topics.values() for note in notes]
        return json.dumps([born, time.time(), self._has_forgotten, notes])

    def add(self, note: Note) -> Note | None:
        """The note as it is kept; None if its moment cannot be known."""
        earlier = self.topics.pop(note.topic, [])
        last = earlier[-1] if earlier else None
        if note.moment is None:
            if last is None and self._has_forgotten:
                return None
            note = note._replace(moment=last.number + (last.findings != note.findings) if last else 0)
        if last is None or (last.moment, last.findings, last.rank) != (note.moment, note.findings, note.rank):
            earlier.append(note._replace(number=last.number + 1 if last else 0))
        self.topics[note.topic] = earlier[-_NOTES_KEPT:]
        if len(self.topics) > _TOPICS_KEPT:
            del self.topics[next(iter(self.topics))]
            self._has_forgotten = True
        return earlier[-1]


class Contradiction(NamedTuple):
    own: Note
    process: int
    theirs: Note


class Outcome(NamedTuple):
    #: Our notes that some process has yet to answer.
    open: list[Note]
    contradiction: Contradiction | None


def exchange(store: Connection, group: Group, new: Sequence[Note], waiting: Sequence[Note]) -> Outcome | None:
    """Posts the ``new`` notes, and judges them with those still ``waiting``. None if they could not be posted."""
    for _ in range(_TRIES_TO_WRITE):
        old = store.read(group.process)
        own = _Record(old)
        own = own if own.born == group.born else _Record()
        posted = [kept for note in new if (kept := own.add(note))]
        if not posted or store.swap(group.process, old, own.text(group.born)):
            break
    else:
        return None
    others = range(group.processes if group.process == 0 else min(group.processes, _RECORDS_READ))
    records = {process: _Record(store.read(process)) for process in others if process != group.process}
    live = {process: record for process, record in records.items() if record.written >= group.born}
    still_open = []
    for note in (*waiting, *posted):
        own_notes = own.topics.get(note.topic, [])
        if note not in own_notes:
            continue
        found = {process: _answer(note, own_notes, each.topics.get(note.topic, [])) for process, each in live.items()}
        answers = {process: answer for process, answer in found.items() if answer is not None}
        if contradiction := _contradiction(note, answers, group.processes):
            return Outcome([], contradiction)
        if len(answers) < len(records):
            still_open.append(note)
    return Outcome(still_open, None)


def _answer(note: Note, own: list[Note], theirs: list[Note]) -> Note | None:
    """Another process's note on the same moment, unless a difference could be for want of keeping step."""
    answer = next((each for each in reversed(theirs) if each.moment == note.moment), None)
    if answer is None or answer.findings == note.findings:
        return answer
    if note.makers and (note.makers.split()[0] in answer.makers or answer.makers.split()[0] in note.makers):
        return None
    if not (note.may_be_out_of_step and answer.may_be_out_of_step):
        return answer
    if isinstance(note.moment, int) and answer is not theirs[-1]:  # A count of its own passes may have run ahead.
        return None
    crossed = all(each.findings != note.findings for each in theirs)
    crossed &= all(each.findings != answer.findings for each in own)
    return answer if crossed and abs(answer.number - note.number) < _NOTES_KEPT else None


def _contradiction(note: Note, answers: Mapping[int, Note], processes: int) -> Contradiction | None:
    """Each plan needs a process for each of its ranks. It is a contradiction if too few are left to fill them all.

    So subgroups may follow plans of their own, and replicas may share a rank.
    """
    plans: dict[str, tuple[int, set[int]]] = {}
    for each in (note, *answers.values()):
        plans.setdefault(repr(sorted(each.findings.items())), (each.world_size, set()))[1].add(each.rank)
    unfilled = sum(world_size - len(ranks) for world_size, ranks in plans.values())
    if not answers or unfilled <= processes - 1 - len(answers):
        return None
    process = min(answers, key=lambda at: (answers[at].findings == note.findings, answers[at].rank != note.rank))
    return Contradiction(note, process, answers[process])
