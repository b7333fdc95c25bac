"""The example model as a BentoML service. See docs/http.md for the command that starts it."""

import bentoml
from neighbours import Neighbours


@bentoml.service(metrics={"enabled": False})
class Shop:
    def __init__(self) -> None:
        self.model = Neighbours()

    @bentoml.api
    def recommend(self, histories: list[list[str]], k: int = 10) -> list[list[str]]:
        return self.model.recommend(histories, k)
