"""A workload's training step in TensorFlow, with fused optimizers and de-duplicated ids."""

import tensorflow as tf
from tensorflow_models import MODELS, Layers
from workloads import EMBEDDING_DIM, FIELDS, IDS_PER_FIELD, WORKLOADS

ADAGRAD_EPSILON = 1e-10  # PyTorch's.


class Step:
    def __init__(self, name: str, xla: bool) -> None:
        self.workload = WORKLOADS[name]
        layers = Layers()
        self.model = MODELS[name](layers)
        self.weights = layers.weights
        has_state = self.workload.optimizer != "sgd" or self.workload.optimizer_keys
        self.states = [tf.Variable(tf.zeros_like(w)) if has_state else None for w in self.weights]
        self.has_table = name == "deepfm"
        if self.has_table:
            # All fields share one table, whose last column is the linear term.
            shape = (FIELDS * IDS_PER_FIELD, EMBEDDING_DIM + 1)
            self.table = tf.Variable(tf.random.uniform(shape, -0.05, 0.05))
            self.table_state = tf.Variable(tf.zeros(shape))
        # XLA compiles only the dense part, since the table's shapes depend on the ids.
        self.dense_part = tf.function(self.step_dense, jit_compile=True) if xla else self.step_dense

    def __call__(self, *batch: tf.Tensor) -> tf.Tensor:
        if not self.has_table:
            return self.dense_part(*batch)[0]
        numbers, ids, labels = batch
        distinct, places = tf.unique(tf.reshape(ids, [-1]))
        places = tf.reshape(places, ids.shape)
        rows = tf.gather(self.table.sparse_read(distinct), places)
        loss, gradient = self.dense_part(numbers, rows, labels)
        summed = tf.math.unsorted_segment_sum(gradient, places, tf.size(distinct))
        with tf.device(self.table.device):
            tf.raw_ops.ResourceSparseApplyAdagradV2(
                var=self.table.handle,
                accum=self.table_state.handle,
                lr=self.workload.learning_rate,
                epsilon=ADAGRAD_EPSILON,
                grad=summed,
                indices=distinct,
            )
        return loss

    def step_dense(self, *batch: tf.Tensor) -> list[tf.Tensor]:
        """The loss, and then the gradient of the looked-up rows, if there are any."""
        *inputs, labels = batch
        rows = inputs[1:]
        with tf.GradientTape() as tape:
            tape.watch(rows)
            logits = self.model(*inputs)
            if self.has_table:
                losses = tf.nn.sigmoid_cross_entropy_with_logits(labels, logits)
            else:
                losses = tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits)
            loss = tf.reduce_mean(losses)
        gradients, row_gradients = tape.gradient(loss, [self.weights, rows])
        for weight, state, gradient in zip(self.weights, self.states, gradients, strict=True):
            with tf.device(weight.device):
                self.apply(weight, state, gradient)
        return [loss, *row_gradients]

    def apply(self, weight: tf.Variable, state: tf.Variable | None, gradient: tf.Tensor) -> None:
        rate, keys = self.workload.learning_rate, self.workload.optimizer_keys
        if "weight_decay" in keys:
            gradient += keys["weight_decay"] * weight
        if state is None:
            tf.raw_ops.ResourceApplyGradientDescent(var=weight.handle, alpha=rate, delta=gradient)
            return
        common = {"var": weight.handle, "accum": state.handle, "lr": rate, "grad": gradient}
        if self.workload.optimizer == "adagrad":
            tf.raw_ops.ResourceApplyAdagradV2(**common, epsilon=ADAGRAD_EPSILON)
        else:
            tf.raw_ops.ResourceApplyMomentum(**common, momentum=keys["momentum"])
