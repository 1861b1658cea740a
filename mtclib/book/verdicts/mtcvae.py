"""The tables and figures of MTC-VAE's paper. Chapter 12."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from statistics import fmean

from mtclib.book.experiments.recording import claims, fid, record, seed_scores
from mtclib.book.experiments.results import published, results
from mtclib.book.verdicts.rule import NETWORKS, TIE, Gap, Rows, Verdict, between, gap, lead, whole

DATA = {"lpc": "LPC", "moving-mnist": "Moving MNIST", "dsprites": "dSprites"}
MANY = ("lpc", "dsprites")  # those with more than two factors
BASELINES = ("β-TCVAE", "DSVAE", "SVG-LP")
OURS, SKILL, SCORE = "MTC-VAE", "swap_skill", "two/factorvae"

Reader = Callable[[str, str], Rows]  # from a table and a data set to its results


def _leads(read: Reader, table: str, score: str, data: Sequence[str] = tuple(DATA)) -> str:
    return " ".join(f"{DATA[key]}: {lead(read(table, key), OURS, score)}." for key in data)


def _counted(gaps: Sequence[Gap], what: str) -> str:
    counts = sorted(Counter(found.word for found in gaps).items())
    return f"Of {len(gaps)} {what}, " + ", ".join(f"**{w}** for {n}" for w, n in counts) + "."


def _comparisons(read: Reader, nets: str) -> list[Verdict]:
    probes = [
        lead(read("mtcvae-4", key), OURS, score)
        for key in MANY
        for score in published("mtcvae-4", key)[OURS]
    ]
    others = [
        lead(read(table, key), OURS, f"{kind}/{metric}")
        for table, kind, data in (("mtcvae-1", "two", DATA), ("mtcvae-2", "all", MANY))
        for key in data
        for metric in ("mig", "sap")
    ]
    return [
        ("Table I", "It has the best FactorVAE score.", nets, _leads(read, "mtcvae-1", SCORE)),
        (
            "Table I",
            "It has the best SSIM, on some data sets.",
            nets,
            _leads(read, "mtcvae-1", "ssim/source") + " Nor does it lead on these in the paper.",
        ),
        (
            "Figures 3, G.9, G.13, G.20",
            "Its swaps look better than the baselines'.",
            nets,
            "By swap skill. " + _leads(read, "mtcvae-1", SKILL),
        ),
        (
            "Table II",
            "It separates single factors best.",
            nets,
            "By the FactorVAE score. " + _leads(read, "mtcvae-2", "all/factorvae", MANY),
        ),
        ("Tables I, II", "It has the best MIG and SAP.", nets, _counted(others, "comparisons")),
        (
            "Table III",
            "A probe reads its content best.",
            nets,
            _leads(read, "mtcvae-3", "probe/content"),
        ),
        ("Table III", "And its motion.", nets, _leads(read, "mtcvae-3", "probe/motion")),
        ("Table IV", "And most single factors.", nets, _counted(probes, "factors")),
    ]


def _ablations(read: Reader, nets: str) -> list[Verdict]:
    def on_puppets(table: str, ahead: str, behind: str, score: str = SKILL) -> str:
        return f"{between(read(table, 'puppets'), ahead, behind, score)}."

    partial = between(read("mtcvae-c1", "puppets"), "all 4 contents", "2 of 4", SKILL)
    higher = between(read("mtcvae-f3", "puppets"), "O = 4", "O = 2", SKILL)
    level = {"not run": "not run", "not seen": "suggested"}.get(partial.word, "not seen")
    return [
        (
            "Table F.1; Figure 4",
            "Middle chunks are best.",
            nets,
            f"By swap skill on puppets, 5 over 1: {on_puppets('mtcvae-f1', 'c = 5', 'c = 1')}"
            f" Over 9: {on_puppets('mtcvae-f1', 'c = 5', 'c = 9')}",
        ),
        (
            "Table F.2; Figure 5",
            "The BRL raises the FactorVAE score.",
            nets,
            f"On puppets, at the ceiling: {on_puppets('mtcvae-f2', 'λ = 1', 'λ = 0', SCORE)} "
            f"By swap skill: {on_puppets('mtcvae-f2', 'λ = 1', 'λ = 0')}",
        ),
        (
            "Table F.3",
            "An order of 2 or 3 is enough.",
            nets,
            f"By swap skill on puppets, 2 over 1: {on_puppets('mtcvae-f3', 'O = 2', 'O = 1')} "
            + f"An order of 4 adds {higher.size:z.2f}." * all(higher.runs),
        ),
        (
            "Table F.4",
            "On LPC, Moving MNIST and dSprites, β = 1 beats β = 5.",
            nets,
            f"By swap skill on puppets: {on_puppets('mtcvae-f4', 'β = 1', 'β = 5')}",
        ),
        (
            "Table C.1",
            "Two of four contents are enough.",
            nets,
            f"On puppets: **{level}**"
            + f", as all four add {partial.size:z.2f} to the swap skill" * all(partial.runs)
            + ".",
        ),
        (
            "Section III-B",
            "The extended likelihood beats an averaged content.",
            nets,
            f"By swap skill on puppets: {on_puppets('mtcvae-average', 'extended', 'averaged')}",
        ),
    ]


def _blind() -> list[Verdict]:
    """Where the BRL has room to help, on the package's runs of equal steps."""

    def gain(case: str, score: str) -> Gap:
        return gap(seed_scores(f"brl-{case}-on", score), seed_scores(f"brl-{case}-off", score))

    cases = {
        "mnist": ("on Moving MNIST", "compact"),
        "few": ("with 50 clips of puppets", "compact"),
        "habits": ("when a shirt predicts the action", "compact"),
        "published": ("on puppets, early in training", "published, made smaller"),
    }
    return [
        (
            "Table F.2; Figure 5",
            f"The BRL helps {where}.",
            nets,
            f"By the FactorVAE score: {gain(case, SCORE)}. By swap skill: {gain(case, SKILL)}.",
        )
        for case, (where, nets) in cases.items()
    ]


def _holdouts(read: Reader, nets: str) -> list[Verdict]:
    rows = []
    for where, table, score, data in (
        ("Table F.5", "mtcvae-f5", "all/factorvae", MANY),
        ("Table F.6; Figures G.18, G.19", "mtcvae-f6", SCORE, DATA),
    ):
        found, missing = [], 0
        for key in data:
            for held in ("appearance", "motion"):
                own = {n: row for n, row in read(table, key).items() if n.endswith(held)}
                own[OURS] = own.pop(f"{OURS}, {held}")
                if all((ahead := lead(own, OURS, score)).runs):
                    found.append(f"{DATA[key]}, {held}: {ahead}.")
                else:
                    missing += 1
        text = " ".join(found)
        if missing:
            text += " The rest: " * bool(found)
            text += f"**not run**: these records lack runs of `{table}`."
        rows.append((where, "It keeps its lead in both holdouts.", nets if found else "–", text))
    return rows


def _fid() -> Verdict:
    """FID is no score from 0 to 1, so the margin is a tenth of the best baseline's."""
    words = []
    for data, title in (DATA | {"puppets": "Puppets"}).items():
        found = {name: parts[max(parts, key=int)] for name, parts in fid(data).items()}
        ours, best = found[OURS], min((found[name] for name in BASELINES), key=fmean)
        word = gap(best, ours, TIE * fmean(best)).word
        words.append(f"{title}: **{word}** ({fmean(ours):.0f} against {fmean(best):.0f}).")
    others = (
        "One run each. The other tables' FID: **not run**, as we kept no weights of their runs."
    )
    return (
        "Table I",
        "It has the best FID, on most data sets.",
        "compact",
        " ".join([*words, others]),
    )


def _pictures() -> list[Verdict]:
    """What is measured on the shipped models, and on the package's other runs."""
    puppets, sprites = (
        {name: rows[name] for name in (OURS, *BASELINES)}
        for rows in (results("leaderboard", data) for data in ("puppets", "sprites"))
    )
    chunks = {key: seed_scores("short", key) for key in (SKILL, "flicker", "drift")}
    frames = {key: [record("chunk1")["scores"][key]] for key in chunks}
    longer = " ".join(
        f"{title}: {between(results('mtcvae-1', key), OURS, f'{OURS}, c = 1', SKILL)}."
        for key, title in DATA.items()
    )
    walks = claims("walks")["sprites"]
    traits = [key.removeprefix("units/") for key in walks if key.startswith("units/")]
    units, turned = ([fmean(walks[f"{k}/{name}"] for name in traits)] for k in ("units", "turned"))
    best = max(walks[f"units/{name}"] for name in traits)
    return [
        (
            "Figure 3",
            "The same, in chapter 11's longer runs.",
            "compact",
            f"Sprites: {lead(sprites, OURS, SKILL)}. Puppets: {lead(puppets, OURS, SKILL)}.",
        ),
        (
            "Figure 6",
            "Chunks swap better than single frames.",
            "compact",
            f"By swap skill. {longer} Puppets: {gap(chunks[SKILL], frames[SKILL])}.",
        ),
        (
            "Figure 6",
            "And more steadily.",
            "compact",
            f"On puppets, less drift: {gap(frames['drift'], chunks['drift'])}. "
            f"Less flicker: {gap(frames['flicker'], chunks['flicker'])}.",
        ),
        (
            "Figures 7, G.1 to G.3",
            "A walk through one code keeps the other half.",
            "compact",
            f"On Sprites, the motion is kept: {whole(walks['content/keeps/motion'])}. "
            f"The content: {whole(walks['motion/keeps/content'])}.",
        ),
        (
            "Figures 8, G.4 to G.8",
            "To some extent, single units control single traits.",
            "compact",
            f"On Sprites, units over random directions: {gap(units, turned)}. "
            f"The best unit does so in {best:.0%} of clips.",
        ),
    ]


UNTESTED: list[Verdict] = [
    (
        "Table D.1; Figures D.1 to D.8",
        "It works on faces of 256 pixels.",
        "–",
        "**not run**: we have no copy of MUG. On puppets, the published networks have only taken "
        "their first steps at that size.",
    ),
    (
        "Table E.1; Figures E.1 to E.12",
        "It leads on Tai Chi, although its swaps are blurred.",
        "–",
        "**not run**: we have no copy of the videos. With yours, run `mtcvae-e1`.",
    ),
    (
        "Figures G.10 to G.12, G.14 to G.17",
        "These swaps, and every table's rows, on 3D Shapes, CK+ and MUG.",
        "–",
        "**not run**: we have no copy of these data sets.",
    ),
    (
        "Table B.1; Figures 1, 2",
        "The data sets and the model.",
        "–",
        "**no claim**: they describe, and measure nothing.",
    ),
]


def verdicts(records: str | Path | None = None, preset: str = "small") -> list[Verdict]:
    """The tables are tested on these ``records``. FID, Figures 6 to 8 and the four settings of
    the BRL are tested on the package's."""

    @cache
    def read(table: str, data: str) -> Rows:
        return results(table, data, records, preset=preset)

    nets = NETWORKS[preset]
    score, ssim, swaps, *others = _comparisons(read, nets)
    chunks, blind, *ablations = _ablations(read, nets)
    tables = (*others, chunks, blind, *_blind(), *ablations, *_holdouts(read, nets))
    return [score, ssim, _fid(), swaps, *_pictures(), *tables, *UNTESTED]
