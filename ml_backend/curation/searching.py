"""Which known people are nearest to crops from outside the pool."""

from dataclasses import dataclass

from ml_backend.core.arrays import Floats
from ml_backend.core.loop import Loop
from ml_backend.core.retrieval.holdout import stranger_threshold
from ml_backend.workspace.workspace import Workspace


@dataclass(frozen=True)
class Match:
    identity: int
    name: str
    similarity: float
    source: str  # of the identity's crop that is most like the image
    is_likely: bool  # few strangers come this near to anyone


def nearest_people(workspace: Workspace, loop: Loop, embeddings: Floats, top: int) -> list[list[Match]]:
    names = loop.labels.names_over(workspace.identities.imported_labels())
    threshold = stranger_threshold(loop.index, loop.labels)

    def match(embedding: Floats, identity: int, similarity: float) -> Match:
        source = workspace.crops.sources_of(loop.gallery.most_like(identity, embedding))[0].path
        return Match(identity, names.get(identity, ""), similarity, source, similarity > threshold)

    def matches(embedding: Floats) -> list[Match]:
        ranking = loop.gallery.nearest(embedding)
        nearest = zip(ranking.identities[:top].tolist(), ranking.similarities[:top].tolist(), strict=True)
        return [match(embedding, *each) for each in nearest]

    return list(map(matches, embeddings))
