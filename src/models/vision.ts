import { TSManusError } from "../core/errors.js";
import { imagesOf } from "../core/images.js";
import type { Model, ModelReply, ModelRequest } from "../core/model.js";
import { refusesImages } from "./http/provider-errors.js";

/**
 * A session keeps its images, so a server that takes none would refuse each of its later requests. Where nobody has
 * said whether the model sees, the first refusal settles it, and the runtime's retry goes without them.
 */
export function learningVision(model: Model): Model {
  if (model.vision !== undefined) return model;
  const learner: Omit<Model, "vision"> & { vision?: boolean } = {
    ...model,
    generate: (request: ModelRequest): Promise<ModelReply> =>
      model.generate(request).catch((error: unknown) => {
        if (!refusesImages(error) || request.messages.every((message) => imagesOf(message).length === 0)) throw error;
        learner.vision = false;
        throw new TSManusError("model_error", error.message, { retryable: true, status: error.status });
      }),
  };
  return learner;
}
