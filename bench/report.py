"""Outcomes as Markdown tables, in the form that docs/speed.md has them."""

from collections import defaultdict
from statistics import geometric_mean, median

from bench.case import Case
from bench.timer import OURS, Outcome

Results = list[tuple[Case, dict[str, Outcome]]]
RATES = (1e9, "G"), (1e6, "M"), (1e3, "k"), (1, "")
TIMES = (1, " s"), (1e-3, " ms"), (1e-6, " µs")


def line(cells) -> str:
    return f"| {' | '.join(cells)} |"


def table(header, rows) -> str:
    return "\n".join([line(header), "|---" * len(header) + "|", *map(line, rows)])


def three_digits(value: float, units) -> str:
    value = float(f"{value:.3g}")
    size, unit = next((pair for pair in units if value >= pair[0]), units[-1])
    return f"{value / size:g}{unit}"


def speed(case: Case, outcome: Outcome) -> str:
    if case.work is None:
        return three_digits(outcome.seconds, TIMES)
    return three_digits(case.work / outcome.seconds, RATES)


def fastest_peer(outcomes: dict[str, Outcome]) -> str | None:
    peers = (name for name in outcomes if name != OURS)
    return min(peers, key=lambda name: outcomes[name].seconds, default=None)


def ratio(outcomes: dict[str, Outcome]) -> float | None:
    peer = fastest_peer(outcomes)
    return outcomes[peer].seconds / outcomes[OURS].seconds if peer else None


def quality(case: Case, outcomes: list[Outcome]) -> str:
    """The contestants' scores, and whether their results agree, as far as either is known."""
    scores = " / ".join(f"{each.quality:.4g}" for each in outcomes if each.quality is not None)
    parts = [f"{case.quality} {scores}"] if scores else []
    verdicts = [each.agrees for each in outcomes if each.agrees is not None]
    if verdicts:
        parts.append("agree" if all(verdicts) else "DIFFER")
    return "; ".join(parts)


def case_row(case: Case, outcomes: dict[str, Outcome]) -> list[str]:
    ours, peer, times = outcomes[OURS], fastest_peer(outcomes), ratio(outcomes)
    own = speed(case, ours) + (f" {case.unit}/s" if case.work else "")
    target = f"{case.target:g}" if case.target else ""
    if peer is None:
        return [case.name, own, "none ran", "", target, quality(case, [ours])]
    return [
        case.name,
        own,
        f"{peer} {speed(case, outcomes[peer])}",
        f"{times:.2f}" + (" (short)" if times < (case.target or 0) else ""),
        target,
        quality(case, [ours, outcomes[peer]]),
    ]


def case_table(results: Results) -> str:
    header = "Case", "fastnn", "Fastest peer", "Ratio", "Target", "Quality: fastnn / peer"
    return table(header, (case_row(*result) for result in results))


def family_table(results: Results) -> str:
    """The least, median and greatest ratio of each family, and of all cases."""
    raced = [(case, outcomes) for case, outcomes in results if fastest_peer(outcomes)]
    families = defaultdict(list)
    for case, outcomes in raced:
        families[case.family].append(outcomes)
    if raced:
        families["All"] = [outcomes for _, outcomes in raced]
    rows = []
    for family, members in families.items():
        ratios = [ratio(outcomes) for outcomes in members]
        spread = (f"{pick(ratios):.2f}" for pick in (min, median, max))
        peers = "" if family == "All" else ", ".join(dict.fromkeys(map(fastest_peer, members)))
        rows.append([family, str(len(ratios)), *spread, str(sum(r < 1 for r in ratios)), peers])
    return table(("Family", "Cases", "Least", "Median", "Greatest", "Slower", "Peers"), rows)


def error_table(results: Results) -> str | None:
    """For families that report an error: geometric means over the cases, and the cases lost."""
    families = defaultdict(list)
    for case, outcomes in results:
        if case.quality == "error" and (peer := fastest_peer(outcomes)):
            error = outcomes[OURS].quality / outcomes[peer].quality
            families[case.family].append((error, ratio(outcomes)))
    rows = []
    for family, members in families.items():
        errors, ratios = zip(*members, strict=True)
        means = f"{geometric_mean(errors):.3f}", f"{max(errors):.3f}"
        lost = f"{sum(error > 1 for error in errors)} of {len(errors)}"
        rows.append([family, *means, lost, f"{geometric_mean(ratios):.2f}"])
    header = "Family", "Error over the peer's", "At worst", "Cases lost", "Times as fast"
    return table(header, rows) if rows else None
