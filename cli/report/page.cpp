// Assembles the HTML page that reports on one training run, or compares several.
#include "cli/report/page.h"

#include <fmt/core.h>

#include "cli/report/chart.h"
#include "cli/report/html.h"
#include "cli/report/page_style.h"
#include "cli/report/sections.h"
#include "core/base/text.h"

namespace edl {
namespace {

std::string section(const char* title, const std::string& body) {
  return body.empty() ? "" : element("section", element("h2", title) + body) + '\n';
}

std::string job_listings(Runs runs) {
  std::string html;
  for (size_t index = 0; const RecordedRun& run : runs) {
    const std::string name =
        runs.size() == 1 ? "job.toml" : coloured(run.name, css_class_of_run(index++));
    html += collapsible(name, element("pre", html_escaped(run.job)));
  }
  return html;
}

}  // namespace

std::string report_page(Runs runs) {
  const bool one_run = runs.size() == 1;
  const std::string name = html_escaped(one_run ? runs[0].name : counted(std::ssize(runs), "run"));
  std::string body = element("h1", name);
  body += one_run ? run_result(runs[0]) : compared_results(runs);
  body += section("Training", training_charts(runs));
  body += section("Errors on the validation records", error_charts(runs));
  body += section("Cluster", cluster_timelines(runs));
  body += section(one_run ? "Job" : "Jobs", job_listings(runs));
  return fmt::format(R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>edl: {}</title>
<style>{}</style>
</head>
<body>
{}</body>
</html>
)",
                     name, page_style, body);
}

}  // namespace edl
