"""The models that an audit trains from the log: the stand-in target, its twin, and the no-call copies."""

from dataclasses import dataclass, replace
from pathlib import Path

from recwarden.auditing.config import AuditConfig
from recwarden.auditing.run_folder import RunFolder
from recwarden.data.histories import Histories
from recwarden.data.log import Log
from recwarden.data.splits import window
from recwarden.errors import RecwardenError
from recwarden.models.fitting import Recipe, can_train_on_leaked, provenance, train_on_leaked, train_on_log
from recwarden.models.recommender import Recommender, is_model_folder, load
from recwarden.plugins import is_file_reference


@dataclass(frozen=True)
class References:
    log: Log
    config: AuditConfig

    def check_reuse(self) -> None:
        """Refuse a `reuse` folder whose target is not the one that this run would train."""
        if self.config.reuse is not None and self._reusable("target") is None:
            raise RecwardenError(f"{self.config.reuse} holds no target with this log, model, recipe and seed")

    def given_twin(self) -> Recommender | None:
        if not isinstance(self.config.twin, Path):
            return None
        twin = load(self.config.twin, device=self.config.device, trust_code=self.config.trust_pickle)
        if twin.catalogue != self.log.catalogue:
            raise RecwardenError(f"the twin in {self.config.twin} has another catalogue than the target")
        return twin

    def stand_in(self, role: str, folder: RunFolder) -> Recommender:
        """The `target` or the `twin`: one recipe, two seeds."""
        config = self.config

        def make() -> Recommender:
            model = self._reusable(role) or train_on_log(
                self.log, config.model, config.training, self._seed(role), config.device, f"Training the {role}"
            )
            return replace(model, filter_seen=config.filter_seen)

        return folder.model(role, make)

    def no_call_copy(self, share: float, leaked: Histories, filter_seen: bool, folder: RunFolder) -> Recommender | None:
        """None if too little has leaked to train on. It has the shape of the copies, so that they can start from it."""
        if not can_train_on_leaked(leaked):
            return None
        config, label = self.config, f"Training the no-call copy ({share:.0%} leaked)"

        def make() -> Recommender:
            sizes = config.copies.model_dump(include={"width", "layers", "heads"})
            recipe = Recipe(max_length=window(self.log.histories), **sizes)
            model = train_on_leaked(leaked, self.log.catalogue, recipe, config.seed, config.device, label)
            return replace(model, filter_seen=filter_seen)

        return folder.model(f"copies/no-call-leaked-{share}", make)

    def _seed(self, role: str) -> int:
        return self.config.seed + (role == "twin")

    def _reusable(self, role: str) -> Recommender | None:
        config = self.config
        if config.reuse is None or not is_model_folder(config.reuse / role):
            return None
        model = load(config.reuse / role, device=config.device, trust_code=is_file_reference(config.model))
        wanted = provenance(self.log, config.model, config.training, self._seed(role))
        return model if model.about.get("provenance") == wanted else None
