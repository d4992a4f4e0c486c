"""The rules in docs/identities.md, applied slowly to a whole log. It shares no code with the product."""


def identities_by_the_rules(crops, log):
    standing = []
    for answer in log:
        same = [n for n, each in enumerate(standing) if (each.key, each.crop) == (answer.key, answer.crop)]
        earlier = standing.pop(same[0]) if same else None
        unchanged = earlier and (earlier.verdict, earlier.identity) == (answer.verdict, answer.identity)
        standing.insert(same[0] if unchanged and answer.crop is not None else len(standing), answer)
    about_pairs = [answer for answer in standing if answer.verdict in ("same", "different")]
    lowest = {answer.identity: answer.identity for answer in log} | {n: n for answer in log for n in answer.others}
    for pair in {frozenset((answer.identity, other)) for answer in about_pairs for other in answer.others}:
        votes = [a for a in about_pairs if any({a.identity, other} == pair for other in a.others)]
        if _winner(votes, lambda vote: vote.verdict) == "same":
            kept, joined = sorted(lowest[number] for number in pair)
            lowest = {number: kept if now == joined else now for number, now in lowest.items()}
    identities = []
    for crop in range(crops):
        votes = [a for a in standing if a.crop == crop and a.verdict in ("person", "unusable", "unsure")]
        identities.append(_winner(votes, lambda vote: lowest[vote.identity]) or -1)
    return identities


def _winner(votes, meaning):
    if rulings := [vote for vote in votes if vote.weight == 2]:
        votes = rulings[-1:]
    votes = votes[max((n for n, vote in enumerate(votes) if vote.weight == 1), default=0) :]
    votes = [v for n, v in enumerate(votes) if v.voter is None or all(w.voter != v.voter for w in votes[n + 1 :])]
    if not votes or votes[-1].verdict == "unsure":
        return None
    said = [meaning(vote) for vote in votes if vote.verdict != "unsure"]
    leaders = {each for each in said if said.count(each) == max(map(said.count, said))}
    return leaders.pop() if len(leaders) == 1 else None
