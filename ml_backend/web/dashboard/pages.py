"""The pages. Each holds the live loop only briefly, since annotators' requests wait for it."""

from dataclasses import dataclass
from typing import Generic, TypeVar

from flask import abort, g, redirect, render_template, request, url_for

from ml_backend.core.arrays import NO_CAMERA, NOBODY
from ml_backend.core.questions.audit import find_duplicates, find_suspects
from ml_backend.core.questions.doubts import unsettled_merges
from ml_backend.curation import statistics
from ml_backend.curation.corrections import check_crops, current_identity
from ml_backend.curation.history import Change, read_history
from ml_backend.curation.status import count_labels, read_progress
from ml_backend.errors import ReidError
from ml_backend.labelling.session import Session
from ml_backend.web.dashboard import gallery
from ml_backend.web.dashboard.charts import line_chart
from ml_backend.web.dashboard.replies import Reply, send_picture
from ml_backend.web.dashboard.worth_labelling import learning_curve, outlook, outlook_for_groups
from ml_backend.workspace.questions import REVIEWS, State
from ml_backend.workspace.workspace import Workspace

Item = TypeVar("Item")
_LOOK_ALIKES, _MERGES_LISTED, _AUDITED = 5, 30, 20


@dataclass(frozen=True)
class Page(Generic[Item]):
    items: list[Item]
    number: int
    pages: int
    total: int


def page_of(items: list[Item], size: int) -> Page[Item]:
    pages = max(1, -(-len(items) // size))
    number = min(max(request.args.get("page", 1, type=int), 1), pages)
    return Page(items[(number - 1) * size : number * size], number, pages, len(items))


class Pages:
    def __init__(self, session: Session) -> None:
        self._session = session
        # Long queries get a connection of their own.
        self._reader = Workspace(session.workspace.paths)

    def overview(self) -> Reply:
        reader = self._reader
        with self._session.current():
            counts, unasked = count_labels(self._session.labels), int((~self._session.labels.answered).sum())
        size, points = self._session.plan.round_size(reader.crops.units()), reader.curve.points()
        rounds = statistics.round_figures(reader)
        return render_template(
            "overview.html",
            status=counts | read_progress(reader),
            outlook=outlook_for_groups(quality, reader.state.stopped)
            if (quality := reader.state.quality)
            else outlook(points, statistics.recent_new_people(reader, max(size, 100)), size, unasked),
            curve=line_chart({"mAP": learning_curve(points)}),
            hits=line_chart(
                {
                    "Page one": [(each.round, each.page_one.value) for each in rounds],
                    "First card": [(each.round, each.first_card.value) for each in rounds],
                }
            ),
            newcomers=line_chart({"New people": [(each.round, each.new_people.value) for each in rounds]}),
            scores={point.model: point for point in points},
            reviews=reader.questions.answered(*REVIEWS),
            rolling_back=reader.state.roll_back_to,
            rolled_back_to=reader.state.gains.rolled_back_to,
            round_size=size,
        )

    def people(self) -> Reply:
        text, like = request.args.get("q", "").strip(), _number_given("like")
        with self._session.current() as loop:
            labels = self._session.labels
            numbers = gallery.search(labels, text)
            if like is not None:
                check_crops(labels, [like])
                if loop is None or like >= len(loop.index.embeddings):
                    raise ReidError(f"Crop {like} is not embedded yet. Try again once the model is built.")
                matching = set(numbers)
                numbers = [each for each in gallery.like_crop(loop, like, bool(g.lead)) if each in matching]
            page = page_of(numbers, 24)
            cards = [gallery.card(loop, labels, number, like) for number in page.items]
            own = NOBODY if like is None else int(labels.identity[like])
        return render_template("people.html", text=text, like=like, own=own, page=page, cards=cards)

    def person(self, number: int) -> Reply:
        with self._session.current() as loop:
            labels = self._session.labels
            if (current := current_identity(labels, number)) != number:
                return redirect(url_for(".person", number=current))
            page = page_of(sorted(labels.members[number]), 240)
            unembedded = sum(crop >= (len(loop.index.embeddings) if loop else 0) for crop in labels.members[number])
            similar = loop.gallery.look_alikes(number).identities[:_LOOK_ALIKES].tolist() if loop else []
            alike = [gallery.card(loop, labels, each) for each in similar]
            name, numbers = labels.names.get(number, ""), labels.merges.group(number)
        sources = {crop: self._reader.crops.sources_of(crop)[:1] for crop in page.items}
        crops = [(crop, source) for crop, first in sources.items() for source in first]
        return render_template(
            "person.html",
            number=number,
            name=name,
            aliases=sorted(numbers - {number}),
            page=page,
            crops=sorted(crops, key=lambda each: NO_CAMERA if each[1].camera is None else each[1].camera),
            alike=alike,
            unembedded=unembedded,
            changes=[change for change in self._history() if change.concerns(numbers)][:50] if g.lead else [],
        )

    def unsettled(self) -> Reply:
        names = self._reader.state.annotators
        queued = {asked.question for asked in self._reader.questions.in_state(State.OPEN, State.SKIPPED)}
        with self._session.current() as loop:
            labels = self._session.labels
            page = page_of(sorted(labels.unsettled_tracks()), 30)
            tracks = {lead: [c for c in labels.tracks.crops(lead) if c in labels.unsettled] for lead in page.items}
            votes = {
                crop: [(c.voter, *labels.meaning(c)) for c in labels.said_of(own[0])] for crop, own in tracks.items()
            }
            pairs = [(doubt, card) for doubt in unsettled_merges(labels) for card in doubt.question.cards]
            merges = [
                (doubt, *(gallery.card(loop, labels, each.number) for each in (doubt.question.anchor, card)))
                for doubt, card in pairs[:_MERGES_LISTED]
            ]
            known = set(labels.members)
        return render_template(
            "unsettled.html",
            page=page,
            known=known,
            votes=votes,
            tracks=tracks,
            names=names,
            queued=queued,
            queued_crops={question.crop for question in queued},
            merges=merges,
            merge_count=len(pairs),
        )

    def audit(self) -> Reply:
        with self._session.current() as loop:
            if loop is None:
                raise ReidError("The audit needs a model. Try again once the first one is built.")
            index = loop.index
        # Ranked on a copy of the labels, so that annotators do not wait for it.
        labels = self._reader.labels()
        suspects, duplicates = find_suspects(index, labels)[:_AUDITED], find_duplicates(index, labels)[:_AUDITED]
        with self._session.current() as loop:
            now = self._session.labels

            def cards(*numbers: int, like: int | None = None) -> list[gallery.Card]:
                return [gallery.card(loop, now, number, like) for number in numbers if number in now.members]

            crops = [(each, cards(int(now.identity[each.crop]), each.suggested, like=each.crop)) for each in suspects]
            pairs = [(each, cards(*each.pair)) for each in duplicates]
        return render_template(
            "audit_page.html",
            suspects=[(each, shown) for each, shown in crops if shown],
            duplicates=[(each, shown) for each, shown in pairs if len(shown) == 2],
        )

    def unknown(self, _unknown: str) -> Reply:
        abort(404, "There is no such page.")

    def history(self) -> Reply:
        return render_template("history.html", page=page_of(self._history(), 100))

    def _history(self) -> list[Change]:
        with self._session.current():
            return read_history(self._reader, self._session.labels.merges)

    def annotators(self) -> Reply:
        sample = statistics.sampled_crops(self._reader)
        with self._session.current():
            agreements = statistics.agreement(self._session.labels, sample)
        rows = statistics.annotator_figures(self._reader, agreements)
        return render_template("annotators.html", annotators=rows, twice_share=self._session.plan.twice_share)

    def picture(self, crop: int) -> Reply:
        if not (file := self._reader.crops.file_of(crop)):
            abort(404)
        return send_picture(self._reader.paths.crops / file)


def _number_given(field: str) -> int | None:
    text = request.args.get(field, "").strip()
    return whole_number(text) if text else None


def whole_number(text: str) -> int:
    digits = text.strip().removeprefix("#")
    if not (digits.isdecimal() and len(digits) < 18):
        raise ReidError(f"“{text[:40]}” is not a number.")
    return int(digits)
