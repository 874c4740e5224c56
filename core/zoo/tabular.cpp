// The four built-in models for tabular data, which take numbers and categories in any mix.
// `model.add` takes a layer as {type, inputs, settings, name}, and `x.then` applies one to `x`.
#include "core/zoo/built_in.h"

namespace edl {
namespace {

// Embeds each id field (a categorical feature). Gives [fields, embedding_dim] per record.
Value embed_ids(Builder& model, const Settings& params) {
  return model.add({"embedding", {}, {{"dim", params.integer("embedding_dim")}}, "embedding"});
}

// Joins the numeric features and the embeddings into [numbers + fields * embedding_dim].
Value all_features(Builder& model, const Value& embedded) {
  const Value numbers = model.numeric();
  return concatenate(numbers, flatten(embedded));
}

Value hidden_layers(Value x, const Settings& params) {
  for (const int64_t units : params.integers("hidden")) {
    x = relu(dense(x, units));
    if (params.real("dropout") > 0) x = dropout(x, params.real("dropout"));
  }
  return x;
}

// `model.outputs()` is how many numbers the model gives per record, such as one logit per class.
Value deep_logits(Builder& model, const Value& embedded, const Settings& params) {
  return dense(hidden_layers(all_features(model, embedded), params), model.outputs());
}

/// The linear term: one learnt number per id and output, summed over a record's ids.
/// `fixed_dim` keeps a feature's own `embedding_dim` from overriding `dim`.
Value wide_logits(Builder& model) {
  const Settings settings = {{"dim", model.outputs()}, {"fixed_dim", true}};
  return model.add({"embedding", {}, settings, "wide"}).then("sum");
}

/// The factorisation-machine term. Adding the same number to every class's logit would change
/// nothing, so with several classes each class weighs the embedding's dimensions in its own way.
Value fm_logits(Builder& model, const Value& embedded) {
  const Value pairs = embedded.then("fm");
  if (model.outputs() == 1) return pairs.then("sum");
  return pairs.then("dense", {{"units", model.outputs()}, {"bias", false}}, "fm_classes");
}

Value build_mlp(Builder& model, const Settings& params) {
  return deep_logits(model, embed_ids(model, params), params);
}

Value build_wide_deep(Builder& model, const Settings& params) {
  const Value deep = build_mlp(model, params);
  return deep + wide_logits(model);
}

Value build_deepfm(Builder& model, const Settings& params) {
  const Value embedded = embed_ids(model, params);
  const Value deep = deep_logits(model, embedded, params);
  return model.add({"add", {deep, wide_logits(model), fm_logits(model, embedded)}});
}

/// DCN-v2 in its parallel form, with cross and deep layers side by side.
Value build_dcn(Builder& model, const Settings& params) {
  const Value features = all_features(model, embed_ids(model, params));
  Value crossed = features;
  for (int64_t layer = 0; layer < params.integer("cross_layers"); ++layer) {
    crossed = model.add({"cross", {features, crossed}});
  }
  return dense(concatenate(crossed, hidden_layers(features, params)), model.outputs());
}

ModelType tabular_model(std::string name, std::string description,
                        Value (*build)(Builder&, const Settings&), const Shape& hidden = {256, 128},
                        int64_t embedding_dim = 8) {
  return {.name = std::move(name),
          .description = std::move(description),
          .params = {{"hidden", hidden, "The widths of the hidden layers.", /*at_least=*/1,
                      /*at_most=*/1 << 24},
                     {"embedding_dim", embedding_dim, "The numbers that stand for an id.",
                      /*at_least=*/1, /*at_most=*/4096},
                     {.name = "dropout",
                      .value = 0.0,
                      .help = "The share of values dropped after each hidden layer.",
                      .at_least = 0,
                      .below = 1}},
          .build = build,
          .optimizer = {{"name", "adam"}, {"learning_rate", 0.001}}};
}

}  // namespace

ModelType mlp_model() {
  return tabular_model("mlp", "Dense layers over numbers, pixels and embeddings.", build_mlp);
}

ModelType wide_deep_model() {
  return tabular_model("wide_deep", "The mlp, plus a linear term per id.", build_wide_deep);
}

ModelType deepfm_model() {
  return tabular_model("deepfm", "wide_deep, plus the factorisation-machine term.", build_deepfm,
                       /*hidden=*/{128, 64}, /*embedding_dim=*/16);
}

ModelType dcn_model() {
  ModelType model = tabular_model("dcn", "DCN-v2: cross layers beside dense ones.", build_dcn);
  model.params.push_back(
      {"cross_layers", 2, "The number of cross layers.", /*at_least=*/1, /*at_most=*/100});
  return model;
}

}  // namespace edl
