"""Entering answers in the log, once each, whichever way and in whatever order they arrive."""

from dataclasses import dataclass, replace
from functools import cached_property

from ml_backend.core.arrays import NOBODY
from ml_backend.core.identities.facts import Fact, Relation, Weight
from ml_backend.core.identities.labels import Labels
from ml_backend.core.loop import Loop
from ml_backend.core.questions.cards import odds_of
from ml_backend.core.questions.meaning import facts_of_doubt, facts_of_ticks, risky_ticks
from ml_backend.core.questions.question import ANSWERED, Answer, Odds, Question, Reply, Shown, Subject, Verdict
from ml_backend.core.strategies import ABOUT_GROUPS
from ml_backend.labelling.session import Session
from ml_backend.workspace.log import Entry
from ml_backend.workspace.questions import Asked, Kind
from ml_backend.workspace.workspace import Workspace

# A new person is set beside someone who had no card only if that one is among their first few candidates.
_RIVALS = 3


def record(session: Session, question: int, answer: Answer, listed_at: int | None = None) -> bool:
    """Returns whether it was news. `listed_at` is the log's end when a listing showed the answer."""
    workspace = session.workspace
    with workspace.database.transaction():
        asked, earlier = workspace.questions.get(question), workspace.log.latest_by_annotation(question).get(answer.id)
        if asked is None or (earlier and not _replaces(answer, earlier, listed_at)):
            return False
        with session.current() as loop:
            if asked.crop is not None and session.labels.erased[asked.crop]:
                return False
            # Another process may have set the strategy since this one started.
            strategy = workspace.state.settings.get("strategy", session.plan.strategy)
            reading = _Reading(workspace, session.labels, asked, answer.reply, earlier, strategy in ABOUT_GROUPS)
            entry = Entry(
                facts=reading.facts(),
                verdict=reading.verdict,
                question=question,
                annotation=answer.id,
                annotator=answer.annotator,
                version=reading.shown.version if reading.shown else None,
                given_at=answer.given_at,
                seconds=answer.seconds,
                untouched=answer.untouched,
            )
            outcome = None
            if loop and asked.crop is not None and entry.person and not asked.question.cards:
                outcome = loop.outcome(asked.crop, entry.person)
                workspace.questions.plan(_clashes(loop, asked.crop, entry.person, reading.shown))
        workspace.log.append(entry, outcome)
        workspace.questions.restate(question)
        if entry.verdict is Verdict.SKIPPED:
            workspace.questions.mark_put_down(question)
    return True


def record_deletion(workspace: Workspace, question: int, annotation: int, listed_at: int | None = None) -> bool:
    """A listing says nothing of an annotation that was recorded after it was made."""
    with workspace.database.transaction():
        entry = workspace.log.latest_by_annotation(question)[annotation]
        if entry.verdict is Verdict.DELETED or (listed_at is not None and entry.seq > listed_at):
            return False
        workspace.log.append(replace(entry, verdict=Verdict.DELETED, facts=()))
        workspace.questions.restate(question)
        workspace.questions.mark_put_down(question)
    return True


def _replaces(answer: Answer, earlier: Entry, listed_at: int | None) -> bool:
    if earlier.verdict is Verdict.DELETED:
        # Only a listing made after a deletion can undo it; a late webhook cannot.
        return listed_at is not None and earlier.seq <= listed_at
    return answer.given_at > earlier.given_at


def _clashes(loop: Loop, crop: int, person: int, shown: Shown | None) -> list[tuple[Question, Kind]]:
    """A colleague may have created the same person while this task was on screen."""
    if shown is None or shown.none_chance is None or loop.labels.merges.current(person) in loop.labels.members:
        return []
    had_a_card = {loop.labels.merges.current(card.subject.number) for card in shown.cards}
    rivals = [number for number in loop.gallery.rank(crop).identities[:_RIVALS].tolist() if number not in had_a_card]
    return [(Question.about_identities(person, *rivals), Kind.CLASH)] if rivals else []


@dataclass
class _Reading:
    """What a reply means, given what was on screen and what is known."""

    workspace: Workspace
    labels: Labels
    asked: Asked
    reply: Reply
    earlier: Entry | None
    asks_again: bool  # whether the strategy will ask about a tick that has yet to be confirmed

    @cached_property
    def shown(self) -> Shown | None:
        """A script's reply names no version. It is taken to be about the one that was served."""
        version = self.reply.version or self.asked.served_version or self.asked.version
        return self.workspace.shown.get(self.asked.id, version)

    @cached_property
    def verdict(self) -> Verdict:
        verdict, anchor = self.reply.verdict, self._anchor
        if verdict not in ANSWERED:
            return verdict
        cards = [card.subject for card in self.shown.cards] if self.shown else self.asked.question.cards
        is_possible = (
            all(map(self._exists, (anchor, *self.reply.ticks)))
            and all(tick in cards or self._has_crops(tick) for tick in self.reply.ticks)
            and not (anchor.is_identity and verdict is Verdict.UNUSABLE)
        )
        return verdict if is_possible else Verdict.VOID

    def facts(self) -> tuple[Fact, ...]:
        anchor = self._anchor
        match self.verdict:
            case Verdict.TICKED | Verdict.NONE:
                person = self._person()
                is_deciding = self._is_deciding((Relation.SAME, self.labels.merges.current(person)))
                odds = {tick: odds_of(self.labels, self.asked.question, tick) for tick in self.reply.ticks}
                is_deciding |= any(each.was_left for each in odds.values() if each)
                risky = self._risky(person, odds)
                return facts_of_ticks(
                    anchor, person, self.reply.ticks, self._seen(), is_deciding=is_deciding, risky=risky
                )
            case Verdict.UNUSABLE:
                weight = Weight.DECIDING if self._is_deciding((Relation.UNUSABLE, NOBODY)) else Weight.VOTE
                return (Fact(Relation.UNUSABLE, crops=(anchor.number,), weight=weight),)
            case Verdict.UNSURE:
                return facts_of_doubt(anchor, self._seen())
        return ()

    @property
    def _anchor(self) -> Subject:
        return self.shown.anchor.subject if self.shown else self.asked.question.anchor

    def _exists(self, subject: Subject) -> bool:
        if not subject.is_identity:
            return 0 <= subject.number < len(self.labels.erased) and not self.labels.erased[subject.number]
        return subject.number in self.labels.members or subject.number in self.workspace.identities

    def _has_crops(self, subject: Subject) -> bool:
        """The screen warns of any other typed number that nobody has it.

        After a restore, only an answer's last edit is known, so a person may seem never to have had a crop.
        """
        return subject.is_identity and (
            self.labels.merges.current(subject.number) in self.labels.members
            or self.workspace.paths.restored_up_to() is not None
        )

    def _seen(self) -> list[Subject]:
        if self.shown is None:
            return []
        seen = [card.subject for page in sorted(self.reply.pages) for card in self.shown.page(page)]
        if self.reply.version is None and self.shown.version != self.asked.version:
            # The task was rewritten after it was served, so only what both versions show is sure.
            latest = self.workspace.shown.get(self.asked.id, self.asked.version)
            seen = [subject for subject in seen if latest and subject in (card.subject for card in latest.page(1))]
        return list(filter(self._exists, seen))

    def _person(self) -> int:
        """The anchor's number. A crop that matches no identity gets a new one."""
        anchor, earlier = self._anchor, self.earlier
        if known := [subject.number for subject in (anchor, *self.reply.ticks) if subject.is_identity]:
            return known[0]
        if earlier and earlier.verdict is Verdict.NONE and earlier.person:
            return earlier.person
        # A ticked crop may have been labelled while this task was on screen.
        labelled = (int(self.labels.identity[tick.number]) for tick in self.reply.ticks)
        return (
            next((number for number in labelled if number != NOBODY), None)
            or self.labels.number_of_its_own(anchor.number)
            or self.workspace.identities.new_person(self.asked.id)
        )

    def _risky(self, person: int, odds: dict[Subject, Odds | None]) -> list[Subject]:
        """A question that is asked to settle a merge does settle it."""
        merges, asked = self.labels.merges, self.asked

        def size(number: int) -> int:
            return len(self.labels.members.get(merges.current(number), ()))

        is_in_passing = self.asks_again and (asked.crop is not None or asked.kind is Kind.CLASH)
        joining = (tick for tick in odds if tick.is_identity and not merges.are_one((person, tick.number)))
        return risky_ticks(
            size(person), {tick: (size(tick.number), odds[tick]) for tick in joining if odds[tick] or is_in_passing}
        )

    def _is_deciding(self, meaning: tuple[Relation, int]) -> bool:
        """A review sets earlier votes aside, and so does settling a doubt, unless it is yet a third opinion."""
        kind, crop = self.asked.kind, self.asked.crop
        if crop is None:
            return kind is Kind.CONTRADICTION
        if kind is not Kind.SETTLE:
            return kind in (Kind.REVIEW, Kind.REQUESTED)
        own = self.earlier.statement().key if self.earlier else None
        others = (claim for claim in self.labels.said_of(crop) if claim.statement.key != own)
        opinions = {self.labels.meaning(claim) for claim in others if claim.fact.relation is not Relation.UNSURE}
        return meaning in opinions or len(opinions) < 2
