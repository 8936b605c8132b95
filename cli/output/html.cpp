#include "cli/output/html.hpp"

#include <algorithm>
#include <istream>

#include <snugbatch/version.hpp>

#include "cli/output/output.hpp"
#include "cli/output/text.hpp"

namespace snugbatch::cli {
namespace {

constexpr std::string_view page_head = R"(<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
      content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:">
<link rel="icon" href="data:,">
)";

constexpr std::string_view page_style = R"(
:root { color-scheme: light dark; --page: #f4f5f7; --card: #fff; --ink: #1b2230; --muted: #586274; --line: #dde1e8;
  --real: #2f6fc4; --padding: #f0a23b; --idle: #c9ced8; --communication: #1c9a83; --bubble: #a765c9; --mark: #b3265b; }
@media (prefers-color-scheme: dark) {
  :root { --page: #12151b; --card: #1b2029; --ink: #e6e9ef; --muted: #9ba5b6; --line: #313948;
    --real: #4f8fe3; --padding: #eda646; --idle: #4a5364; --communication: #35b79f; --bubble: #b985d6; --mark: #ff8fb6; }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1040px; margin: 0 auto; padding: 28px 20px; }
h1 { margin: 0; font-size: 26px; line-height: 1.25; }
h2 { margin: 0; font-size: 18px; }
h3 { margin: 0; font-size: 14px; }
h1, p, li { overflow-wrap: anywhere; }
.lead, footer, small { color: var(--muted); }
.lead { margin: 4px 0 14px; }
footer { font-size: 13px; }
section { margin: 16px 0; padding: 18px 20px; background: var(--card); border: 1px solid var(--line);
  border-radius: 10px; }
.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 5px 8px; text-align: right; white-space: nowrap; }
th:first-child { padding-left: 0; text-align: left; }
thead th { color: var(--muted); font-size: 13px; font-weight: 500; }
tbody th { font-weight: 500; }
tbody tr { border-top: 1px solid var(--line); }
td[colspan] { color: var(--muted); font-size: 13px; text-align: left; white-space: normal; }
td:has(.bar) { width: 50%; min-width: 110px; }
.bar { display: flex; height: 16px; overflow: hidden; border-radius: 3px; }
.bar span, .legend i { print-color-adjust: exact; }
.legend { display: flex; flex-wrap: wrap; gap: 2px 18px; margin: 0 0 8px; font-size: 13px; }
.legend i { display: inline-block; width: 11px; height: 11px; margin-right: 6px; border-radius: 2px; }
.real { background: var(--real); fill: var(--real); }
.padding { background: var(--padding); fill: var(--padding); }
.idle { background: var(--idle); fill: var(--idle); }
.communication { background: var(--communication); fill: var(--communication); }
.bubble { background: var(--bubble); fill: var(--bubble); }
svg { display: block; width: 100%; }
svg text { fill: var(--muted); font-size: 12px; }
.code { margin-top: 14px; }
.code header { display: flex; align-items: center; justify-content: space-between; margin-bottom: 4px; }
pre { margin: 0; padding: 10px 12px; background: var(--page); border-radius: 6px;
  font: 13px/1.5 ui-monospace, monospace; white-space: pre-wrap; overflow-wrap: anywhere; }
button { padding: 2px 10px; color: inherit; background: none; border: 1px solid var(--line); border-radius: 6px;
  font: inherit; font-size: 13px; cursor: pointer; }
@media (max-width: 640px) {
  main { padding: 18px 8px; }
  section { padding: 14px 12px; }
  h1 { font-size: 21px; }
  table { font-size: 13px; }
  th, td { padding: 5px 4px; }
}
)";

// Where the clipboard is not allowed, the text is left selected for the reader to copy.
constexpr std::string_view page_script = R"(
for (const block of document.querySelectorAll(".code")) {
  const button = block.querySelector("button"), code = block.querySelector("pre");
  button.hidden = false;
  button.onclick = async () => {
    try {
      await navigator.clipboard.writeText(code.textContent);
      button.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => { button.textContent = "Copy"; }, 2000);
  };
}
)";

}  // namespace

html::html(std::string_view text) {
  for (const char letter : printable(text, true)) {
    const bool special = std::string_view{"&<>\"'"}.find(letter) != std::string_view::npos;
    special ? markup_ += fmt::format("&#{};", int{letter}) : markup_ += letter;
  }
}

html section(std::string_view id, const html& heading, const html& lead, const html& content) {
  return html::format(R"(<section id="{}"><h2>{}</h2><p class="lead">{}</p>{}</section>)"
                      "\n",
                      id, heading, lead, content);
}

html html_table(std::span<const html> headings, std::span<const std::vector<html>> rows) {
  html head;
  for (const html& heading : headings) head += html::format(R"(<th scope="col">{}</th>)", heading);
  html body;
  for (const auto& row : rows) {
    html cells;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t span = column + 1 == row.size() ? headings.size() - column : 1;
      cells += span > 1 ? html::format(R"(<td colspan="{}">{}</td>)", span, row[column])
                        : html::format("<td>{}</td>", row[column]);
    }
    body += html::format("<tr><th scope=\"row\">{}</th>{}</tr>\n", row.front(), cells);
  }
  return html::format(R"(<div class="scroll"><table><thead><tr>{}</tr></thead><tbody>{}</tbody></table></div>)", head,
                      body);
}

html stacked_bar(std::span<const bar_part> parts) {
  html spans;
  std::vector<std::string> titles;
  for (const bar_part& part : parts) {
    spans += html::format(R"(<span class="{}" style="width:{}" title="{}"></span>)", part.colour, across(part.share),
                          titles.emplace_back(part.label + ' ' + percent(part.share)));
  }
  return html::format(R"(<div class="bar" role="img" aria-label="{}">{}</div>)", join(titles, ", "), spans);
}

html legend(std::span<const bar_part> parts) {
  html keys;
  for (const bar_part& part : parts)
    keys += html::format(R"(<span><i class="{}"></i>{}</span>)", part.colour, part.label);
  return html::format(R"(<p class="legend">{}</p>)", keys);
}

html code_block(const html& heading, std::string_view code) {
  return html::format(R"(<div class="code"><header><h3>{}</h3><button type="button" hidden="">Copy</button></header>)"
                      "<pre>{}</pre></div>",
                      heading, code);
}

std::string across(double share) { return fixed(100 * std::max(share, 0.0), 3) + '%'; }

html svg_box(const char* style, double left, double width, double top, double height, const std::string& tip) {
  return html::format(R"(<rect class="{}" x="{}" width="{}" y="{:.1f}" height="{:.1f}">{}</rect>)", style, across(left),
                      across(width), top, height, tip.empty() ? html{} : html::format("<title>{}</title>", tip));
}

html svg_text(const std::string& x, double y, const char* anchor, const html& text, const char* style) {
  return html::format(R"(<text class="{}" x="{}" y="{:.1f}" text-anchor="{}">{}</text>)", style, x, y, anchor, text);
}

std::string html_page(std::string_view title, const html& subtitle, const html& body, std::string_view extra_style) {
  return fmt::format(R"({0}<title>{1}</title>
<style>{2}{3}</style>
</head>
<body>
<main><h1>{1}</h1><p class="lead">{4}</p>
{5}<footer>Made by snugbatch {6}.</footer></main>
<script>{7}</script>
</body>
</html>
)",
                     page_head, html{title}.markup(), page_style, extra_style, subtitle.markup(), body.markup(),
                     SNUGBATCH_VERSION, page_script);
}

bool starts_like_our_page(std::istream& file) {
  std::string start(page_head.size(), '\0');
  return file.read(start.data(), std::ssize(start)) && start == page_head;
}

}  // namespace snugbatch::cli
