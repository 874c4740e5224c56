#include "core/master/coordinator.h"
#include "core/protocol/wire_metrics.h"

namespace edl {
namespace {

/// Directs `edl evaluate` and `edl predict` on the master: has the workers score the data with
/// the weights that the parameter servers loaded.
class ScoringCoordinator final : public Coordinator {
 public:
  explicit ScoringCoordinator(CoordinatorContext context) : context_(std::move(context)) {}

  void advance() override {
    if (phase_ != wire::Report::STARTING || !context_.shards.ready()) return;
    const Plan& plan = context_.runtime.plan;  // The resolved job, with its model and data.
    const bool predicting = plan.purpose == Purpose::predict;
    phase_ = predicting ? wire::Report::PREDICTING : wire::Report::EVALUATING;
    // A collector gathers the workers' results. `launch.version()` is the loaded model's version.
    // An evaluation may add passes over the data, for slices and for permutation importance.
    context_.scoring.begin(context_.launch.version(), *plan.scoring_data,
                           predicting ? make_prediction_collector(plan, context_.runtime.files)
                                      : make_multi_pass_collector(context_.runtime),
                           [this](ScoringResult result) { finish(std::move(result)); });
  }

  void fill_in(wire::Report& report) const override {
    report.set_phase(phase_);
    report.set_version(context_.launch.version());
    report.set_records_scored(result_.records);
    *report.mutable_metrics() = to_wire(result_.metrics);
    *report.mutable_baseline() = to_wire(result_.baseline);  // A constant predictor's metrics.
    // A finding is the metrics of one slice of the data, or one column's permutation importance.
    for (const Finding& finding : result_.findings) *report.add_findings() = to_wire(finding);
  }

 private:
  void finish(ScoringResult result) {
    result_ = std::move(result);
    for (const std::string& warning : result_.warnings) context_.event_log.warn(warning);
    phase_ = wire::Report::FINISHED;
    context_.report_now();
  }

  CoordinatorContext context_;
  wire::Report::Phase phase_ = wire::Report::STARTING;
  ScoringResult result_;
};

}  // namespace

std::unique_ptr<Coordinator> make_scoring_coordinator(const CoordinatorContext& context) {
  return std::make_unique<ScoringCoordinator>(context);
}

}  // namespace edl
