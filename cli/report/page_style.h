#pragma once

namespace edl {

/// The CSS of the HTML report. `.run0` to `.run7` colour the training runs, after the Okabe-Ito
/// palette, which colour-blind readers can tell apart.
inline constexpr const char* page_style = R"(
:root { color-scheme: light dark; --faint: #8883; --tint: #88888814; --soft: #666; }
@media (prefers-color-scheme: dark) { :root { --soft: #a0a0a0; } }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1240px; margin: 2em auto; padding: 0 1em; }
h1 { font-size: 1.6em; margin-bottom: 0.3em; }
h2 { font-size: 1.15em; margin: 1.8em 0 0.6em; border-bottom: 1px solid var(--faint); }
h1, p, dt, summary, figcaption { overflow-wrap: anywhere; }
details { margin: 0.5em 0; }
summary { cursor: pointer; }
details[open] > summary { margin-bottom: 0.7em; }
summary .named { margin-right: 0.5em; font-weight: 600; }
pre { background: var(--tint); padding: 1em; overflow-x: auto; }
.remark, .baseline, .legend { color: var(--soft); font-weight: normal; }
.baseline, .legend { font-size: 13px; }

.facts { display: flex; flex-wrap: wrap; gap: 0.3em 1.4em; margin-top: 0; }
.status { background: var(--faint); border-radius: 1em; padding: 0 0.7em; }
.error, .caution { background: var(--tint); border-left: 3px solid #d7263d; padding: 0.5em 1em; }
.caution { border-color: #c98500; }
.scores { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(45%, 220px), 1fr));
          gap: 0.7em; margin: 1.2em 0 0; }
.scores div { background: var(--tint); border-radius: 8px; padding: 0.7em 0.9em; }
.scores dd { margin: 0; }
.scores .score { font-size: 1.9em; font-weight: 600; line-height: 1.25; }

.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25em 0.7em; text-align: left; border-bottom: 1px solid var(--faint); }
th { font-weight: 600; }
.comparison th, .comparison td { vertical-align: top; min-width: 7em; max-width: 22em;
                                 padding-right: 1.6em; overflow-wrap: break-word; }
.comparison .score { font-size: 1.15em; }
.comparison .winner { font-weight: 700; background: #009e7330; border-radius: 4px;
                      padding: 0.1em 0.3em; margin-left: -0.3em; }
.comparison .group th { padding-top: 1.2em; }
.comparison .setting { font: 13px/1.6 ui-monospace, monospace; }
.comparison .setting th, .comparison .fact th { font-weight: normal; }
.confusion, .classes { font-size: 13px; margin-top: 0.4em; }
:is(.confusion, .classes) :is(td, thead th + th) { text-align: right; }
:is(.confusion, .classes) th { max-width: 12em; overflow-wrap: break-word; }

.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(270px, 1fr)); gap: 1em;
          width: min(100%, var(--count) * 400px); }
.charts figure { max-width: 480px; }
.charts figcaption { display: grid; grid-template-rows: auto minmax(19px, auto); }
.beside { display: flex; flex-wrap: wrap; gap: 1em 3em; align-items: start; }
figure { margin: 0; min-width: 0; max-width: 100%; }
figcaption { font-weight: 600; }
.legend { display: flex; flex-wrap: wrap; column-gap: 1.1em; }
.key, .ring, .stroke { display: inline-block; margin-right: 0.4em; vertical-align: middle; }
.key { width: 0.7em; height: 0.7em; border-radius: 2px; background: currentColor; }
.ring { width: 7px; height: 7px; border: 2px solid; border-radius: 50%; }
.stroke { width: 16px; border-top: 2px solid; }
.stroke.training, .stroke.rollback { border-top-style: dashed; }
.stroke.guide { border-top-style: dotted; }
.stroke.area { border-top-width: 10px; opacity: 0.3; }

svg { overflow: visible; }
svg text { font-size: 11px; fill: var(--soft); }
svg path { fill: none; stroke: currentColor; }
svg .grid { stroke: var(--faint); stroke-width: 0.7; }
svg .guide { stroke: var(--soft); stroke-dasharray: 2 3; }
svg .area { fill: currentColor; stroke: none; opacity: 0.16; }
.dot { fill: currentColor; }
.scatter .dot { opacity: 0.45; }
.best { fill: Canvas; fill-opacity: 0.7; stroke: currentColor; stroke-width: 2; }
.curve { stroke-width: 1.7; stroke-linejoin: round; }
.training .curve { stroke-width: 1.3; stroke-dasharray: 4 2.5; }
.training .dot { r: 1.5px; }
.mark { stroke-width: 2; }
.mark.rollback { stroke-dasharray: 4 3; }

.checkpoint { color: #009e73; }
.fault { color: #d7263d; }
.rollback { color: #c98500; }
.run0 { color: #0072b2; }
.run1 { color: #d55e00; }
.run2 { color: #009e73; }
.run3 { color: #cc79a7; }
.run4 { color: #e69f00; }
.run5 { color: #56b4e9; }
.run6 { color: #888888; }
.run7 { color: #a89f00; }
@media (prefers-color-scheme: dark) { .run0 { color: #2a93d5; } .fault { color: #f2566a; } }
)";

}  // namespace edl
