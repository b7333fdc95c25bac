"""The example model as an MLServer runtime. Start it with `mlserver start .` in this folder."""

import numpy as np
from mlserver import MLModel
from mlserver.types import InferenceRequest, InferenceResponse, ResponseOutput
from neighbours import Neighbours


class Runtime(MLModel):
    async def load(self) -> bool:
        self.model = Neighbours()
        return True

    async def predict(self, payload: InferenceRequest) -> InferenceResponse:
        inputs = {tensor.name: np.reshape(tensor.data.root, tensor.shape) for tensor in payload.inputs}
        histories = [[item for item in row if item] for row in inputs["history"].tolist()]
        lists = np.array(self.model.recommend(histories, inputs["k"].max()))
        items = ResponseOutput(name="items", shape=list(lists.shape), datatype="BYTES", data=lists.ravel().tolist())
        return InferenceResponse(model_name=self.name, outputs=[items])
