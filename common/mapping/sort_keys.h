// Reads a value from its text, and gives bytes that sort as PostgreSQL sorts the values of its type.
//
// Each takes all that the server prints and the usual ways to write a constant. It gives nothing for any other text,
// and above all for one whose meaning would depend on a session's settings.
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace redogate {

using SortKey = std::optional<std::string>;

SortKey sort_key_of_time(std::string_view text);
SortKey sort_key_of_zoned_time(std::string_view text);  // With no zone it is in UTC.
SortKey sort_key_of_interval(std::string_view text);
SortKey sort_key_of_address(std::string_view text);  // inet or cidr
SortKey sort_key_of_money(std::string_view text);
SortKey sort_key_of_bytes(std::string_view text);
SortKey sort_key_of_bits(std::string_view text);
SortKey sort_key_of_lsn(std::string_view text);
SortKey sort_key_of_unsigned(std::string_view text);
SortKey sort_key_of_hex(std::string_view text, std::size_t digits);  // A uuid or a MAC address.

}  // namespace redogate
