#include "cli/output/html.hpp"

#include <algorithm>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/version.hpp>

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
    if (std::string_view{"&<>\"'"}.find(letter) == std::string_view::npos) {
      markup_ += letter;
    } else {
      markup_ += detail::concat("&#", int{letter}, ';');
    }
  }
}

html html::raw(std::string markup) {
  html piece;
  piece.markup_ = std::move(markup);
  return piece;
}

html element(std::string_view name, html_attributes attributes, const html& content) {
  std::string markup = detail::concat('<', name);
  for (const auto& [key, value] : attributes) {
    markup += detail::concat(' ', key, "=\"", html{value}.markup(), '"');
  }
  markup += detail::concat('>', content.markup(), "</", name, '>');
  return html::raw(std::move(markup));
}

html section(std::string_view id, const html& heading, const html& lead, const html& content) {
  const html top = element("h2", {}, heading) + element("p", {{"class", "lead"}}, lead);
  return element("section", {{"id", std::string{id}}}, top + content) + "\n";
}

html html_table(std::span<const html> headings, std::span<const std::vector<html>> rows) {
  html head;
  for (const html& heading : headings) {
    head += element("th", {{"scope", "col"}}, heading);
  }
  html body;
  for (const auto& row : rows) {
    html cells;
    for (std::size_t column = 0; column < row.size(); ++column) {
      if (column == 0) {
        cells += element("th", {{"scope", "row"}}, row[column]);
      } else if (column + 1 == row.size() && row.size() < headings.size()) {
        cells += element("td", {{"colspan", std::to_string(headings.size() - column)}}, row[column]);
      } else {
        cells += element("td", {}, row[column]);
      }
    }
    body += element("tr", {}, cells) + "\n";
  }
  const html table = element("table", {}, element("thead", {}, element("tr", {}, head)) + element("tbody", {}, body));
  return element("div", {{"class", "scroll"}}, table);
}

html stacked_bar(std::span<const bar_part> parts) {
  html spans;
  std::vector<std::string> titles;
  for (const bar_part& part : parts) {
    titles.push_back(detail::concat(part.label, ' ', percent(part.share)));
    const std::string width = detail::concat("width:", fixed(100 * std::max(part.share, 0.0), 3), '%');
    spans += element("span", {{"class", part.colour}, {"style", width}, {"title", titles.back()}});
  }
  return element("div", {{"class", "bar"}, {"role", "img"}, {"aria-label", join(titles, ", ")}}, spans);
}

html legend(std::span<const bar_part> parts) {
  html keys;
  for (const bar_part& part : parts) {
    keys += element("span", {}, element("i", {{"class", part.colour}}) + part.label);
  }
  return element("p", {{"class", "legend"}}, keys);
}

html code_block(const html& heading, std::string_view code) {
  const html top = element("h3", {}, heading) + element("button", {{"type", "button"}, {"hidden", ""}}, "Copy");
  return element("div", {{"class", "code"}}, element("header", {}, top) + element("pre", {}, code));
}

std::string html_page(std::string_view title, const html& subtitle, const html& body, std::string_view extra_style) {
  const html top = element("h1", {}, title) + element("p", {{"class", "lead"}}, subtitle) + "\n";
  const html footer = element("footer", {}, "Made by snugbatch " SNUGBATCH_VERSION ".");
  return detail::concat(page_head, element("title", {}, title).markup(), "\n<style>", page_style, extra_style,
                        "</style>\n</head>\n<body>\n", element("main", {}, top + body + footer).markup(), "\n<script>",
                        page_script, "</script>\n</body>\n</html>\n");
}

bool starts_like_our_page(std::istream& file) {
  std::string start(page_head.size(), '\0');
  return file.read(start.data(), std::ssize(start)) && start == page_head;
}

}  // namespace snugbatch::cli
