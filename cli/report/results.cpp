// The results section of `edl report`'s HTML page: the scores of one or more training runs, and
// how their job files differ.
#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "cli/report/chart.h"
#include "cli/report/html.h"
#include "cli/report/sections.h"
#include "cli/terminal/formatting.h"
#include "cli/terminal/outcome_report.h"
#include "core/base/text.h"

namespace edl {
namespace {

/// Null when the metric is not listed. A listed metric may still be undefined.
const std::optional<double>* listed_metric(const MetricValues& metrics, const std::string& name) {
  const auto found = std::ranges::find(metrics, name, &MetricValues::value_type::first);
  return found == metrics.end() ? nullptr : &found->second;
}

const std::optional<double>* score_of(const RecordedRun& run, const std::string& name) {
  return run.evaluation ? listed_metric(run.evaluation->metrics, name) : nullptr;
}

/// Names the run's baseline predictor and gives its score on the metric. Empty if none is recorded.
std::string baseline_text(const RecordedRun& run, const std::string& name) {
  const auto* value = run.evaluation ? listed_metric(run.evaluation->baseline, name) : nullptr;
  if (value == nullptr) return "";
  // A retrieval model's baseline ranks the items by popularity.
  const bool is_popularity = is_of_retrieval(run.evaluation->baseline);
  return (is_popularity ? "most popular items " : "constant predictor ") + metric_text(*value);
}

/// The run's final model version, which is its count of training steps. `early_stopping_version` is
/// set if early stopping chose an older one.
std::string version_text(const RecordedRun& run) {
  if (!run.early_stopping_version) return with_commas(run.version);
  return fmt::format("{} (best of {})", with_commas(*run.early_stopping_version),
                     with_commas(run.version));
}

std::string digest_text(const RecordedRun& run) {
  constexpr size_t digest_characters = 12;
  return run.weights_digest.substr(0, digest_characters);
}

/// Says how many records were scored, and at which model version if not at the run's final one.
std::string scored_text(const RecordedRun& run) {
  if (!run.evaluation) return "nothing";
  const RecordedEvaluation& evaluation = *run.evaluation;
  std::string records = counted(evaluation.records, "validation record");
  if (evaluation.version == run.early_stopping_version.value_or(run.version)) return records;
  return fmt::format("{} at version {}", records, with_commas(evaluation.version));
}

std::string status_badge(const RecordedRun& run) {
  const bool went_wrong = run.status == "failed" || run.status == "interrupted";
  return element_with_class("span", went_wrong ? "status fault" : "status",
                            html_escaped(run.status));
}

std::string score_card(const std::string& name, std::optional<double> value,
                       const std::string& baseline) {
  std::string card =
      element("dt", html_escaped(name)) + element_with_class("dd", "score", metric_text(value));
  if (!baseline.empty()) card += element_with_class("dd", "baseline", baseline);
  return element("div", card);
}

std::string score_cards(const RecordedRun& run) {
  std::string cards;
  for (const std::string& name : metric_names({&run, 1})) {
    cards += score_card(name, *score_of(run, name), baseline_text(run, name));
  }
  const Curve& loss = run.epoch_loss.empty() ? run.loss : run.epoch_loss;
  // A curve's points are (model version, value).
  if (!run.evaluation && !loss.empty()) cards = score_card("training loss", loss.back()[1], "");
  return cards.empty() ? "" : element_with_class("dl", "scores", cards);
}

std::string result_remark(const RecordedRun& run) {
  if (!run.evaluation) {
    return run.status == "finished"
               ? "The run has no validation data, so nothing shows how it does on new records."
               : "No evaluation has been recorded.";
  }
  std::string text = fmt::format("Scored on {}.", scored_text(run));
  if (run.best_version && *run.best_version < run.evaluation->version) {
    text += fmt::format(" The best checkpoint is version {}, which --best chooses.",
                        with_commas(*run.best_version));
  }
  return text;
}

/// Whether the runs were scored on the same data, judging by its fingerprint and record count.
bool share_validation(Runs runs) {
  std::set<std::string> fingerprints;
  std::set<int64_t> counts;
  for (const RecordedRun& run : runs) {
    if (!run.validation_fingerprint.empty()) fingerprints.insert(run.validation_fingerprint);
    if (run.evaluation) counts.insert(run.evaluation->records);
  }
  return fingerprints.size() <= 1 && counts.size() <= 1;
}

/// The runs' best score on the metric. Unset if the scores cannot be ranked, or are all equal.
std::optional<double> winning_score(Runs runs, const std::string& name) {
  std::set<double> scores;
  std::optional<bool> higher_is_better;
  for (const RecordedRun& run : runs) {
    if (const auto* score = score_of(run, name); score && *score) scores.insert(**score);
    if (run.higher_is_better.contains(name)) higher_is_better = run.higher_is_better.at(name);
  }
  if (!higher_is_better || scores.size() < 2 || !share_validation(runs)) return std::nullopt;
  return *higher_is_better ? *scores.rbegin() : *scores.begin();
}

std::string metric_row(Runs runs, const std::string& name) {
  const std::optional<double> winner = winning_score(runs, name);
  std::set<std::string> baselines;
  for (const RecordedRun& run : runs) baselines.insert(baseline_text(run, name));
  baselines.erase("");
  const auto small_print = [](const std::string& baseline) {
    return baseline.empty() ? "" : element_with_class("div", "baseline", baseline);
  };

  const bool shares_baseline = baselines.size() == 1 && share_validation(runs);
  std::string row =
      element("th", html_escaped(name) + small_print(shares_baseline ? *baselines.begin() : ""));
  for (const RecordedRun& run : runs) {
    const std::optional<double>* score = score_of(run, name);
    const bool wins = score != nullptr && winner && *score == winner;
    row += element("td", element_with_class("span", wins ? "score winner" : "score",
                                            score ? metric_text(*score) : "") +
                             small_print(shares_baseline ? "" : baseline_text(run, name)));
  }
  return element("tr", row) + '\n';
}

/// `html_of` gives the contents of a run's cell.
template <typename Html>
std::string row_of_runs(Runs runs, const std::string& title, const char* css_class,
                        const Html& html_of) {
  std::string row = heading(title);
  for (const RecordedRun& run : runs) row += element("td", html_of(run));
  return element_with_class("tr", css_class, row) + '\n';
}

std::string group_row(Runs runs, const char* title) {
  return element_with_class("tr", "group",
                            element("th", title, fmt::format(R"(colspan="{}")", runs.size() + 1)));
}

/// A table row for each job key whose value differs between the runs.
std::string differing_keys(Runs runs) {
  std::set<std::string> seen;
  std::string rows;
  for (const RecordedRun& run : runs) {
    for (const auto& [key, value] : run.settings) {
      if (!seen.insert(key).second) continue;
      const auto agrees = [&](const RecordedRun& other) { return other.setting(key) == value; };
      if (std::ranges::all_of(runs, agrees)) continue;
      rows += row_of_runs(runs, key, "setting", [&](const RecordedRun& other) {
        const std::optional<std::string> stated = other.setting(key);
        return stated ? html_escaped(*stated) : element_with_class("span", "remark", "not set");
      });
    }
  }
  return group_row(runs, rows.empty() ? "The jobs are the same" : "Where the jobs differ") + rows;
}

}  // namespace

std::vector<std::string> metric_names(Runs runs) {
  std::vector<std::string> names;
  for (const RecordedRun& run : runs) {
    if (!run.evaluation) continue;
    for (const auto& [name, value] : run.evaluation->metrics) {
      if (std::ranges::find(names, name) == names.end()) names.push_back(name);
    }
  }
  std::ranges::stable_partition(names, [](const std::string& name) { return name != "loss"; });
  return names;
}

std::string run_result(const RecordedRun& run) {
  std::string facts = status_badge(run);
  const auto add_fact = [&](const char* title, const std::string& text) {
    if (text.empty()) return;
    facts += ' ' + element("span",
                           element_with_class("span", "remark", title) + ' ' + html_escaped(text));
  };
  add_fact("model", run.setting_text("model.def"));
  add_fact("label", run.setting_text("data.label"));
  add_fact("version", version_text(run));
  add_fact("time", duration_text(run.seconds));
  add_fact("weights digest", digest_text(run));

  std::string html = element_with_class("p", "facts", facts);
  if (!run.error.empty()) html += element_with_class("p", "error", html_escaped(run.error));
  return element_with_class("section", "result",
                            html + score_cards(run) + remark(result_remark(run))) +
         '\n';
}

std::string compared_results(Runs runs) {
  std::string headings = heading("");
  std::string errors;
  for (size_t index = 0; const RecordedRun& run : runs) {
    headings += element("th", coloured(run.name, css_class_of_run(index++)));
    if (!run.error.empty())
      errors += element_with_class("p", "error", html_escaped(run.name + ": " + run.error));
  }

  std::string rows;
  for (const std::string& name : metric_names(runs)) rows += metric_row(runs, name);
  rows += differing_keys(runs) + group_row(runs, "The runs");
  rows += row_of_runs(runs, "status", "fact", status_badge);
  rows += row_of_runs(runs, "version", "fact", version_text);
  rows += row_of_runs(runs, "scored on", "fact", scored_text);
  rows += row_of_runs(runs, "time", "fact",
                      [](const RecordedRun& run) { return duration_text(run.seconds); });
  rows += row_of_runs(runs, "weights digest", "fact",
                      [](const RecordedRun& run) { return html_escaped(digest_text(run)); });
  if (!share_validation(runs)) {
    errors += element_with_class(
        "p", "caution", "The runs' validation data differs, so no score is marked as the best.");
  }
  return element_with_class("section", "result", errors + table_of(headings, rows, "comparison")) +
         '\n';
}

}  // namespace edl
