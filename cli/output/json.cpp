#include "cli/output/json.hpp"

#include <algorithm>
#include <cmath>

#include <snugbatch/core/errors.hpp>
#include <snugbatch/io/detail/text.hpp>

namespace snugbatch::cli {

void json_object::write_text(std::string_view text) {
  constexpr std::string_view hex = "0123456789abcdef";
  text_ += '"';
  while (!text.empty()) {
    const unsigned lead = static_cast<unsigned char>(text[0]);
    const std::string_view character = text.substr(0, io::detail::utf8_size(text));
    if (character.empty() || lead < 0x20 || lead == 0x7F) {
      text_ += character.empty() ? "\\udc" : "\\u00";
      text_ += {hex[lead >> 4U], hex[lead & 0xFU]};
    } else if (character == "\u0085") {  // Some readers of JSON Lines split lines at this and the next two.
      text_ += "\\u0085";
    } else if (character == "\u2028" || character == "\u2029") {
      text_ += character == "\u2028" ? "\\u2028" : "\\u2029";
    } else {
      text_ += lead == '"' || lead == '\\' ? "\\" : "";
      text_ += character;
    }
    text.remove_prefix(std::max<std::size_t>(character.size(), 1));
  }
  text_ += '"';
}

void json_object::write_number(double number) {
  if (std::isfinite(number)) {
    detail::append(text_, number);
  } else {
    text_ += "null";
  }
}

}  // namespace snugbatch::cli
