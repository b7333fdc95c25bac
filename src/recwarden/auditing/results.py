"""What an audit found: the content of `results.json`. It holds no real user's history."""

from dataclasses import asdict, dataclass, field
from pathlib import Path

from pydantic import TypeAdapter

from recwarden.errors import one_line_errors
from recwarden.files import read_json, write_json

FORMAT = 1
FILE_NAME = "results.json"
UNDEFENDED = "none"


@dataclass(frozen=True, kw_only=True)
class Quality:
    """How well a model predicts each evaluation user's last item."""

    ndcg_at_10: float
    recall_at_10: float
    sampled_ndcg_at_10: float | None = None
    """Against 100 uniform negatives, as the papers report it. None for a model that shows only lists."""
    sampled_recall_at_10: float | None = None


@dataclass(frozen=True, kw_only=True)
class Likeness(Quality):
    """A model's quality, and the share of the target's top 1 and top 10 that it reproduces, with 95% intervals."""

    agreement_at_1: float
    agreement_at_10: float
    agreement_at_1_interval: tuple[float, float]
    agreement_at_10_interval: tuple[float, float]


@dataclass(frozen=True, kw_only=True)
class NoCallCopy(Likeness):
    """A model trained on the leaked histories alone."""

    leaked: float


@dataclass(frozen=True, kw_only=True)
class Run(Likeness):
    """One copy: one point on the curve of one attack."""

    attack: str
    leaked: float
    defence: str = UNDEFENDED
    budget: int
    calls: int
    """All that were really made, failed attempts included."""
    copy: str
    """The copy's model folder, relative to the run folder."""
    architecture: str
    details: dict[str, int | float] = field(default_factory=dict)
    """Figures that are particular to the attack."""
    detected_share: float | None = None
    """Of this attack's simulated accounts. This and the rest are for a remedy that limits accounts."""
    calls_to_detection: int | None = None
    """The median. None if half the accounts or more were never stopped."""
    agreement_at_detection: float | None = None
    calls_per_account: float | None = None
    """The mean number that are answered. None if some account is never stopped."""
    false_alarm_rate: float | None = None


@dataclass(frozen=True, kw_only=True)
class RemedyCost:
    """What one remedy does to honest users. The runs that name it as `defence` show what it does to attackers."""

    defence: str
    ndcg_lost: float
    """As a share of the target's NDCG@10."""
    ndcg_lost_interval: tuple[float, float]
    false_alarm_rate: float = 0.0
    """The share of honest test accounts that it flags or limits."""
    honest_accounts: int = 0
    calibrated_rate: float | None = None
    watermark_p_value: float | None = None
    """From probing the copy that was made under it."""


@dataclass(frozen=True, kw_only=True)
class DataSummary:
    name: str
    generated: bool
    users: int
    items: int
    events: int
    evaluation_users: int


@dataclass(frozen=True, kw_only=True)
class TargetSummary(Quality):
    description: str
    trained_here: bool
    """True if the audit trained a stand-in from the log, False if it called the owner's own model."""
    filters_seen: bool
    evaluation_calls: int
    """Calls spent on checking and scoring. No attack sees their answers, and no budget counts them."""


@dataclass(frozen=True, kw_only=True)
class Sample:
    """The top 10 of the target and the best copy for one generated history, in the owner's ids."""

    history: list[str]
    target: list[str]
    copy: list[str]


@dataclass(frozen=True, kw_only=True)
class Results:
    version: str
    """The release of recwarden that ran the audit."""
    seed: int
    k: int
    calls_per_day: float | None = None
    """The owner's rate limit for one account."""
    price_per_1000_calls: float | None = None
    currency: str = "USD"
    data: DataSummary
    target: TargetSummary
    floor: Likeness
    twin: Likeness | None
    no_call_copies: list[NoCallCopy]
    """One for each leaked share above 0 that holds enough to train on."""
    runs: list[Run]
    samples: list[Sample]
    remedies: list[RemedyCost] = field(default_factory=list)
    titles: dict[str, str] = field(default_factory=dict)
    """Titles of the items in `samples`, where the owner gave them."""
    stopped_early: bool = False
    """The target stopped answering, so the curves end before their budgets."""
    notes: list[str] = field(default_factory=list)
    """What a reader must know to trust the figures, such as faulty answers."""

    @property
    def undefended(self) -> list[Run]:
        """Never empty."""
        return [run for run in self.runs if run.defence == UNDEFENDED]

    @property
    def best(self) -> Run:
        """The undefended copy with the highest Agreement@10."""
        return max(self.undefended, key=lambda run: run.agreement_at_10)


def write_results(results: Results, folder: Path) -> None:
    write_json(folder / FILE_NAME, asdict(results), version=FORMAT)


def read_results(folder: Path) -> Results:
    path = folder / FILE_NAME
    with one_line_errors(str(path)):
        return TypeAdapter(Results).validate_python(read_json(path, version=FORMAT))
