"""What must hold of any log's identities, by docs/identities.md. It shares no code with the product."""

PASSED, VOTE, DECIDING, FRAME, RULING = range(5)


def broken_rules(log, labels, together=()):
    standing = [(entry.order, fact) for entry in {entry.key: entry for entry in log}.values() for fact in entry.facts]
    goes_by, identity = labels.merges.current, labels.identity.tolist()

    def set_aside(order, weight, person):
        """By a ruling, or by a later deciding answer, about that very person."""
        return any(
            (fact.weight == RULING and (weight != RULING or at > order))
            or (fact.weight == DECIDING and weight < FRAME and at > order)
            for at, fact in standing
            if fact.relation == "same" and goes_by(fact.identity) == person
        )

    # Saving an answer again keeps its place, so a fact is as old as its first appearance.
    first = {(entry.key, fact): entry.order for entry in reversed(log) for fact in entry.facts}
    broken = []
    for entry in {entry.key: entry for entry in log}.values():
        for fact in (fact for fact in entry.facts if fact.relation == "different"):
            person = goes_by(fact.identity)
            is_held = person in (*map(goes_by, fact.others), *(identity[crop] for crop in fact.crops))
            if is_held and not set_aside(first[entry.key, fact], fact.weight, person):
                broken.append(fact)
    for one, other in together:
        if identity[one] == identity[other] != -1 and not set_aside(0, FRAME, identity[one]):
            broken.append((one, other))
    for crop, person in enumerate(identity):
        votes = [fact for _, fact in standing if fact.relation == "same" and crop in fact.crops]
        if person != -1 and person not in (goes_by(fact.identity) for fact in votes):
            broken.append(crop)
    return broken
